/* The selected inverse, by Takahashi's recurrence from the root down. A supernode takes the inverse
 * at its rows below its columns from its parent, and completes its front from its panel. The root's
 * front is the border's covariance. */
#include <string.h>

#include "linalg/sparse/supernodal/dense_front.h"
#include "linalg/sparse/supernodal/factor.h"
#include "linalg/sparse/supernodal/sweep.h"

typedef struct {
    const gs_supernodal_factor *factor;
    double *inverse;
} inverse_job;

static inline gs_status extract(const gs_supernodal_factor *factor, gs_front_pair p,
                                gs_call *call) {
    size_t width = p.child.width, below = p.child.height - width;
    if (below > GS_TILE)
        return factor->loops->extract(&p, call);
    for (size_t j = 0; j < below; j++) {
        const double *source = gs_front_at(p.parent, 0, p.relative[j]);
        double *target = gs_front_at(p.child, width, width + j);
        for (size_t i = 0; i < below; i++)
            target[i] = source[p.relative[i]];
    }
    return GS_OK;
}

static inline gs_status invert(const gs_supernodal_factor *factor, gs_front z, double *panel,
                               gs_call *call) {
    if (z.height <= GS_TILE) {
        memset(z.data, 0, z.width * z.height * sizeof *z.data);
        gs_invert_tiny(z, panel, z.height);
        return GS_OK;
    }
    return gs_invert_front(factor->tree->device, z, panel, call);
}

static gs_status invert_subtree(void *context, size_t task, size_t worker, gs_call *call) {
    const inverse_job *job = context;
    const gs_supernodal_factor *factor = job->factor;
    const gs_supernodes *tree = factor->tree;
    for (size_t s = tree->tasks[task].end; s-- > tree->tasks[task].first;) {
        const gs_supernode *node = &tree->nodes[s];
        gs_front z = gs_front_of(factor, node, worker);
        gs_prefetch_earlier(tree, factor->panels, s);
        if (!node->is_task_root)
            GS_TRY(extract(factor, gs_pair_of(factor, node, worker), call));
        GS_TRY(invert(factor, z, factor->panels + node->panel, call));
        for (size_t e = node->active; e < node[1].active; e++)
            job->inverse[tree->entries[e].entry] = z.data[tree->entries[e].offset];
        for (uint32_t t = node->first_import; t != GS_NONE; t = tree->tasks[t].next_import)
            GS_TRY(extract(factor, gs_pair_of(factor, gs_root_of(tree, t), worker), call));
    }
    return GS_OK;
}

gs_status gs_supernodal_inverse(const gs_supernodal_factor *factor, const double *border_covariance,
                                double *inverse, gs_call *call) {
    const gs_supernodes *tree = factor->tree;
    gs_front root = gs_front_of(factor, &tree->nodes[tree->count - 1], 0);
    size_t n = root.height;
    for (size_t j = 0; j < n; j++)
        if (border_covariance)
            memcpy(gs_front_at(root, 0, j), border_covariance + j * n, n * sizeof(double));
        else
            memset(gs_front_at(root, 0, j), 0, n * sizeof(double));
    inverse_job job = {factor, inverse};
    return gs_run_sweep(tree, (gs_sweep){invert_subtree, &job, .is_downward = true}, call);
}
