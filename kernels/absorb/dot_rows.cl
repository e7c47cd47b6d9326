/* Multiplies a row-major matrix by a vector. A work-item takes one row.
 *
 * Options: GS_SINGLE. */
#include "kernels/absorb/jobs.h"

GS_KERNEL void dot_rows(global const real *restrict matrix, ulong rows, uint width,
                        global const real *restrict vector, global real *restrict products) {
    ulong row = get_global_id(0);
    if (row < rows)
        products[row] = gs_dot_row(matrix + row * width, vector, width);
}
