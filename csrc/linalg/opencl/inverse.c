/* Inverts a Cholesky factor by panels, so that nearly all of the work is in large products. */
#include "linalg/opencl/inverse.h"

#include "linalg/opencl/opencl.h"

enum { PANELS = 8, MAX_PANEL = 1024, MIN_PANELLED_ORDER = 1024 };

size_t gs_cl_root_panel(size_t order) {
    return gs_min(gs_round_up(gs_divide_up(order, PANELS), GS_BLOCK), MAX_PANEL);
}

/* A temporary of the same shape and order as `like`, with aligned rows or columns. */
static gs_matrix new_aligned(gs_workspace *w, gs_matrix like) {
    gs_matrix padded = like;
    padded.rows = gs_round_up(like.rows, 8), padded.columns = gs_round_up(like.columns, 8);
    return gs_submatrix(gs_new_like(w, padded, w->dtype, 1), 0, 0, like.rows, like.columns);
}

/* Inverts `count` consecutive diagonal blocks as one stack. */
static void invert_blocks(gs_workspace *w, gs_matrix root, size_t first, size_t size,
                          size_t count) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix blocks = gs_submatrix(root, first, first, size, size);
    blocks.count = count;
    blocks.stack_stride = count > 1 ? (ptrdiff_t)size * (root.row_stride + root.column_stride) : 0;
    gs_matrix inverses = gs_identity(w, count, size, size);
    gs_substitute(w, (gs_triangle){blocks, GS_LOWER, GS_NON_UNIT}, inverses);
    gs_arrange(w, blocks, inverses, (gs_arrangement){.uplo = GS_FULL});
    gs_rewind(w, mark);
}

static void replace_by_product(gs_workspace *w, gs_matrix target, double alpha, gs_matrix left,
                               gs_matrix right) {
    if (gs_is_empty(target))
        return;
    gs_mark mark = gs_mark_of(w);
    gs_matrix product = new_aligned(w, target);
    gs_run_product(w, &(gs_product){product, left, right, alpha, 0, GS_FULL});
    gs_arrange(w, target, product, (gs_arrangement){.uplo = GS_FULL});
    gs_rewind(w, mark);
}

void gs_cl_invert_root(gs_workspace *w, gs_matrix root) {
    size_t n = root.rows, panel = gs_cl_root_panel(n), whole = n / panel;
    invert_blocks(w, root, 0, panel, whole);
    invert_blocks(w, root, whole * panel, n % panel, 1);
    for (size_t first = 0; first < n; first += panel) {
        size_t size = gs_min(panel, n - first), end = first + size;
        gs_matrix corner = gs_submatrix(root, first, first, size, size);
        gs_matrix left = gs_submatrix(root, first, 0, size, first);
        gs_matrix below = gs_submatrix(root, end, first, n - end, size);
        replace_by_product(w, below, -1, below, corner);
        gs_run_product(w, &(gs_product){gs_submatrix(root, end, 0, n - end, first), below, left, 1,
                                        1, GS_FULL});
        replace_by_product(w, left, 1, corner, left);
    }
}

void gs_cl_multiply_root(gs_workspace *w, gs_matrix target, gs_matrix root, bool is_transposed,
                         gs_matrix b) {
    size_t n = root.rows, panel = gs_cl_root_panel(n);
    for (size_t first = 0; first < n; first += panel) {
        size_t size = gs_min(panel, n - first);
        size_t start = is_transposed ? first : 0, depth = is_transposed ? n - first : first + size;
        gs_set_product(
            w, gs_rows(target, first, size),
            gs_submatrix(gs_transposed_if(root, is_transposed), first, start, size, depth),
            gs_rows(b, start, depth));
    }
}

void gs_cl_root_gram(gs_workspace *w, gs_matrix target, gs_matrix root, gs_matrix left,
                     gs_matrix right) {
    size_t n = root.rows, panel = gs_cl_root_panel(n);
    for (size_t first = 0; first < n; first += panel) {
        size_t size = gs_min(panel, n - first), end = first + size;
        gs_matrix rows = gs_submatrix(root, first, 0, n - first, end);
        gs_matrix columns = gs_submatrix(target, 0, first, end, size);
        gs_set_product(w, columns, gs_transposed(rows), gs_columns(rows, first, size));
        if (left.columns)
            gs_run_product(w, &(gs_product){columns, gs_rows(left, 0, end),
                                            gs_columns(right, first, size), 1, 1, GS_FULL});
    }
}

/* A stack, or a small matrix, is inverted as a full square, which takes fewer launches. */
void gs_cl_invert_cholesky(gs_workspace *w, gs_matrix factor) {
    if (factor.count > 1 || factor.rows < MIN_PANELLED_ORDER) {
        gs_matrix root = gs_identity(w, factor.count, factor.rows, factor.rows);
        gs_substitute(w, (gs_triangle){factor, GS_LOWER, GS_NON_UNIT}, root);
        gs_run_product(w, &(gs_product){factor, gs_transposed(root), root, 1, 0, GS_LOWER});
        return;
    }
    gs_matrix root = new_aligned(w, factor), nothing = {0};
    gs_arrange(w, root, factor, (gs_arrangement){.uplo = GS_LOWER});
    gs_cl_invert_root(w, root);
    gs_cl_root_gram(w, gs_transposed(factor), root, nothing, nothing);
}
