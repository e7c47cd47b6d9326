/* gs_abs, gs_exp, gs_expm1, gs_log and gs_log1p for the type `real`.
 *
 * They are branch-free, so a GPU's work-items do not diverge. A loop that calls them vectorises,
 * unlike one that calls libm. They are accurate to 2 ulp, and treat infinities, NaN and subnormals
 * as libm does. In float32, an OpenCL device uses its built-in functions instead, which have
 * hardware support.
 */
#ifndef GS_MATH_ELEMENTARY_H
#define GS_MATH_ELEMENTARY_H

#include "kernels/math/real.h"

/* The widest floating type of the device, for tables of constants. */
#if GS_HAS_FLOAT64
typedef double gs_literal;
#else
typedef float gs_literal;
#endif

/* Evaluates a polynomial by Horner's rule, on the even and the odd terms separately. That halves
 * the chain of dependent operations. `terms` must be even. */
GS_INLINE real gs_polynomial(real x, const gs_literal *coefficients, int terms) {
    real even = (real)coefficients[terms - 2], odd = (real)coefficients[terms - 1], square = x * x;
    GS_UNROLL
    for (int i = terms - 4; i >= 0; i -= 2) {
        even = even * square + (real)coefficients[i];
        odd = odd * square + (real)coefficients[i + 1];
    }
    return even + odd * x;
}

/* exp(r) - 1 - r for |r| <= ln(2) / 2, by its Taylor series. */
GS_INLINE real gs_exp_remainder(real r) {
    const gs_literal inverse_factorials[] = {
        1. / 2,     1. / 6,      1. / 24,      1. / 120,      1. / 720,       1. / 5040,
        1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    return r * r * gs_polynomial(r, inverse_factorials, sizeof(real) == 4 ? 6 : 12);
}

#if defined(__OPENCL_VERSION__) && (GS_SINGLE || !GS_HAS_FLOAT64)
#define gs_abs fabs
#define gs_exp exp
#define gs_expm1 expm1
#define gs_log log
#define gs_log1p log1p
#else
#ifndef __OPENCL_VERSION__
#include <float.h>
#include <math.h>
#endif

/* ln 2 is split into two parts, so that the high part times any exponent is exact. */
#if GS_SINGLE
typedef uint32_t gs_real_bits;
#define gs_abs fabsf
#define GS_FRACTION_BITS 23
#define GS_EXPONENT_BIAS 127
#define GS_MIN_NORMAL FLT_MIN
#define GS_EXP_LIMIT 105
#define GS_LN2_HIGH 0x1.62e4p-1f
#define GS_LN2_LOW 0x1.7f7d1cp-20f
#define GS_LOG_TERMS 4
#else
typedef uint64_t gs_real_bits;
#define gs_abs fabs
#define GS_FRACTION_BITS 52
#define GS_EXPONENT_BIAS 1023
#define GS_MIN_NORMAL DBL_MIN
#define GS_EXP_LIMIT 746
#define GS_LN2_HIGH 0x1.62e42feep-1
#define GS_LN2_LOW 0x1.a39ef35793c76p-33
#define GS_LOG_TERMS 10
#endif

/* The smallest `real` at which adjacent values are 1 apart. */
#define GS_UNIT_SPACING ((real)((gs_real_bits)1 << GS_FRACTION_BITS))

/* Adding this constant rounds a number to an integer, which is left in the low bits of the sum. */
#define GS_ROUNDER (GS_UNIT_SPACING * 3 / 2)

typedef union {
    real value;
    gs_real_bits bits;
} gs_real_view;

GS_INLINE gs_real_bits gs_bits(real value) {
    gs_real_view view = {.value = value};
    return view.bits;
}

GS_INLINE real gs_from_bits(gs_real_bits bits) {
    gs_real_view view = {.bits = bits};
    return view.value;
}

/* Returns 2^k, given k + GS_ROUNDER. */
GS_INLINE real gs_power_of_two(real rounded) {
    return gs_from_bits((gs_bits(rounded) + GS_EXPONENT_BIAS) << GS_FRACTION_BITS);
}

/* exp(x) = 2^k (1 + excess). 2^k is kept as two factors, so that results that overflow or are
 * subnormal round correctly. */
typedef struct {
    real excess, first_factor, second_factor;
} gs_exp_parts;

/* Range reduction: x = k ln(2) + r with |r| <= ln(2) / 2, and excess = exp(r) - 1. */
GS_INLINE gs_exp_parts gs_split_exp(real x) {
    real bounded = x < -GS_EXP_LIMIT ? -GS_EXP_LIMIT : x;
    bounded = bounded > GS_EXP_LIMIT ? GS_EXP_LIMIT : bounded;
    real rounded = bounded * (real)1.4426950408889634 + GS_ROUNDER, k = rounded - GS_ROUNDER;
    real r = bounded - k * GS_LN2_HIGH - k * GS_LN2_LOW, half_k = k * (real)0.5 + GS_ROUNDER;
    gs_exp_parts parts = {r + gs_exp_remainder(r), gs_power_of_two(half_k),
                          gs_power_of_two(rounded - (half_k - GS_ROUNDER))};
    return parts;
}

GS_INLINE real gs_join_exp(gs_exp_parts parts) {
    return (1 + parts.excess) * parts.first_factor * parts.second_factor;
}

GS_INLINE real gs_exp(real x) {
    return gs_join_exp(gs_split_exp(x));
}

/* For x > 64, 2^k alone may overflow, and subtracting 1 no longer changes the result. */
GS_INLINE real gs_expm1(real x) {
    gs_exp_parts parts = gs_split_exp(x);
    real power = parts.first_factor * parts.second_factor;
    real moderate = x == 0 ? x : power * parts.excess + (power - 1);
    return x > 64 ? gs_join_exp(parts) : moderate;
}

/* log(x 2^shift) + correction, for normal x > 0. With x = 2^k (1 + f) and s = f / (2 + f), log(1 +
 * f) = 2 atanh(s) = f - s (f - s^2 (2/3 + 2/5 s^2 + ...)). */
GS_INLINE real gs_log_of_normal(real x, real shift, real correction) {
    const double atanh_series[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
                                   2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
    const gs_real_bits sqrt_half = gs_bits((real)0.7071067811865476);
    const gs_real_bits fraction_mask = ((gs_real_bits)1 << GS_FRACTION_BITS) - 1;
    gs_real_bits shifted_bits = gs_bits(x) + (gs_bits(1) - sqrt_half);
    real k = gs_from_bits((shifted_bits >> GS_FRACTION_BITS) | gs_bits(GS_UNIT_SPACING)) -
             (GS_UNIT_SPACING + GS_EXPONENT_BIAS) + shift;
    real f = gs_from_bits((shifted_bits & fraction_mask) + sqrt_half) - 1, s = f / (2 + f),
         square = s * s;
    real excess = s * (f - square * gs_polynomial(square, atanh_series, GS_LOG_TERMS));
    return k * GS_LN2_HIGH + (f - (excess - (k * GS_LN2_LOW + correction)));
}

/* Returns `regular` if x is positive and finite, and otherwise log(x): an infinity or NaN. */
GS_INLINE real gs_log_special_cases(real x, real regular) {
    real finite = x > 0 ? regular : x == 0 ? -(real)INFINITY : (real)NAN;
    return x == (real)INFINITY ? x : finite;
}

GS_INLINE real gs_log(real x) {
    real scale = x < GS_MIN_NORMAL ? GS_UNIT_SPACING : 1;
    real shift = x < GS_MIN_NORMAL ? -GS_FRACTION_BITS : 0;
    return gs_log_special_cases(x, gs_log_of_normal(x * scale, shift, 0));
}

/* The last argument of gs_log_of_normal corrects for the rounding error in 1 + x. */
GS_INLINE real gs_log1p(real x) {
    real sum = 1 + x;
    return gs_log_special_cases(sum, gs_log_of_normal(sum, 0, (x - (sum - 1)) * (1 / sum)));
}

#endif
#endif
