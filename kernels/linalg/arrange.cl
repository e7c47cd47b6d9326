/* Copies matrices, or a triangle of each, with their rows in any order. Work-items take patches, so
 * that a transposing copy uses all that it reads. With no source, it writes zeros. */
#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

GS_KERNEL void arrange(gs_arrange_job job, global void *target, global const void *source,
                       global const int *order) {
    ulong item = item_number(), patch = item >> (job.row_bits + job.column_bits);
    ulong down = ((job.target.rows - 1) >> job.row_bits) + 1;
    ulong across = ((job.target.columns - 1) >> job.column_bits) + 1;
    ulong strip = patch / down, matrix = job.count > 1 ? strip / across : strip >= across;
    ulong row = ((patch - strip * down) << job.row_bits) + (item & ((1 << job.row_bits) - 1));
    ulong column = ((strip - matrix * across) << job.column_bits) +
                   (item >> job.row_bits & ((1 << job.column_bits) - 1));
    if (matrix >= job.count || row >= job.target.rows || column >= job.target.columns)
        return;
    bool is_one = job.unit && row == column, is_inside = gs_is_in_part(job.part, row, column);
    if (job.in_place && is_inside && !is_one)
        return;

    ulong bits = is_one ? job.one : 0;
    if (source && !is_one && (is_inside || job.mirrors)) {
        ulong from = order ? order[gs_entry(&job.order, matrix, row, 0)] : row;
        long at =
            gs_entry(&job.source, matrix, is_inside ? from : column, is_inside ? column : from);
        bits = job.bytes == 8   ? ((global const ulong *)source)[at]
               : job.bytes == 4 ? ((global const uint *)source)[at]
                                : ((global const ushort *)source)[at];
    }
    long at = gs_entry(&job.target, matrix, row, column);
    if (job.bytes == 8)
        ((global ulong *)target)[at] = bits;
    else if (job.bytes == 4)
        ((global uint *)target)[at] = bits;
    else
        ((global ushort *)target)[at] = bits;
}
