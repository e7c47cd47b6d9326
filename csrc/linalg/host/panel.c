/* Divides the rows of a product with a panel among the threads. */
#include "linalg/host/panel.h"

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "base/size.h"

GS_SIMD_VARIANTS(gs_panel_loops, gs_panel);

enum { TASK_TERMS = 256 << 10, MAX_SHARING_ROWS = 64 };

typedef struct {
    const gs_panel_loops *loops;
    gs_panel_product product;
    size_t task_rows;
} job;

static void multiply_rows(void *context, size_t task, size_t worker) {
    (void)worker;
    const job *j = context;
    j->loops->multiply(&j->product, task * j->task_rows,
                       gs_min((task + 1) * j->task_rows, j->product.rows));
}

/* A task's rows share each part of the panel that it brings into the cache. */
gs_status gs_multiply_panel(gs_panel_product product, gs_call *call) {
    size_t row_terms = (product.depth + 1) * gs_max(product.columns, GS_HOST_PANEL / 2);
    size_t sharing = gs_clamp(product.rows / 4 / gs_thread_count(), 1, MAX_SHARING_ROWS);
    const gs_panel_loops *loops = GS_SIMD_CHOOSE(gs_panel, GS_COMPUTE_DOUBLE);
    job j = {loops, product,
             gs_round_up(gs_max(TASK_TERMS / row_terms, sharing), loops->block_rows)};
    return gs_parallel(gs_divide_up(product.rows, j.task_rows), multiply_rows, &j, call);
}
