/* Forms the lower triangle of a dense Schur complement, with a work-group for each segment of a
 * row. The group takes the segment's links in order, and each link's block gives products for
 * distinct columns. So the sums have a fixed order, and need no atomics. */
#include "kernels/common/launch.h"
#include "kernels/sparse/jobs.h"

GS_KERNEL void form_complement(gs_complement_job job, global const gs_row_segment *segments,
                               global const gs_row_link *by_row, global const uint *starts,
                               global const uint *ends, global const uint *targets,
                               global const double *g, global const uint *trailing_starts,
                               global const uint *trailing_targets, global const double *trailing,
                               global double *partials, global double *matrix) {
    local uint firsts[GS_GROUP_SIZE], owns[GS_GROUP_SIZE];
    gs_row_segment segment = segments[job.first_segment + get_group_id(0)];
    uint item = get_local_id(0), d = job.block_size;
    global double *row = segment.parts > 1 ? partials + segment.partial
                                           : matrix + job.offset + segment.row * job.pitch;
    for (uint column = item; column <= segment.row; column += GS_GROUP_SIZE)
        row[column] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    uint trailing_end = segment.part == 0 ? trailing_starts[segment.row + 1] : 0;
    for (uint link = trailing_starts[segment.row] + item; link < trailing_end;
         link += GS_GROUP_SIZE)
        row[trailing_targets[link]] = trailing[link];

    for (uint batch = segment.first; batch < segment.end; batch += GS_GROUP_SIZE) {
        uint count = min(segment.end - batch, (uint)GS_GROUP_SIZE);
        if (item < count) {
            gs_row_link own = by_row[batch + item];
            owns[item] = own.link;
            firsts[item] = own.link < ends[own.block] ? starts[own.block] : own.link + 1;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        for (uint i = 0; i < count; i++) {
            for (uint link = firsts[i] + item, own = owns[i]; link <= own; link += GS_GROUP_SIZE) {
                double product = 0;
                for (uint c = 0; c < d; c++)
                    product += g[own * d + c] * g[link * d + c];
                row[targets[link]] -= product;
            }
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        }
    }
}
