/* The numeric factor, and the space for its fronts. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_FACTOR_H
#define GS_LINALG_SPARSE_SUPERNODAL_FACTOR_H

#include "linalg/sparse/supernodal/tree.h"

struct gs_supernodal_factor {
    gs_arena arena;
    const gs_supernodes *tree;
    const gs_front_loops *loops;
    double *panels;
    double *shared_fronts, *thread_fronts;
    double *log_roots; /* for each task, the sum of the logarithms of its part of L's diagonal */
};

static inline gs_front gs_front_of(const gs_supernodal_factor *factor, const gs_supernode *node,
                                   size_t worker) {
    double *space = node->is_task_root ? factor->shared_fronts
                                       : factor->thread_fronts + worker * factor->tree->thread_size;
    return (gs_front){space + node->front, node->width, node->height, gs_front_step(node->height)};
}

static inline gs_front_pair gs_pair_of(const gs_supernodal_factor *factor,
                                       const gs_supernode *child, size_t worker) {
    const gs_supernodes *tree = factor->tree;
    return (gs_front_pair){gs_front_of(factor, child, worker),
                           gs_front_of(factor, &tree->nodes[child->parent], worker),
                           tree->relative + child->below};
}

#endif
