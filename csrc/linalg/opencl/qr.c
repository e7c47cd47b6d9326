/* Blocked Householder QR on OpenCL.
 *
 * The reflections with vectors V multiply to I - V T V' (the compact WY form). The inverse of T is
 * the upper triangle of V'V with its diagonal halved. A block of reflections is therefore applied
 * by three products and a triangular solve, and only V is stored.
 */
#include "linalg/opencl/opencl.h"

/* The number of reflections that are applied together. */
enum { BLOCK = 256 };

static void apply_block(gs_workspace *w, gs_matrix v, gs_matrix target, bool is_transposed) {
    if (!gs_has_work(w, target))
        return;
    gs_mark mark = gs_mark_of(w);
    gs_triangle t = {gs_new(w, v.count, v.columns, v.columns), GS_UPPER, GS_HALVED};
    gs_run_product(w, &(gs_product){t.entries, gs_transposed(v), v, 1, 0, GS_UPPER});
    gs_matrix weights = gs_product_of(w, gs_transposed(v), target);
    gs_substitute(w, is_transposed ? gs_transposed_triangle(t) : t, weights);
    gs_subtract_product(w, target, v, weights);
    gs_rewind(w, mark);
}

static gs_matrix block_at(gs_matrix reflectors, size_t first) {
    return gs_columns(gs_trailing(reflectors, first, first), 0,
                      gs_min(BLOCK, reflectors.columns - first));
}

/* Applies the blocks from last to first. If the target starts as the identity, a block that starts
 * at column j does not affect the target's first j columns. */
static void apply_backwards(gs_workspace *w, gs_matrix reflectors, gs_matrix target,
                            bool is_identity) {
    for (size_t end = gs_round_up(reflectors.columns, BLOCK); end > 0; end -= BLOCK) {
        size_t first = end - BLOCK;
        apply_block(w, block_at(reflectors, first),
                    gs_trailing(target, first, is_identity ? gs_min(first, target.columns) : 0),
                    false);
    }
}

void gs_cl_apply_q(gs_workspace *w, gs_matrix reflectors, gs_matrix target) {
    apply_backwards(w, reflectors, gs_trailing(target, target.rows - reflectors.rows, 0), false);
}

void gs_cl_apply_q_transposed(gs_workspace *w, gs_matrix reflectors, gs_matrix target) {
    for (size_t first = 0; first < reflectors.columns; first += BLOCK)
        apply_block(w, block_at(reflectors, first), gs_trailing(target, first, 0), true);
}

gs_matrix gs_cl_form_q(gs_workspace *w, gs_matrix reflectors, gs_matrix corner, size_t columns) {
    if (corner.rows == reflectors.rows && corner.columns == columns) {
        gs_cl_apply_q(w, reflectors, corner);
        return corner;
    }
    gs_matrix target = gs_identity(w, reflectors.count, reflectors.rows, columns);
    if (!gs_is_empty(corner))
        gs_copy(w, gs_submatrix(target, 0, 0, corner.rows, corner.columns), corner);
    apply_backwards(w, reflectors, target, gs_is_empty(corner));
    return target;
}

static void factor_panel(gs_workspace *w, gs_matrix a, gs_matrix v) {
    gs_mark mark = gs_mark_of(w);
    gs_panel_job job = gs_cl_plan_panel(w, a, 256, 64);
    job.reflectors = gs_layout_of(v);
    job.lane_bits = GS_GROUP_BITS - gs_log2_up(a.columns);
    gs_matrix scratch = gs_new(w, a.count, GS_QR_SCRATCH((size_t)job.groups), 2);
    while (gs_cl_next_steps(w, &job))
        GS_CL_RUN(w, gs_program_for(w, "qr_panel"), a.count * job.groups, &job, a, v, scratch);
    gs_rewind(w, mark);
}

/* NOLINTNEXTLINE(misc-no-recursion): the recursion is only logarithmically deep */
static void factor_columns(gs_workspace *w, gs_matrix a, gs_matrix v) {
    while (v.columns > GS_PANEL && gs_workspace_ok(w)) {
        size_t cut = gs_min(gs_split_point(v.columns, GS_PANEL), BLOCK);
        factor_columns(w, gs_columns(a, 0, cut), gs_columns(v, 0, cut));
        apply_block(w, gs_columns(v, 0, cut), gs_trailing(a, 0, cut), true);
        a = gs_trailing(a, cut, cut), v = gs_trailing(v, cut, cut);
    }
    if (gs_workspace_ok(w))
        factor_panel(w, gs_columns(a, 0, v.columns), v);
    apply_block(w, v, gs_trailing(a, 0, v.columns), true);
}

gs_matrix gs_cl_triangularise(gs_workspace *w, gs_matrix a) {
    gs_matrix reflectors = gs_zeros(w, a.count, a.rows, gs_min_dim(a));
    factor_columns(w, a, reflectors);
    return reflectors;
}

/* Choosing a pivot column needs every column to be up to date, so this is unblocked. */
static gs_matrix triangularise_with_pivots(gs_workspace *w, gs_matrix a, gs_matrix order) {
    const gs_matrix none = {0};
    gs_matrix reflectors = gs_zeros(w, a.count, a.rows, gs_min_dim(a));
    gs_matrix norms = gs_new(w, a.count, a.columns, 1);
    GS_CL_STEP(w, "reflect_columns", a.count * a.columns, a, none, norms);
    for (size_t j = 0; gs_workspace_ok(w) && j < reflectors.columns; j++) {
        gs_matrix x = gs_trailing(a, j, j), v = gs_trailing(reflectors, j, j),
                  rest = gs_trailing(x, 0, 1);
        GS_CL_STEP(w, "pivot_column", a.count, gs_trailing(a, 0, j), gs_trailing(norms, j, 0),
                   gs_trailing(order, j, 0));
        GS_CL_STEP(w, "make_reflector", a.count, x, x, v, none);
        if (rest.columns > 0)
            GS_CL_STEP(w, "reflect_columns", a.count * rest.columns, rest, v,
                       gs_trailing(norms, j + 1, 0));
    }
    return reflectors;
}

gs_qr_factors gs_cl_qr(gs_workspace *w, gs_matrix a, size_t q_columns, const gs_matrix *order) {
    size_t steps = gs_min_dim(a);
    gs_matrix corner = {0};
    /* A tall matrix has the same pivot columns as its R, which is much smaller, so pivot on R. */
    bool pivots_later = order && a.rows >= 2 * a.columns;
    gs_matrix reflectors = order && !pivots_later ? triangularise_with_pivots(w, a, *order)
                                                  : gs_cl_triangularise(w, a);
    if (pivots_later) {
        gs_matrix square = gs_rows(a, 0, steps);
        gs_arrange(w, square, square, (gs_arrangement){.uplo = GS_UPPER});
        corner = gs_cl_form_q(w, triangularise_with_pivots(w, square, *order), corner,
                              q_columns ? steps : 0);
    }
    return (gs_qr_factors){gs_cl_form_q(w, reflectors, corner, q_columns),
                           gs_new_copy(w, gs_rows(a, 0, gs_max(steps, q_columns)), GS_UPPER)};
}
