/* Defines `number`, the type that array operations compute in: int64 if GS_INTEGER is 1, and
 * otherwise `real`.
 *
 * Narrower integers and bool are computed as int64 and narrowed when stored. That wraps exactly as
 * computing in the narrow type would. On the host, <tgmath.h> gives each libm function one name for
 * both precisions, as in OpenCL C.
 */
#ifndef GS_MATH_NUMBER_H
#define GS_MATH_NUMBER_H

#include "kernels/common/dtype.h"
#include "kernels/math/real.h"

#ifndef __OPENCL_VERSION__
#include <tgmath.h>
#endif

#if GS_INTEGER
typedef int64_t number;
#define GS_NUMBER_DTYPE GS_INT64
#define GS_HIGHEST GS_INT64_MAX
#define GS_LOWEST (-GS_INT64_MAX - 1)

/* These compute in unsigned integers, which wrap. Signed overflow would be undefined. */
GS_INLINE number gs_add(number x, number y) {
    return (number)((uint64_t)x + (uint64_t)y);
}

GS_INLINE number gs_subtract(number x, number y) {
    return (number)((uint64_t)x - (uint64_t)y);
}

GS_INLINE number gs_multiply(number x, number y) {
    return (number)((uint64_t)x * (uint64_t)y);
}

GS_INLINE bool gs_is_nan(number x) {
    (void)x;
    return false;
}
#else
typedef real number;
#define GS_NUMBER_DTYPE (GS_SINGLE ? GS_FLOAT32 : GS_FLOAT64)
#define GS_HIGHEST ((real)INFINITY)
#define GS_LOWEST (-GS_HIGHEST)

GS_INLINE number gs_add(number x, number y) {
    return x + y;
}

GS_INLINE number gs_multiply(number x, number y) {
    return x * y;
}

GS_INLINE bool gs_is_nan(number x) {
    return x != x;
}

/* The exact rounding error of sum = x + y, by Knuth's two-sum algorithm. */
GS_INLINE real gs_sum_error(real x, real y, real sum) {
    real y_rounded = sum - x;
    return (x - (sum - y_rounded)) + (y - y_rounded);
}
#endif

/* gs_maximum and gs_minimum return NaN if either argument is NaN. */
GS_INLINE number gs_maximum(number x, number y) {
    return ((x > y) | gs_is_nan(x)) ? x : y;
}

GS_INLINE number gs_minimum(number x, number y) {
    return ((x < y) | gs_is_nan(x)) ? x : y;
}

/* Decodes a constant of a kernel. The host stores its bytes at the start of a 64-bit word. */
GS_INLINE number gs_number_from_word(uint64_t word) {
    union {
        uint64_t word;
        number value;
    } view = {word};
    return view.value;
}

#endif
