/* Picks and scales rows of a row-major matrix, as gs_gather_job describes. A work-item takes one
 * value.
 *
 * Options: GS_SINGLE. */
#include "kernels/absorb/jobs.h"
#include "kernels/math/total.h"

GS_KERNEL void gather_rows(global const real *source, uint has_totals,
                           global const uint *restrict indices, global const real *scales,
                           global real *target, ulong rows, uint width, uint combination) {
    ulong row = get_global_id(0) / width;
    if (row >= rows)
        return;
    ulong at = (indices ? indices[row] : row) * width + (get_global_id(0) - row * width);
    real value = has_totals ? round_total(((global const total *)source)[at]) : source[at];
    gs_combine_value(combination, target + get_global_id(0), scales ? scales[row] * value : value);
}
