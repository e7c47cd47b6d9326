/* The SIMD loop of repeatable products, which sum in a fixed order. Threaded BLAS does not. */
#ifndef GS_LINALG_CPU_REPEATABLE_H
#define GS_LINALG_CPU_REPEATABLE_H

#include "linalg/types.h"

/* A tile's dimensions are multiples of the register block of every instruction set. */
enum {
    GS_REPEATABLE_TILE = 192,
    GS_REPEATABLE_DEPTH = 192,
    GS_REPEATABLE_SCRATCH = (2 * GS_REPEATABLE_DEPTH + GS_REPEATABLE_TILE) * GS_REPEATABLE_TILE
};

typedef struct {
    /* The target must be column-major, and no larger than a tile. `scratch` has
     * GS_REPEATABLE_SCRATCH elements. */
    void (*multiply)(const gs_product *product, void *scratch);
} gs_repeatable_loops;

#endif
