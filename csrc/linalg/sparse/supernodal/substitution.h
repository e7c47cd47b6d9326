/* Forward and back substitution through the supernodes of one task. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_SUBSTITUTION_H
#define GS_LINALG_SPARSE_SUPERNODAL_SUBSTITUTION_H

#include "linalg/sparse/supernodal/sweep.h"

enum { GS_MAX_SOLVE_STEP = 3 * GS_TILE };

/* `x` has the tree's `solve_rows`, of `step` values each. That is 1, or a multiple of GS_TILE up to
 * GS_MAX_SOLVE_STEP. Before a forward sweep, the rows past the tree's order must be 0. */
typedef struct {
    const gs_supernodes *tree;
    const double *panels;
    double *x;
    size_t step;
} gs_substitution;

/* These solve with L and with L'. Their context is a gs_substitution. */
typedef struct {
    gs_subtree_function *forward, *backward;
} gs_substitution_loops;

#endif
