/* Gathers from an array's elements at given positions, or scatters to them. A position out of range
 * is passed over. Each work-item takes four elements of a line, a quarter of the line apart, and
 * asks for all four before it waits for any. */
#include "kernels/common/elements.h"

#define MOVE(type)                                                                                 \
    {                                                                                              \
        type values[GS_QUAD];                                                                      \
        GS_UNROLL                                                                                  \
        for (int i = 0; i < GS_QUAD; i++)                                                          \
            values[i] =                                                                            \
                moves[i] ? ((global const type *)source)[job.scatters ? dense[i] : picked[i]] : 0; \
        GS_UNROLL                                                                                  \
        for (int i = 0; i < GS_QUAD; i++)                                                          \
            if (moves[i])                                                                          \
                ((global type *)target)[job.scatters ? picked[i] : dense[i]] = values[i];          \
    }

GS_KERNEL void move_indexed(gs_index_job job, global const void *restrict source,
                            global void *restrict target, global const long *restrict positions) {
    ulong line = job.walk.axes > 1 ? item_number() / job.quads : 0,
          quad = item_number() - line * job.quads;
    if (line >= job.lines || quad >= job.quads)
        return;
    long start[GS_POSITIONS + 1], picked[GS_QUAD], dense[GS_QUAD];
    ulong position[GS_QUAD];
    bool moves[GS_QUAD];
    gs_walk_to_line(&job.walk, line, GS_POSITIONS + 1, start);
    GS_UNROLL
    for (int i = 0; i < GS_QUAD; i++) {
        moves[i] = quad + i * job.quads < job.walk.extent[0];
        long place = moves[i] ? quad + i * job.quads : quad;
        position[i] = positions[start[GS_POSITIONS] + place * job.walk.stride[GS_POSITIONS][0]];
        picked[i] = start[GS_INDEXED] + place * job.walk.stride[GS_INDEXED][0];
        dense[i] = start[GS_DENSE] + place * job.walk.stride[GS_DENSE][0];
    }
    GS_UNROLL
    for (int i = 0; i < GS_QUAD; i++) {
        moves[i] = moves[i] && position[i] < job.position_count;
        picked[i] += gs_walk_to_element(&job.indexed, moves[i] ? position[i] : 0);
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
