/* Uniform and normal variates. Each block of 128 random bits from philox.h gives a pair. Every
 * precision uses the same random bits, so the variates agree across precisions to within
 * rounding. */
#ifndef GS_MATH_VARIATES_H
#define GS_MATH_VARIATES_H

#include "kernels/math/elementary.h"
#include "kernels/math/philox.h"

#ifndef __OPENCL_VERSION__
#include <tgmath.h>
#endif

typedef struct {
    real first, second;
} gs_pair;

/* Returns the midpoint of one of 2^bits equal subintervals of (0, 1), for `bits` up to 52. A type
 * with that many fraction bits represents it exactly, so it never rounds to 0 or 1. */
GS_INLINE real gs_uniform(uint32_t high, uint32_t low, int bits) {
    uint64_t odd = ((uint64_t)high << 32 | low) >> (63 - bits) | 1;
    /* Converted in two parts, because SIMD instructions convert only 32-bit integers. */
    real numerator = (real)(int)(odd >> 26) * 0x1p26f + (real)(int)(odd & 0x3FFFFFF);
    return numerator * (1 / (real)((uint64_t)2 << bits));
}

GS_INLINE gs_pair gs_uniform_pair(gs_philox_block block, int bits) {
    gs_pair pair = {gs_uniform(block.word[0], block.word[1], bits),
                    gs_uniform(block.word[2], block.word[3], bits)};
    return pair;
}

/* Evaluates 1 - a^2 / (n (n + 1)) (1 - a^2 / ((n + 2) (n + 3)) (...)), where `square` is a^2. For
 * |a| <= pi / 4 this is cos(a) if n is 1, and sin(a) / a if n is 2. */
GS_INLINE real gs_sin_cos_series(real square, int n) {
    real series = 1;
    GS_UNROLL
    for (int term = GS_SINGLE ? 4 : 7; term >= 0; term--)
        series = 1 - square * (1 / (real)((n + 2 * term) * (n + 2 * term + 1))) * series;
    return series;
}

/* The cosine and the sine of 2 pi turn, by reduction to the nearest quarter turn. Unlike libm's
 * functions, this vectorises. */
GS_INLINE gs_pair gs_point_on_circle(real turn) {
    int quarter = (int)(4 * turn + (real)0.5);
    real angle = (4 * turn - (real)quarter) * (real)1.5707963267948966;
    real cosine = gs_sin_cos_series(angle * angle, 1);
    real sine = angle * gs_sin_cos_series(angle * angle, 2);
    real x = quarter & 1 ? -sine : cosine, y = quarter & 1 ? cosine : sine;
    gs_pair point = {quarter & 2 ? -x : x, quarter & 2 ? -y : y};
    return point;
}

/* The Box-Muller transform. The radius uses 52 random bits in every precision, so float32 variates
 * reach as far into the tails as float64 ones. */
GS_INLINE gs_pair gs_normal_pair(gs_philox_block block) {
    gs_pair uniform = gs_uniform_pair(block, 52), point = gs_point_on_circle(uniform.second);
    real radius = sqrt(-2 * gs_log(uniform.first));
    gs_pair pair = {radius * point.first, radius * point.second};
    return pair;
}

#endif
