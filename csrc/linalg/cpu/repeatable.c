/* Products in float64 that give the same bits at any thread count. A task is one tile of the
 * target. Where the tiles are few, the depth is shared out too, by a rule of the shape alone. */
#include "linalg/cpu/repeatable.h"

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "linalg/cpu/cpu.h"

GS_SIMD_VARIANTS(gs_ordered_loops, gs_ordered);

enum { SIDE = GS_ORDERED_SIDE, ENOUGH_TASKS = 32, MIN_DEPTH = 4 * GS_ORDERED_DEPTH };

typedef struct {
    gs_product product; /* the target has a matrix for each part of the depth */
    size_t down, across, part_depth;
    gs_matrix scratch; /* a column for each worker */
} tiling;

static void multiply_tile(void *context, size_t task, size_t worker) {
    const tiling *t = context;
    const gs_product *p = &t->product;
    size_t top = task % t->down * SIDE, left = task / t->down % t->across * SIDE;
    size_t part = task / t->down / t->across, first = part * t->part_depth;
    size_t depth = gs_min(t->part_depth, p->left.columns - first);
    size_t rows = gs_min(SIDE, p->target.rows - top),
           columns = gs_min(SIDE, p->target.columns - left);
    const gs_product tile = {gs_block(gs_one_of(p->target, part), top, left, rows, columns),
                             gs_block(p->left, top, first, rows, depth),
                             gs_block(p->right, first, left, depth, columns),
                             p->alpha,
                             p->beta,
                             GS_WHOLE};
    GS_SIMD_CHOOSE(gs_ordered, GS_COMPUTE_DOUBLE)
        ->multiply(&tile, gs_address(gs_columns(t->scratch, worker, 1), 0));
}

static void add_parts(const gs_product *p, gs_matrix parts) {
    for (size_t j = 0; j < parts.columns; j++) {
        double *column = gs_address(gs_columns(p->target, j, 1), 0);
        for (size_t i = 0; i < parts.rows; i++)
            column[i] = p->beta == 0 ? 0 : p->beta * column[i];
        for (size_t part = 0; part < parts.count; part++) {
            const double *terms = gs_address(gs_columns(parts, j, 1), part);
            for (size_t i = 0; i < parts.rows; i++)
                column[i] += terms[i];
        }
    }
}

void gs_cpu_multiply_in_order(gs_workspace *w, const gs_product *product) {
    const gs_product whole =
        gs_lies_by_rows(product->target) ? gs_transposed_product(product) : *product;
    size_t rows = whole.target.rows, columns = whole.target.columns, depth = whole.left.columns;
    tiling t = {whole, gs_divide_up(rows, SIDE), gs_divide_up(columns, SIDE), 0,
                gs_new(w, 1, GS_ORDERED_SCRATCH, gs_thread_count())};
    t.part_depth =
        gs_max(MIN_DEPTH, gs_divide_up(depth, gs_divide_up(ENOUGH_TASKS, t.down * t.across)));
    size_t parts = gs_max(1, gs_divide_up(depth, t.part_depth));
    if (parts > 1) {
        t.product.target = gs_new(w, parts, rows, columns);
        t.product.beta = 0;
    }
    GS_DO(w, gs_parallel(parts * t.down * t.across, multiply_tile, &t, w->call));
    if (parts > 1 && gs_workspace_ok(w))
        add_parts(&whole, t.product.target);
}
