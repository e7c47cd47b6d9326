/* The inner loop of products whose sums have a fixed order, which threaded BLAS's do not. */
#ifndef GS_LINALG_CPU_ORDERED_H
#define GS_LINALG_CPU_ORDERED_H

#include "linalg/matrix.h"

/* The sides of a tile are multiples of every instruction set's block of registers. */
enum {
    GS_ORDERED_SIDE = 192,
    GS_ORDERED_DEPTH = 192,
    GS_ORDERED_SCRATCH = (2 * GS_ORDERED_DEPTH + GS_ORDERED_SIDE) * GS_ORDERED_SIDE
};

typedef struct {
    /* Gives left right', of at most a tile, in columns that start GS_ORDERED_SIDE apart. They lie
     * in `scratch`, which has GS_ORDERED_SCRATCH elements. */
    const void *(*multiply)(gs_matrix left, gs_matrix right, void *scratch);
} gs_ordered_loops;

#endif
