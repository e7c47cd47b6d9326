/* Multiplies rows of a row-major matrix by a lower triangle. A work-item takes one row.
 *
 * Options: GS_SINGLE. */
#include "kernels/absorb/jobs.h"

GS_KERNEL void transform_rows(global real *restrict matrix, ulong first, ulong end, uint width,
                              global const real *restrict l) {
    ulong row = first + get_global_id(0);
    if (row < end)
        gs_transform_row(matrix + row * width, l, width);
}
