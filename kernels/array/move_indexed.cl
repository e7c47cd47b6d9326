/* Gathers the elements at given positions of an array, or scatters values to them. Positions that
 * are out of range are skipped.
 *
 * Each work-item handles four elements of a line (see nditer.h), a quarter of the line apart. It
 * issues all four loads before it uses any.
 */
#include "kernels/common/elements.h"

#define MOVE(type)                                                                                 \
    {                                                                                              \
        type values[GS_QUAD];                                                                      \
        GS_UNROLL                                                                                  \
        for (int i = 0; i < GS_QUAD; i++)                                                          \
            values[i] = is_active[i]                                                               \
                            ? ((global const type *)source)[job.scatters ? dense[i] : indexed[i]]  \
                            : 0;                                                                   \
        GS_UNROLL                                                                                  \
        for (int i = 0; i < GS_QUAD; i++)                                                          \
            if (is_active[i])                                                                      \
                ((global type *)target)[job.scatters ? indexed[i] : dense[i]] = values[i];         \
    }

GS_KERNEL void move_indexed(gs_index_job job, global const void *restrict source,
                            global void *restrict target, global const long *restrict positions) {
    ulong line = job.iter.axes > 1 ? item_number() / job.quads : 0,
          quad = item_number() - line * job.quads;
    if (line >= job.lines || quad >= job.quads)
        return;
    long start[GS_POSITIONS + 1], indexed[GS_QUAD], dense[GS_QUAD];
    ulong position[GS_QUAD];
    bool is_active[GS_QUAD];
    gs_nditer_line_offsets(&job.iter, line, GS_POSITIONS + 1, start);
    GS_UNROLL
    for (int i = 0; i < GS_QUAD; i++) {
        is_active[i] = quad + i * job.quads < job.iter.extent[0];
        long index = is_active[i] ? quad + i * job.quads : quad;
        position[i] = positions[start[GS_POSITIONS] + index * job.iter.stride[GS_POSITIONS][0]];
        indexed[i] = start[GS_INDEXED] + index * job.iter.stride[GS_INDEXED][0];
        dense[i] = start[GS_DENSE] + index * job.iter.stride[GS_DENSE][0];
    }
    GS_UNROLL
    for (int i = 0; i < GS_QUAD; i++) {
        is_active[i] = is_active[i] && position[i] < job.position_count;
        indexed[i] += gs_nditer_element_offset(&job.indexed, is_active[i] ? position[i] : 0);
    }
    if (job.bytes == 8)
        MOVE(ulong)
    else if (job.bytes == 4)
        MOVE(uint)
    else if (job.bytes == 2)
        MOVE(ushort)
    else
        MOVE(uchar)
}
