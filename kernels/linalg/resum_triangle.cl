/* Replaces each NaN of a product with a triangle by the sum of its own terms, without the zeros
 * beside the triangle. A work-item takes an entry, and the target is packed. */
#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

GS_KERNEL void resum_triangle(gs_resum_job job, global real *target, global const real *triangle,
                              global const real *right) {
    ulong entry = job.first + item_number();
    target += job.target.offset;
    if (entry >= job.end || !isnan(target[entry]))
        return;
    ulong rows = job.target.rows, columns = job.target.columns;
    ulong matrix = entry / (rows * columns), place = entry % (rows * columns);
    ulong row = job.by_rows ? place / columns : place % rows;
    ulong column = job.by_rows ? place % columns : place / rows;
    ulong end = job.part == GS_LOWER ? row + 1 : rows;
    real sum = 0;
    for (ulong k = job.part == GS_LOWER ? 0 : row; k < end && !isnan(sum); k++)
        sum += triangle[gs_entry(&job.triangle, matrix, row, k)] *
               right[gs_entry(&job.right, matrix, k, column)];
    target[entry] = sum;
}
