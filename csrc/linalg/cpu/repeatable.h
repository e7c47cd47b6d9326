/* The SIMD loop of repeatable products, which sum in a fixed order, unlike those of threaded
 * BLAS. */
#ifndef GS_LINALG_CPU_REPEATABLE_H
#define GS_LINALG_CPU_REPEATABLE_H

#include "linalg/types.h"

/* A tile is a square of the target. Its size is a multiple of the block that each instruction set
 * holds in registers. The operands are read GS_REPEATABLE_DEPTH terms at a time. */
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
