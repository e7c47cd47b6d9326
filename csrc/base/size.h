/* Arithmetic on sizes. Products saturate at SIZE_MAX, which every allocator refuses. A chain of
 * products therefore needs no overflow check: an overflow makes the allocation fail. */
#ifndef GS_BASE_SIZE_H
#define GS_BASE_SIZE_H

#include <stddef.h>
#include <stdint.h>

#define GS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t gs_size_product(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t gs_divide_up(size_t a, size_t b) {
    return a / b + (a % b != 0);
}

static inline size_t gs_round_up(size_t a, size_t multiple) {
    return gs_size_product(gs_divide_up(a, multiple), multiple);
}

static inline size_t gs_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t gs_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t gs_clamp(size_t a, size_t lowest, size_t highest) {
    return gs_min(gs_max(a, lowest), highest);
}

/* log2(a), rounded up. It is 0 if a is 0. */
static inline unsigned gs_log2_up(size_t a) {
    return a > 1 ? 64 - (unsigned)__builtin_clzll(a - 1) : 0;
}

static inline size_t gs_next_power_of_two(size_t a) {
    return (size_t)1 << gs_log2_up(a);
}

#endif
