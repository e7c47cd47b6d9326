/* Subtracts from each row of a row-major matrix the table's rows for its levels. A work-item takes
 * one value.
 *
 * Options: GS_SINGLE. */
#include "kernels/absorb/jobs.h"

GS_KERNEL void subtract_levels(global real *restrict matrix, ulong rows, uint width,
                               global const uint *restrict major, global const uint *restrict minor,
                               uint minors, uint first_minor, global const real *restrict table) {
    ulong row = get_global_id(0) / width;
    uint column = get_global_id(0) - row * width;
    if (row >= rows)
        return;
    real value = matrix[get_global_id(0)] - table[(ulong)major[row] * width + column];
    for (uint k = 0; k < minors; k++)
        value -= table[(ulong)(first_minor + minor[row * minors + k]) * width + column];
    matrix[get_global_id(0)] = value;
}
