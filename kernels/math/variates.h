/* Uniform and normal variates, a pair from each block of Philox. All precisions read the same
 * bits, so they give the same variates to within their rounding. */
#ifndef GS_MATH_VARIATES_H
#define GS_MATH_VARIATES_H

#include "kernels/math/elementary.h"
#include "kernels/math/number.h"
#include "kernels/math/philox.h"

typedef struct {
    real first, second;
} gs_pair;

/* The middle of one of 2^digits equal parts of (0, 1), for at most 52 digits. A type with that
 * many digits after its leading one holds it exactly, so it is never 0 or 1 there. */
GS_INLINE real gs_uniform(uint32_t high, uint32_t low, int digits) {
    uint64_t odd = ((uint64_t)high << 32 | low) >> (63 - digits) | 1;
    /* In two parts, because processors convert 32-bit integers in SIMD registers. */
    real numerator = (real)(int)(odd >> 26) * 0x1p26f + (real)(int)(odd & 0x3FFFFFF);
    return numerator * (1 / (real)((uint64_t)2 << digits));
}

GS_INLINE gs_pair gs_uniform_pair(gs_philox_block block, int digits) {
    gs_pair pair = {gs_uniform(block.word[0], block.word[1], digits),
                    gs_uniform(block.word[2], block.word[3], digits)};
    return pair;
}

/* 1 - a^2 / (n (n + 1)) (1 - a^2 / ((n + 2) (n + 3)) (...)), which for |a| <= pi / 4 is cos a if n
 * is 1, and sin a / a if n is 2. */
GS_INLINE real gs_circular_series(real square, int n) {
    real series = 1;
    GS_UNROLL
    for (int term = GS_SINGLE ? 4 : 7; term >= 0; term--)
        series = 1 - square * (1 / (real)((n + 2 * term) * (n + 2 * term + 1))) * series;
    return series;
}

/* The cosine and the sine of a fraction of a turn, from the nearest quarter. Unlike libm's, they
 * vectorise. */
GS_INLINE gs_pair gs_point_on_circle(real turn) {
    int quarter = (int)(4 * turn + (real)0.5);
    real angle = (4 * turn - (real)quarter) * (real)1.5707963267948966;
    real cosine = gs_circular_series(angle * angle, 1);
    real sine = angle * gs_circular_series(angle * angle, 2);
    real x = quarter & 1 ? -sine : cosine, y = quarter & 1 ? cosine : sine;
    gs_pair point = {quarter & 2 ? -x : x, quarter & 2 ? -y : y};
    return point;
}

/* Box and Muller's method. All 52 digits reach the radius, so float32 has float64's tails. */
GS_INLINE gs_pair gs_normal_pair(gs_philox_block block) {
    gs_pair uniform = gs_uniform_pair(block, 52), point = gs_point_on_circle(uniform.second);
    real radius = sqrt(-2 * gs_log(uniform.first));
    gs_pair pair = {radius * point.first, radius * point.second};
    return pair;
}

#endif
