/* Arithmetic modulo the prime 2^31 - 1, in which a rank is found with no rounding. */
#ifndef GS_DESIGN_LEVELS_MODULAR_H
#define GS_DESIGN_LEVELS_MODULAR_H

#include <stddef.h>

#include "kernels/math/philox.h"

enum { GS_MODULUS = 0x7fffffff };

/* a + b c */
static inline uint32_t gs_add_modular(uint32_t a, uint32_t b, uint32_t c) {
    return (uint32_t)((a + (uint64_t)b * c) % GS_MODULUS);
}

/* By Fermat's theorem, the inverse of a is a^(modulus - 2). */
static inline uint32_t gs_modular_inverse(uint32_t a) {
    uint32_t power = 1;
    for (uint32_t bits = GS_MODULUS - 2; bits; bits >>= 1, a = gs_add_modular(0, a, a))
        power = bits & 1 ? gs_add_modular(0, power, a) : power;
    return power;
}

/* A fixed pseudo-random number for each level, which is never 0. */
static inline uint32_t gs_random_residue(size_t level) {
    return 1 + gs_philox(0, 0, level).word[0] % (GS_MODULUS - 1);
}

#endif
