/* The elementwise functions that are too long for one line of the table in operations.h. Edge cases
 * follow NumPy, or SciPy for the special functions. */
#ifndef GS_MATH_UFUNCS_H
#define GS_MATH_UFUNCS_H

#include "kernels/math/elementary.h"
#include "kernels/math/number.h"

/* Whether C's remainder, which has the dividend's sign, must be adjusted to have the divisor's. */
GS_INLINE bool gs_signs_differ(number remainder, number divisor) {
    return remainder != 0 && (remainder < 0) != (divisor < 0);
}

#if GS_INTEGER
/* Division by 0 gives 0. A divisor of -1 is handled separately, because dividing the lowest integer
 * by -1 would trap. */
GS_INLINE number gs_fmod(number x, number y) {
    return y == 0 || y == -1 ? 0 : x % y;
}

GS_INLINE number gs_remainder(number x, number y) {
    number rest = gs_fmod(x, y);
    return gs_signs_differ(rest, y) ? rest + y : rest;
}

GS_INLINE number gs_floor_divide(number x, number y) {
    return y == 0 || y == -1 ? gs_multiply(x, y) : x / y - gs_signs_differ(x % y, y);
}

GS_INLINE number gs_power(number base, number exponent) {
    number power = 1;
    for (; exponent > 0; exponent >>= 1) {
        power = exponent & 1 ? gs_multiply(power, base) : power;
        base = gs_multiply(base, base);
    }
    return power;
}

GS_INLINE number gs_shift_left(number x, number bits) {
    return (uint64_t)bits < 64 ? (number)((uint64_t)x << bits) : 0;
}

GS_INLINE number gs_shift_right(number x, number bits) {
    return x >> ((uint64_t)bits < 64 ? bits : 63);
}

/* Rounds to the nearest multiple of `unit`, with ties to the even multiple. */
GS_INLINE number gs_round_to(number x, number unit) {
    number below = gs_floor_divide(x, unit), rest = gs_remainder(x, unit);
    return gs_multiply(below + (rest + (below & 1) > unit - rest), unit);
}

#else
GS_INLINE real gs_remainder(real x, real y) {
    real rest = fmod(x, y);
    return gs_signs_differ(rest, y) ? rest + y : rest == 0 ? copysign(rest, y) : rest;
}

/* Consistent with gs_remainder, unlike floor(x / y). For example, 1 // 0.1 is 9. */
GS_INLINE real gs_floor_divide(real x, real y) {
    real rest = fmod(x, y), quotient = (x - rest) / y - (real)gs_signs_differ(rest, y);
    real rounded = floor(quotient);
    rounded += (real)(quotient - rounded > (real)0.5);
    return y == 0 ? x / y : quotient == 0 ? copysign(quotient, x / y) : rounded;
}

/* Rounds to a multiple of down / up, where either `up` or `down` is 1. If scaling overflows, x has
 * no digits to round away and is returned unchanged. */
GS_INLINE real gs_round_scaled(real x, real up, real down) {
    real scaled = x * up / down, rounded = rint(scaled);
    return !(gs_abs(scaled) < GS_HIGHEST) ? x : rounded == 0 ? rounded : rounded * down / up;
}

/* libm's cbrt can be less accurate than the 2 ulp that OpenCL requires, so the host adds one Newton
 * step. */
GS_INLINE real gs_cbrt(real x) {
    real root = cbrt(x);
#ifndef __OPENCL_VERSION__
    if (x != 0 && gs_abs(x) < GS_HIGHEST) {
        root -= (root - x / (root * root)) / 3;
    }
#endif
    return root;
}

/* Unlike libm's tanh, this vectorises. */
GS_INLINE real gs_tanh(real x) {
    real t = gs_expm1(-2 * gs_abs(x));
    return copysign(t / (t + 2), x);
}

/* The argument of exp is never positive, so it cannot overflow, and the lower tail keeps its
 * subnormal values. */
GS_INLINE real gs_expit(real x) {
    real small = gs_exp(-gs_abs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

/* Computes the magnitude as log1p(odds - 1), where the odds are (1 - q) / q for q = min(p, 1 - p).
 * This form stays accurate near p = 1/2. */
GS_INLINE real gs_logit(real p) {
    real nearer = p < (real)0.5 ? p : 1 - p, excess = (1 - 2 * nearer) / nearer;
    real magnitude = gs_abs(excess) == GS_HIGHEST ? -gs_log(nearer) : gs_log1p(excess);
    return p < 0 || p > 1 ? (real)NAN : p < (real)0.5 ? -magnitude : magnitude;
}

/* x - y, but 0 for equal infinities. */
GS_INLINE real gs_safe_difference(real x, real y) {
    return x == y ? 0 : x - y;
}

GS_INLINE real gs_logaddexp(real x, real y) {
    return gs_maximum(x, y) + gs_log1p(gs_exp(-gs_abs(gs_safe_difference(x, y))));
}

/* libm's lgamma writes the sign to a global variable, which is a data race, so use lgamma_r.
 * Windows has no lgamma_r. */
GS_INLINE real gs_log_gamma(real x) {
#if defined(__OPENCL_VERSION__) || defined(_WIN32)
    return lgamma(x);
#else
    int sign;
    return GS_SINGLE ? (real)lgammaf_r((float)x, &sign) : (real)lgamma_r(x, &sign);
#endif
}

GS_INLINE real gs_replace_non_finite(real x, real for_nan, real for_high, real for_low) {
    return gs_is_nan(x) ? for_nan : x == GS_HIGHEST ? for_high : x == GS_LOWEST ? for_low : x;
}

GS_INLINE bool gs_is_close(real x, real y, real relative, real absolute) {
    real magnitude = gs_abs(y), gap = gs_abs(x - y);
    return (x == y) | ((magnitude < GS_HIGHEST) & (gap <= absolute + relative * magnitude));
}
#endif

#endif
