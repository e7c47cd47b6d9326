/* The block form of the metric. Its `cache` holds the root's full columns as rows. */
#include "infer/mcmc/metric_block.h"

#include "infer/mcmc/metric_dense.h"

static gs_status multiply(const gs_metric *metric, size_t count, const double *vectors,
                          double *products, gs_call *call) {
    return gs_root_multiply(metric->form, count, vectors, products, call);
}

static gs_status multiply_transposed(const gs_metric *metric, size_t count, const double *vectors,
                                     double *products, gs_call *call) {
    return gs_root_multiply_transposed(metric->form, metric->cache, count, vectors, products, call);
}

static void cache_columns(gs_metric *metric) {
    gs_root_transpose(metric->form, metric->cache);
}

static void scale_columns(gs_metric *metric, const double *scales) {
    const gs_root *root = metric->form;
    size_t k = root->split.dense_count;
    for (size_t j = 0; j < metric->size; j++)
        for (size_t c = 0; c < k; c++)
            root->rows[j * k + c] *= scales[c];
    for (size_t c = k; c < metric->size; c++)
        *gs_root_entry(root, c) *= scales[c];
    cache_columns(metric);
}

static void make_full(gs_metric *metric) {
    gs_root *root = metric->form;
    gs_make_all_dense(&root->split);
    metric->root_count = gs_root_count(root);
}

static const gs_metric_ops ops = {multiply, multiply_transposed, scale_columns,
                                  NULL,     cache_columns,       make_full};

gs_status gs_block_metric(gs_metric *metric, double *centre, const gs_root *root, gs_arena *arena,
                          gs_call *call) {
    size_t size = root->split.size;
    *metric = (gs_metric){.ops = &ops,
                          .size = size,
                          .centre = centre,
                          .root = root->rows,
                          .root_count = gs_root_count(root),
                          .cache = gs_arena_alloc_raw(arena, size * size, sizeof(double)),
                          .form = gs_arena_alloc(arena, 1, sizeof *root)};
    GS_TRY(gs_metric_start_window(metric, arena, call));
    *(gs_root *)metric->form = *root;
    cache_columns(metric);
    return GS_OK;
}

gs_status gs_metric_of_root(gs_metric *metric, double *centre, const gs_root *root, gs_arena *arena,
                            gs_call *call) {
    size_t size = root->split.size;
    return root->split.dense_count < size
               ? gs_block_metric(metric, centre, root, arena, call)
               : gs_dense_metric(metric, size, centre, root->rows, arena, call);
}
