/* Reads the upper triangle of a dense inverse Z. It gives Z G at each leading link, and Z at each
 * trailing one. A work-group takes one segment of a row, and a work-item takes whole links. */
#include "kernels/common/launch.h"
#include "kernels/sparse/jobs.h"

GS_INLINE double entry_of(gs_complement_job job, global const double *z, uint row, uint column) {
    return z[job.offset + min(row, column) * job.pitch + max(row, column)];
}

GS_KERNEL void gather_inverse(gs_complement_job job, global const gs_row_segment *segments,
                              global const gs_row_link *by_row, global const uint *starts,
                              global const uint *ends, global const uint *targets,
                              global const double *g, global const uint *trailing_starts,
                              global const uint *trailing_targets, global double *trailing,
                              global double *products, global const double *z) {
    gs_row_segment segment = segments[job.first_segment + get_group_id(0)];
    uint item = get_local_id(0), d = job.block_size;
    for (uint i = item; i < (segment.end - segment.first) * d; i += GS_GROUP_SIZE) {
        gs_row_link own = by_row[segment.first + i / d];
        uint c = i % d;
        double sum = 0;
        for (uint link = starts[own.block], end = ends[own.block]; link < end; link++)
            sum += entry_of(job, z, segment.row, targets[link]) * g[link * d + c];
        products[own.link * d + c] = sum;
    }
    uint trailing_end = segment.part == 0 ? trailing_starts[segment.row + 1] : 0;
    for (uint link = trailing_starts[segment.row] + item; link < trailing_end;
         link += GS_GROUP_SIZE)
        trailing[link] = entry_of(job, z, segment.row, trailing_targets[link]);
}
