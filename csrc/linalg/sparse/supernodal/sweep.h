/* Runs all the tasks of a tree, level by level. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_SWEEP_H
#define GS_LINALG_SPARSE_SUPERNODAL_SWEEP_H

#include "linalg/sparse/supernodal/tree.h"

/* A task that runs alone receives the call, and may use the threads and the device. One that runs
 * beside others receives NULL, and must not fail. */
typedef gs_status gs_subtree_function(void *context, size_t task, size_t worker, gs_call *call);

typedef struct {
    gs_subtree_function *function;
    void *context;
    bool is_downward; /* from the root to the leaves */
} gs_sweep;

gs_status gs_run_sweep(const gs_supernodes *tree, gs_sweep sweep, gs_call *call);

#endif
