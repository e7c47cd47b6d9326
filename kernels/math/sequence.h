/* Sequences in which each element is a function of its index: arange, and random variates. */
#ifndef GS_MATH_SEQUENCE_H
#define GS_MATH_SEQUENCE_H

#include "kernels/array/jobs.h"
#include "kernels/math/number.h"
#include "kernels/math/variates.h"

/* Computes elements 2 * pair and 2 * pair + 1, before they are scaled and shifted. */
GS_INLINE void gs_sequence_pair(gs_sequence_kind kind, uint64_t seed, int fraction_bits,
                                uint64_t pair, number *values) {
    values[0] = (number)(int64_t)(2 * pair);
    values[1] = (number)(int64_t)(2 * pair + 1);
    if (kind == GS_ARANGE || GS_INTEGER)
        return;
    /* The last Philox stream, which no MCMC chain with the same seed uses. */
    gs_philox_block block = gs_philox(seed, ~(uint64_t)0, pair);
    gs_pair variates =
        kind == GS_UNIFORM ? gs_uniform_pair(block, fraction_bits) : gs_normal_pair(block);
    values[0] = (number)variates.first;
    values[1] = (number)variates.second;
}

#endif
