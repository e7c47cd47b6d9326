/* The maps on arrays of uint32 that arrange a crossing (csrc/design/levels/indices.h), on both back
 * ends. Below, "the index" of item i is indices[i], or i if there are no indices. */
#ifndef GS_KERNELS_ABSORB_INDEX_MAP_H
#define GS_KERNELS_ABSORB_INDEX_MAP_H

#include "kernels/absorb/jobs.h"

#define GS_PICK_INDEX 0   /* target[i * step + first] = source[the index] + shift */
#define GS_INVERT_INDEX 1 /* target[the index] = i */
#define GS_DIVIDE_INDEX 2 /* target[i] = the index / size */
/* Positions come in runs of `size`. Each of `indices` becomes the others of its run, in order. */
#define GS_OTHER_INDICES 3
#define GS_COUNT_BELOW                                                                             \
    4 /* target[i] = how many of the `size` sorted keys in `source` are below i */

/* A work-item of sort_digit takes this many keys, and a digit has this many bits. */
#define GS_SORTED_RUN 32
#define GS_DIGIT_BITS 5
#define GS_DIGITS (1 << GS_DIGIT_BITS)

typedef struct {
    uint32_t kind, size, step, first, shift;
} gs_index_map;

GS_INLINE uint32_t gs_count_below(GS_ON_DEVICE const uint32_t *keys, uint32_t count, uint32_t key) {
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

GS_INLINE void gs_map_index(gs_index_map map, GS_ON_DEVICE const uint32_t *source,
                            GS_ON_DEVICE const uint32_t *indices, GS_ON_DEVICE uint32_t *target,
                            uint32_t i) {
    if (map.kind == GS_PICK_INDEX) {
        target[(uint64_t)i * map.step + map.first] = source[indices[i]] + map.shift;
    } else if (map.kind == GS_INVERT_INDEX) {
        target[indices[i]] = i;
    } else if (map.kind == GS_DIVIDE_INDEX) {
        target[i] = (indices ? indices[i] : i) / map.size;
    } else if (map.kind == GS_OTHER_INDICES) {
        uint32_t own = indices[i / (map.size - 1)];
        uint32_t other = own - own % map.size + i % (map.size - 1);
        target[i] = other + (other >= own);
    } else {
        target[i] = gs_count_below(source, map.size, i);
    }
}

#endif
