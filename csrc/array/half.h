/* IEEE binary16 on the host, where C has no portable type for it. */
#ifndef GS_ARRAY_HALF_H
#define GS_ARRAY_HALF_H

#include <math.h>
#include <stdint.h>

static inline float gs_half_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7FFFU;
    uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
    union {
        uint32_t bits;
        float value;
    } normal = {(magnitude << 13) + (rebias << 23)};
    float value = magnitude < 0x400 ? (float)(int32_t)magnitude * 0x1p-24f : normal.value;
    return half & 0x8000 ? -value : value;
}

/* Rounds once, to nearest with ties to even. Converting through float would round twice. */
static inline uint16_t gs_half_from_double(double value) {
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    union {
        double value;
        uint64_t bits;
    } magnitude = {fabs(value)};
    if (!(magnitude.value < 65520))
        return sign | (isnan(value) ? 0x7E00 : 0x7C00);
    if (magnitude.value < 0x1p-14) {
        magnitude.value += 0x1p28; /* near 2^28, doubles have the spacing of subnormal halves */
        return sign | (uint16_t)(magnitude.bits & 0x7FF);
    }
    const int dropped = 52 - 10;
    uint64_t odd = (magnitude.bits >> dropped) & 1;
    uint64_t rounded = (magnitude.bits + ((uint64_t)1 << (dropped - 1)) - 1 + odd) >> dropped;
    return sign | (uint16_t)(rounded - ((uint64_t)(1023 - 15) << 10));
}

#endif
