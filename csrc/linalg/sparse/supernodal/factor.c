/* The multifrontal factorisation. Each front is the sum of its supernode's entries and its
 * children's updates. Eliminating its columns gives the panel, and the update for its parent. */
#include "linalg/sparse/supernodal/factor.h"

#include <string.h>

#include "backend/cpu/threads.h"
#include "linalg/sparse/log_product.h"
#include "linalg/sparse/supernodal/dense_front.h"
#include "linalg/sparse/supernodal/sweep.h"

gs_status gs_supernodal_new(gs_supernodal_factor **factor, const gs_supernodes *supernodes,
                            gs_call *call) {
    const gs_supernodes *tree = supernodes;
    *factor = NULL;
    if (tree->cost.max_front > GS_MAX_FRONT)
        return GS_FAIL(call, GS_ERROR_MEMORY,
                       "the sparse factor has a dense block of %zu rows, but the limit is %d",
                       tree->cost.max_front, GS_MAX_FRONT);
    gs_arena arena = {0};
    gs_supernodal_factor *f = *factor = gs_arena_alloc(&arena, 1, sizeof *f);
    GS_TRY(gs_arena_check(&arena, call));
    *f = (gs_supernodal_factor){arena, tree, .loops = gs_host_front_loops()};
    f->panels = gs_arena_doubles(&f->arena, tree->factor_size);
    f->shared_fronts = gs_arena_doubles(&f->arena, tree->shared_size);
    f->thread_fronts =
        gs_arena_doubles(&f->arena, gs_size_product(tree->thread_size, gs_thread_count()));
    f->log_roots = gs_arena_doubles(&f->arena, tree->task_count);
    return gs_arena_check(&f->arena, call);
}

void gs_supernodal_release(gs_supernodal_factor *factor) {
    if (factor)
        gs_arena_free(&factor->arena);
}

typedef struct {
    const gs_supernodal_factor *factor;
    const double *values;
} factor_job;

static inline gs_status open_front(const factor_job *job, const gs_supernode *node, gs_front f,
                                   gs_call *call) {
    if (f.height > GS_TILE)
        GS_TRY(job->factor->loops->clear(f, call));
    else
        memset(f.data, 0, f.height * f.height * sizeof *f.data);
    const gs_placed_entry *entries = job->factor->tree->entries;
    for (size_t e = node->active; e < node->passive; e++)
        f.data[entries[e].offset] += job->values[entries[e].entry];
    return GS_OK;
}

static inline gs_status add_update(const gs_supernodal_factor *factor, gs_front_pair p,
                                   gs_call *call) {
    size_t width = p.child.width, below = p.child.height - width;
    if (below > GS_TILE)
        return factor->loops->extend_add(&p, call);
    for (size_t j = 0; j < below; j++) {
        const double *source = gs_front_at(p.child, width, width + j);
        double *target = gs_front_at(p.parent, 0, p.relative[j]);
        for (size_t i = j; i < below; i++)
            target[p.relative[i]] += source[i];
    }
    return GS_OK;
}

static inline gs_status eliminate(const gs_supernodal_factor *factor, gs_front f, double *panel,
                                  gs_call *call) {
    if (f.height <= GS_TILE) {
        gs_factor_tiny(f, f.height);
        for (size_t k = 0; k < f.width * f.height; k++)
            panel[k] = f.data[k];
        return GS_OK;
    }
    GS_TRY(gs_factor_front(factor->tree->device, f, call));
    for (size_t j = 0; j < f.width; j++)
        memcpy(panel + j * f.height + j, gs_front_at(f, j, j), (f.height - j) * sizeof *panel);
    return GS_OK;
}

static gs_status factor_subtree(void *context, size_t task, size_t worker, gs_call *call) {
    const factor_job *job = context;
    const gs_supernodal_factor *factor = job->factor;
    const gs_supernodes *tree = factor->tree;
    gs_log_product log_roots = {0, 1};
    for (const gs_supernode *node = &tree->nodes[tree->tasks[task].first];; node++) {
        gs_front f = gs_front_of(factor, node, worker);
        if (!node->is_opened_by_child)
            GS_TRY(open_front(job, node, f, call));
        for (uint32_t t = node->first_import; t != GS_NONE; t = tree->tasks[t].next_import)
            GS_TRY(add_update(factor, gs_pair_of(factor, gs_root_of(tree, t), worker), call));
        GS_TRY(eliminate(factor, f, factor->panels + node->panel, call));
        for (size_t j = 0; j < f.width; j++)
            gs_include_factor(&log_roots, *gs_front_at(f, j, j));
        if (node->is_task_root)
            break;
        gs_front_pair pair = gs_pair_of(factor, node, worker);
        if (node->opens_parent)
            GS_TRY(open_front(job, &tree->nodes[node->parent], pair.parent, call));
        GS_TRY(add_update(factor, pair, call));
    }
    factor->log_roots[task] = gs_log_of(log_roots);
    return GS_OK;
}

/* Negates the lower triangle of the root's front, and mirrors it, a tile at a time. */
static void write_gram(double *gram, gs_front root) {
    size_t n = root.height;
    for (size_t left = 0; left < n; left += GS_TILE)
        for (size_t i = left; i < n; i++)
            for (size_t j = left; j < gs_min(left + GS_TILE, i + 1); j++)
                gram[i * n + j] = gram[j * n + i] = 0 - *gs_front_at(root, i, j);
}

gs_status gs_supernodal_refactor(gs_supernodal_factor *factor, const double *values, double *logdet,
                                 double *border_gram, gs_call *call) {
    const gs_supernodes *tree = factor->tree;
    factor_job job = {factor, values};
    GS_TRY(gs_run_sweep(tree, (gs_sweep){factor_subtree, .context = &job}, call));
    double sum = 0;
    for (size_t t = 0; t < tree->task_count; t++)
        sum += factor->log_roots[t];
    *logdet = isfinite(sum) ? 2 * sum : NAN;
    write_gram(border_gram, gs_front_of(factor, &tree->nodes[tree->count - 1], 0));
    return GS_OK;
}
