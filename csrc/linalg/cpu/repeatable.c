/* Products in float64 that give the same bits at any thread count. Each task computes one tile of
 * the target. If there are few tiles, the inner dimension (the depth) is split too, by a rule that
 * depends only on the shape. */
#include "linalg/cpu/repeatable.h"

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "linalg/cpu/cpu.h"

GS_SIMD_VARIANTS(gs_repeatable_loops, gs_repeatable);

enum { TILE = GS_REPEATABLE_TILE, ENOUGH_TASKS = 32, MIN_DEPTH = 4 * GS_REPEATABLE_DEPTH };

typedef struct {
    gs_product product; /* the target has one matrix for each split of the depth */
    size_t down, across, split_depth;
    gs_matrix scratch; /* a column for each worker */
} tiling;

static void multiply_tile(void *context, size_t task, size_t worker) {
    const tiling *t = context;
    const gs_product *p = &t->product;
    size_t top = task % t->down * TILE, left = task / t->down % t->across * TILE;
    size_t split = task / t->down / t->across, first = split * t->split_depth;
    size_t depth = gs_min(t->split_depth, p->left.columns - first);
    size_t rows = gs_min(TILE, p->target.rows - top),
           columns = gs_min(TILE, p->target.columns - left);
    const gs_product tile = {gs_submatrix(gs_matrix_at(p->target, split), top, left, rows, columns),
                             gs_submatrix(p->left, top, first, rows, depth),
                             gs_submatrix(p->right, first, left, depth, columns),
                             p->alpha,
                             p->beta,
                             GS_FULL};
    GS_SIMD_CHOOSE(gs_repeatable, GS_COMPUTE_DOUBLE)
        ->multiply(&tile, gs_address(gs_columns(t->scratch, worker, 1), 0));
}

static void add_splits(const gs_product *p, gs_matrix splits) {
    for (size_t j = 0; j < splits.columns; j++) {
        double *column = gs_address(gs_columns(p->target, j, 1), 0);
        for (size_t i = 0; i < splits.rows; i++)
            column[i] = p->beta == 0 ? 0 : p->beta * column[i];
        for (size_t split = 0; split < splits.count; split++) {
            const double *terms = gs_address(gs_columns(splits, j, 1), split);
            for (size_t i = 0; i < splits.rows; i++)
                column[i] += terms[i];
        }
    }
}

void gs_cpu_multiply_repeatable(gs_workspace *w, const gs_product *product) {
    const gs_product column_major =
        gs_is_row_major(product->target) ? gs_transposed_product(product) : *product;
    size_t rows = column_major.target.rows, columns = column_major.target.columns,
           depth = column_major.left.columns;
    tiling t = {column_major, gs_divide_up(rows, TILE), gs_divide_up(columns, TILE), 0,
                gs_new(w, 1, GS_REPEATABLE_SCRATCH, gs_thread_count())};
    t.split_depth =
        gs_max(MIN_DEPTH, gs_divide_up(depth, gs_divide_up(ENOUGH_TASKS, t.down * t.across)));
    size_t splits = gs_max(1, gs_divide_up(depth, t.split_depth));
    if (splits > 1) {
        t.product.target = gs_new(w, splits, rows, columns);
        t.product.beta = 0;
    }
    GS_DO(w, gs_parallel(splits * t.down * t.across, multiply_tile, &t, w->call));
    if (splits > 1 && gs_workspace_ok(w))
        add_splits(&column_major, t.product.target);
}
