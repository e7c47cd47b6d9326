/* The diagonal form of the metric. */
#include "infer/mcmc/metric_diagonal.h"

/* A diagonal root is its own transpose. */
static gs_status multiply(const gs_metric *metric, size_t count, const double *vectors,
                          double *products, gs_call *call) {
    for (size_t i = 0, n = metric->size; i < count; i++)
        for (size_t j = 0; j < n; j++)
            products[i * n + j] = metric->root[j] * vectors[i * n + j];
    return gs_poll(call);
}

static void scale_columns(gs_metric *metric, const double *scales) {
    for (size_t j = 0; j < metric->size; j++)
        metric->root[j] *= scales[j];
}

static const gs_metric_ops ops = {multiply, multiply, .scale_columns = scale_columns};

gs_status gs_diagonal_metric(gs_metric *metric, size_t size, double *centre, double *scales,
                             gs_arena *arena, gs_call *call) {
    *metric = (gs_metric){
        .ops = &ops, .size = size, .centre = centre, .root = scales, .root_count = size};
    return gs_metric_start_window(metric, arena, call);
}
