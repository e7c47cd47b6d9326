/* `total`, the type of long sums: a double, or on a device without one, a float and the rounding
 * error that it has left behind. Both take eight bytes. */
#ifndef GS_KERNELS_TOTAL_H
#define GS_KERNELS_TOTAL_H

#include "kernels/math/real.h"

#if GS_HAS_FLOAT64
typedef double total;

GS_INLINE total to_total(real x) {
    return x;
}

GS_INLINE total add_totals(total a, total b) {
    return a + b;
}
#else
typedef float2 total;

GS_INLINE total to_total(real x) {
    return (total)(x, 0);
}

/* Knuth's two-sum, then a renormalisation. */
GS_INLINE total add_totals(total a, total b) {
#pragma OPENCL FP_CONTRACT OFF
    float sum = a.x + b.x, part = sum - a.x;
    float error = (a.x - (sum - part)) + (b.x - part) + (a.y + b.y);
    float high = sum + error;
    return isfinite(sum) ? (total)(high, error - (high - sum)) : (total)(sum, 0);
}
#endif

GS_INLINE total add_real(total a, real x) {
    return add_totals(a, to_total(x));
}

/* The sum of `count` totals that lie `step` apart. */
GS_INLINE total sum_local(local const total *first, uint count, uint step) {
    total sum = first[0];
    for (uint i = 1; i < count; i++)
        sum = add_totals(sum, first[i * step]);
    return sum;
}

#endif
