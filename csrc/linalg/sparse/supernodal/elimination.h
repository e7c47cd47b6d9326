/* The elimination tree and the column counts of a Cholesky factor, found without forming it. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_ELIMINATION_H
#define GS_LINALG_SPARSE_SUPERNODAL_ELIMINATION_H

#include "linalg/sparse/supernodal/graph.h"

/* Column j of the factor eliminates the vertex order[j]. It has counts[j] entries below the
 * diagonal, and the first is in row parents[j]. That is GS_NONE if there are none. */
typedef struct {
    uint32_t *order, *parents, *counts;
} gs_elimination_tree;

gs_elimination_tree gs_new_elimination_tree(gs_arena *arena, size_t vertices);

/* Fills in the parents and the counts, given the order. The time is nearly linear in the edges. */
gs_status gs_find_elimination_tree(const gs_elimination_tree *elimination,
                                   const gs_adjacency *graph, gs_call *call);

/* Lists the nodes of a forest so that each subtree is consecutive, and ends with its root. Siblings
 * keep their order. */
gs_status gs_postorder(uint32_t *postorder, const uint32_t *parents, size_t count, gs_call *call);

#endif
