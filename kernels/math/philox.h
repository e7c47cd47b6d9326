/* Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011). */
#ifndef GS_MATH_PHILOX_H
#define GS_MATH_PHILOX_H

#include "kernels/math/real.h"

typedef struct {
    uint32_t word[4];
} gs_philox_block;

/* Returns block number `index`, 128 random bits, of the given stream. */
GS_INLINE gs_philox_block gs_philox(uint64_t key, uint64_t stream, uint64_t index) {
    uint32_t a = (uint32_t)index, b = (uint32_t)(index >> 32);
    uint32_t c = (uint32_t)stream, d = (uint32_t)(stream >> 32);
    uint32_t low_key = (uint32_t)key, high_key = (uint32_t)(key >> 32);
    GS_UNROLL
    for (int step = 0; step < 10; step++) {
        uint64_t first = (uint64_t)0xD2511F53U * a, second = (uint64_t)0xCD9E8D57U * c;
        a = (uint32_t)(second >> 32) ^ b ^ low_key;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ high_key;
        d = (uint32_t)first;
        low_key += 0x9E3779B9U;
        high_key += 0xBB67AE85U;
    }
    gs_philox_block block = {{a, b, c, d}};
    return block;
}

#endif
