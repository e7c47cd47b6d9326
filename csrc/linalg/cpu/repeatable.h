/* The inner loop of products whose sums have a fixed order, which threaded BLAS's do not. */
#ifndef GS_LINALG_CPU_REPEATABLE_H
#define GS_LINALG_CPU_REPEATABLE_H

#include "linalg/linalg.h"

/* The sides of a tile are multiples of every instruction set's block of registers. */
enum {
    GS_ORDERED_SIDE = 192,
    GS_ORDERED_DEPTH = 192,
    GS_ORDERED_SCRATCH = (2 * GS_ORDERED_DEPTH + GS_ORDERED_SIDE) * GS_ORDERED_SIDE
};

typedef struct {
    /* The target is at most a tile, with contiguous columns. `scratch` has GS_ORDERED_SCRATCH
     * elements. */
    void (*multiply)(const gs_product *product, void *scratch);
} gs_ordered_loops;

#endif
