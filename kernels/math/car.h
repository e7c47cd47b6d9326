/* What one mode of a CAR model contributes.
 *
 * Given the precisions, the mode has c = sum tau_j d_j from the structures, and in the data the
 * precision e = tau_0 c / (tau_0 + c). Any of these may be far below the smallest double, so a
 * point holds them in proportion: tau_0 : c = noise : field * (sum ratio_j d_j). The larger of
 * `noise` and `field` is 1, and so is the largest ratio. What is called e below then lacks a
 * factor, the same for every mode, which the host supplies as a logarithm. */
#ifndef GS_MATH_CAR_H
#define GS_MATH_CAR_H

#include "kernels/car/job.h"
#include "kernels/math/variates.h"

typedef struct {
    real e;
    real inverse; /* 1 / (noise + field c) */
    real kept;    /* the share of the data that the field keeps: tau_0 / (tau_0 + c) */
    real lost;    /* the rest */
} gs_car_mode;

GS_INLINE gs_car_mode gs_car_weigh(real noise, real field, real c) {
    real inverse = 1 / (noise + field * c), e = c * inverse;
    gs_car_mode mode = {e, inverse, noise * inverse, field * e};
    return mode;
}

/* The derivatives of e in log tau_0 and in log tau_j, where `share` is ratio_j d_j. Their sum is e.
 */
GS_INLINE real gs_car_noise_weight(gs_car_mode mode) {
    return mode.e * mode.lost;
}

GS_INLINE real gs_car_structure_weight(gs_car_mode mode, real share) {
    return share * mode.inverse * mode.kept;
}

/* How far the surface lies from the data, on average. `residual` is what the columns leave of the
 * data, and `hidden` is the part of their fit that does not belong to the surface. The surface
 * itself would lose a small distance to rounding. */
GS_INLINE real gs_car_shift(gs_car_mode mode, real residual, real hidden) {
    return -mode.lost * residual - hidden;
}

/* The random part of a draw, in units of the noise's deviation. White noise is white in any
 * orthonormal basis, so a new observation's is added here too. */
GS_INLINE real gs_car_scatter(real kept, uint32_t scatter, uint64_t seed, uint64_t draw,
                              uint64_t mode) {
    gs_pair normal =
        gs_normal_pair(gs_philox(seed, gs_car_stream(GS_CAR_FIELD_STREAM, draw), mode));
    return sqrt(kept) * normal.first + (scatter == GS_CAR_WITH_NOISE ? normal.second : 0);
}

typedef struct {
    real mean, squares, variance;
} gs_car_moments;

/* Welford's update, for a draw that makes up `share` of those so far. */
GS_INLINE gs_car_moments gs_car_add_draw(gs_car_moments m, gs_car_mode mode, real shift,
                                         real deviation, real share) {
    real step = shift - m.mean, mean = m.mean + step * share;
    gs_car_moments next = {mean, m.squares + step * (shift - mean),
                           m.variance + (mode.kept * deviation * deviation - m.variance) * share};
    return next;
}

#endif
