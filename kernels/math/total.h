/* Defines `total`, the accumulator type of long sums and products.
 *
 * It is a double, or on a device without float64 a pair of floats: the rounded value and its
 * rounding error. For integers it is int64. All three take eight bytes.
 */
#ifndef GS_MATH_TOTAL_H
#define GS_MATH_TOTAL_H

#include "kernels/math/number.h"

#if GS_INTEGER
typedef int64_t total;
#define to_total(x) ((total)(x))
#define round_total(a) (a)
#define add_totals gs_add
#define multiply_totals gs_multiply

#elif GS_HAS_FLOAT64
typedef double total;

GS_INLINE total to_total(real x) {
    return x;
}

GS_INLINE real round_total(total a) {
    return (real)a;
}

GS_INLINE total add_totals(total a, total b) {
    return a + b;
}

GS_INLINE total multiply_totals(total a, total b) {
    return a * b;
}

GS_INLINE total divide_total(total a, int64_t count) {
    return a / (double)count;
}

/* The type of a total's high part, which determines its sign and its exponent. */
typedef double total_high;
#define high_part(a) (a)

#else
typedef float2 total;

GS_INLINE total to_total(real x) {
    return (total)(x, 0);
}

GS_INLINE real round_total(total a) {
    return a.x;
}

/* Makes a pair whose high part is the rounded sum. If the error is 0 or the sum is not finite,
 * `rounded` is kept as it is. Adding the error would turn -0 into +0, and an infinity, whose error
 * is NaN, into NaN. */
GS_INLINE total renormalise(float rounded, float error) {
    float high = rounded + error;
    return isfinite(high) && error != 0 ? (total)(high, error - (high - rounded))
                                        : (total)(rounded, 0);
}

GS_INLINE total add_totals(total a, total b) {
    float sum = a.x + b.x;
    return renormalise(sum, gs_sum_error(a.x, b.x, sum) + (a.y + b.y));
}

GS_INLINE total multiply_totals(total a, total b) {
#pragma OPENCL FP_CONTRACT OFF
    float product = a.x * b.x;
    return renormalise(product, fma(a.x, b.x, -product) + (a.x * b.y + a.y * b.x));
}

GS_INLINE total divide_total(total a, int64_t count) {
    float divisor = (float)count, quotient = a.x / divisor;
    float remainder =
        fma(-quotient, divisor, a.x) + a.y - quotient * (float)(count - (long)divisor);
    return renormalise(quotient, remainder / divisor);
}

typedef float total_high;
#define high_part(a) ((a).x)
#endif

GS_INLINE total add_real(total a, number x) {
    return add_totals(a, to_total(x));
}

#ifdef __OPENCL_VERSION__
/* Adds `count` totals that are `stride` apart in local memory. */
GS_INLINE total sum_local(local const total *first, uint count, uint stride) {
    total sum = first[0];
    for (uint i = 1; i < count; i++)
        sum = add_totals(sum, first[i * stride]);
    return sum;
}
#endif

#endif
