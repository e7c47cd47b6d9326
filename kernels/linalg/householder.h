/* Householder's reflection I - v v', which takes a vector x to a multiple of its first axis.
 *
 * v has a squared length of 2, or is 0 if x is on that axis already. x is measured in a unit near
 * its largest entry, so that no square overflows or vanishes. */
#ifndef GS_KERNELS_LINALG_HOUSEHOLDER_H
#define GS_KERNELS_LINALG_HOUSEHOLDER_H

#include "kernels/linalg/subgroup.h"

/* The power of two at or below `size`, but not a subnormal one. */
GS_INLINE real gs_unit_for(real size) {
#if GS_SINGLE
    return as_float(as_uint(fmax(size, FLT_MIN)) & 0x7F800000U);
#else
    return as_double(as_ulong(fmax(size, DBL_MIN)) & 0x7FF0000000000000UL);
#endif
}

/* v is `factor` times x, with `head` in place of x's first entry. x becomes `image`. */
typedef struct {
    real image, head, factor;
} gs_reflection;

/* Given x's first entry, and the sum of the others' squares. The signs are LAPACK's. */
GS_INLINE gs_reflection gs_reflect(real first, real squares) {
    real length = sqrt(first * first + squares), image = -copysign(length, first);
    gs_reflection reflection = {squares == 0 ? first : image, first - image,
                                squares == 0 ? 0 : 1 / sqrt(length * (length + fabs(first)))};
    return reflection;
}

/* A vector's unit, and in it the sum of the squares after the first entry. All of the group call.
 */
GS_INLINE real gs_measure_tail(global const real *x, long step, uint length, local real *slots,
                               real *unit) {
    real largest = 0, squares = 0, own[GS_SWEEP_BATCH];
    GS_SWEEP(0, length, own[k] = x[i * step], largest = fmax(largest, fabs(own[k])))
    *unit = gs_unit_for(gs_group_maximum(slots, largest));
    real scale = 1 / *unit;
    GS_SWEEP(1, length, own[k] = x[i * step] * scale, squares += own[k] * own[k])
    return gs_group_sum(slots, squares);
}

#endif
