/* Gathers from an array's elements at given positions, or scatters to them. A position out of range
 * is passed over. */
#include "kernels/elements.h"

#define MOVE(type) ((global type *)target)[to] = ((global const type *)source)[from]

GS_KERNEL void move_indexed(gs_index_job job, global const void *restrict source,
                            global void *restrict target, global const long *restrict positions) {
    ulong line = item_number() / job.walk.extent[0];
    if (line >= job.lines)
        return;
    long at[GS_POSITIONS + 1], place = item_number() - line * job.walk.extent[0];
    gs_walk_to_line(&job.walk, line, GS_POSITIONS + 1, at);
    GS_UNROLL for (int k = 0; k <= GS_POSITIONS; k++)
        at[k] += place * job.walk.stride[k][0];
    ulong position = positions[at[GS_POSITIONS]];
    if (position >= job.position_count)
        return;
    at[GS_INDEXED] += gs_walk_to_element(&job.indexed, position);

    long from = job.scatters ? at[GS_DENSE] : at[GS_INDEXED];
    long to = job.scatters ? at[GS_INDEXED] : at[GS_DENSE];
    if (job.bytes == 8)
        MOVE(ulong);
    else if (job.bytes == 4)
        MOVE(uint);
    else if (job.bytes == 2)
        MOVE(ushort);
    else
        MOVE(uchar);
}
