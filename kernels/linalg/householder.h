/* The Householder reflection I - v v', which maps a vector x to a multiple of the first axis.
 *
 * v has a squared norm of 2, or is 0 if x is already on that axis. x is first divided by its
 * `unit`, a power of two near its largest entry, so that no square overflows or underflows.
 */
#ifndef GS_KERNELS_LINALG_HOUSEHOLDER_H
#define GS_KERNELS_LINALG_HOUSEHOLDER_H

#include "kernels/linalg/subgroup.h"

/* The largest power of two that is at most `size`, but no less than the smallest normal number. */
GS_INLINE real gs_floor_power_of_two(real size) {
#if GS_SINGLE
    return as_float(as_uint(fmax(size, FLT_MIN)) & 0x7F800000U);
#else
    return as_double(as_ulong(fmax(size, DBL_MIN)) & 0x7FF0000000000000UL);
#endif
}

/* v is `factor` times x, with `head` in place of x's first entry. `image` is the first entry of the
 * reflected x. */
typedef struct {
    real image, head, factor;
} gs_householder;

/* Takes the first entry of x, and the sum of the squares of the others. The signs follow LAPACK. */
GS_INLINE gs_householder gs_make_householder(real first, real squares) {
    real norm = sqrt(first * first + squares), image = -copysign(norm, first);
    gs_householder householder = {squares == 0 ? first : image, first - image,
                                  squares == 0 ? 0 : 1 / sqrt(norm * (norm + fabs(first)))};
    return householder;
}

/* Sets `*unit` for x, and returns the sum of (x[i] / unit)^2 over i >= 1. Every work-item of the
 * group must call it. */
GS_INLINE real gs_tail_sum_squares(global const real *x, long stride, uint count, local real *slots,
                                   real *unit) {
    real max_abs = 0, squares = 0, loaded[GS_LOAD_BATCH];
    GS_FOR_EACH_BATCHED(0, count, loaded[k] = x[i * stride],
                        max_abs = fmax(max_abs, fabs(loaded[k])))
    *unit = gs_floor_power_of_two(gs_group_maximum(slots, max_abs));
    real scale = 1 / *unit;
    GS_FOR_EACH_BATCHED(1, count, loaded[k] = x[i * stride] * scale,
                        squares += loaded[k] * loaded[k])
    return gs_group_sum(slots, squares);
}

#endif
