/* Repairs a triangular product that was computed as a general one, in which 0 * infinity may have
 * given NaN. Each NaN of the target is recomputed from the terms inside the triangle only. One
 * work-item handles each entry, and the target must be contiguous. */
#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

GS_KERNEL void resum_triangle(gs_resum_job job, global real *target, global const real *triangle,
                              global const real *right) {
    ulong entry = job.first + item_number();
    target += job.target.offset;
    if (entry >= job.end || !isnan(target[entry]))
        return;
    ulong rows = job.target.rows, columns = job.target.columns;
    ulong matrix = entry / (rows * columns), index = entry % (rows * columns);
    ulong row = job.row_major ? index / columns : index % rows;
    ulong column = job.row_major ? index % columns : index / rows;
    ulong end = job.uplo == GS_LOWER ? row + 1 : rows;
    real sum = 0;
    for (ulong k = job.uplo == GS_LOWER ? 0 : row; k < end && !isnan(sum); k++)
        sum += triangle[gs_entry(&job.triangle, matrix, row, k)] *
               right[gs_entry(&job.right, matrix, k, column)];
    target[entry] = sum;
}
