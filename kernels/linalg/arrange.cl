/* Copies each matrix of a stack, or one triangle of it, with an optional row permutation; see
 * gs_arrangement in csrc/linalg/entries.h. If `source` is null, it copies zeros.
 *
 * Adjacent work-items cover a rectangular patch, so that a transposing copy uses all of the memory
 * that it reads.
 */
#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

GS_KERNEL void arrange(gs_arrange_job job, global void *target, global const void *source,
                       global const int *order) {
    ulong item = item_number(), patch = item >> (job.row_bits + job.column_bits);
    ulong patch_rows = ((job.target.rows - 1) >> job.row_bits) + 1;
    ulong patch_columns = ((job.target.columns - 1) >> job.column_bits) + 1;
    ulong strip = patch / patch_rows,
          matrix = job.count > 1 ? strip / patch_columns : strip >= patch_columns;
    ulong row = ((patch - strip * patch_rows) << job.row_bits) + (item & ((1 << job.row_bits) - 1));
    ulong column = ((strip - matrix * patch_columns) << job.column_bits) +
                   (item >> job.row_bits & ((1 << job.column_bits) - 1));
    if (matrix >= job.count || row >= job.target.rows || column >= job.target.columns)
        return;
    bool is_one = job.unit && row == column,
         is_in_triangle = gs_is_in_triangle(job.uplo, row, column);
    if (job.in_place && is_in_triangle && !is_one)
        return;

    ulong bits = is_one ? job.one : 0;
    if (source && !is_one && (is_in_triangle || job.mirrors)) {
        ulong source_row = order ? order[gs_entry(&job.order, matrix, row, 0)] : row;
        long offset = gs_entry(&job.source, matrix, is_in_triangle ? source_row : column,
                               is_in_triangle ? column : source_row);
        bits = job.bytes == 8   ? ((global const ulong *)source)[offset]
               : job.bytes == 4 ? ((global const uint *)source)[offset]
                                : ((global const ushort *)source)[offset];
    }
    long offset = gs_entry(&job.target, matrix, row, column);
    if (job.bytes == 8)
        ((global ulong *)target)[offset] = bits;
    else if (job.bytes == 4)
        ((global uint *)target)[offset] = bits;
    else
        ((global ushort *)target)[offset] = bits;
}
