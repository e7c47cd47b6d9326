/* Triangular solves and Cholesky factorisation on OpenCL. Both recurse by halves until one
 * work-group can hold the problem, so nearly all of the work is in large products. */
#include "linalg/opencl/opencl.h"

/* NOLINTBEGIN(misc-no-recursion): the recursion is only logarithmically deep */

static gs_matrix reverse_rows(gs_matrix a) {
    a = gs_submatrix(a, a.rows - 1, 0, a.rows, a.columns);
    a.row_stride = -a.row_stride;
    return a;
}

/* An upper triangle is solved as a lower one, by reversing its rows and its columns. */
static void solve_block(gs_workspace *w, gs_triangle t, gs_matrix rhs) {
    if (t.uplo == GS_UPPER) {
        t.entries = gs_transposed(reverse_rows(gs_transposed(reverse_rows(t.entries))));
        rhs = reverse_rows(rhs);
    }
    gs_block_job job = {gs_layout_of(t.entries), gs_layout_of(rhs), t.diagonal};
    GS_CL_RUN(w, gs_program_for(w, "solve_block"),
              rhs.count * gs_divide_up(rhs.columns, GS_BLOCK_RHS), &job, t.entries, rhs);
}

static void solve_range(gs_workspace *w, gs_triangle t, gs_matrix rhs, size_t first, size_t size) {
    t.entries = gs_submatrix(t.entries, first, first, size, size);
    gs_substitute(w, t, gs_rows(rhs, first, size));
}

void gs_cl_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix rhs) {
    size_t n = rhs.rows, cut = gs_split_point(n, GS_BLOCK);
    if (n <= GS_BLOCK) {
        solve_block(w, triangle, rhs);
        return;
    }
    const size_t starts[] = {0, cut}, sizes[] = {cut, n - cut};
    int early = triangle.uplo == GS_UPPER, late = !early;
    solve_range(w, triangle, rhs, starts[early], sizes[early]);
    gs_subtract_product(
        w, gs_rows(rhs, starts[late], sizes[late]),
        gs_submatrix(triangle.entries, starts[late], starts[early], sizes[late], sizes[early]),
        gs_rows(rhs, starts[early], sizes[early]));
    solve_range(w, triangle, rhs, starts[late], sizes[late]);
}

/* Factors the square at the top of `a`, and solves for the rows below it. */
static void factor_columns(gs_workspace *w, gs_matrix a) {
    size_t n = a.columns, cut = gs_split_point(n, GS_BLOCK);
    if (n <= GS_BLOCK) {
        gs_triangle top = {gs_rows(a, 0, n), GS_LOWER, GS_NON_UNIT};
        gs_block_job job = {.triangle = gs_layout_of(top.entries)};
        GS_CL_RUN(w, gs_program_for(w, "cholesky_block"), a.count, &job, a);
        gs_substitute(w, top, gs_transposed(gs_trailing(a, n, 0)));
        return;
    }
    factor_columns(w, gs_columns(a, 0, cut));
    gs_matrix factored = gs_submatrix(a, cut, 0, a.rows - cut, cut),
              rest = gs_trailing(a, cut, cut);
    gs_run_product(w, &(gs_product){rest, factored, gs_transposed(gs_rows(factored, 0, n - cut)),
                                    -1, 1, GS_LOWER});
    if (gs_workspace_ok(w))
        factor_columns(w, rest);
}

/* NOLINTEND(misc-no-recursion) */

void gs_cl_cholesky(gs_workspace *w, gs_matrix a) {
    factor_columns(w, a);
    gs_arrange(w, a, a, (gs_arrangement){.uplo = GS_LOWER});
}

/* Multiplies by the triangle as a full square matrix, whose zeros turn b's NaNs and infinities into
 * spurious NaNs. Each NaN of the result is then recomputed, in launches that stay short even if
 * every entry is NaN. */
void gs_cl_multiply_triangle(gs_workspace *w, gs_matrix target, gs_triangle triangle, gs_matrix b) {
    gs_mark mark = gs_mark_of(w);
    gs_arrangement how = {triangle.uplo, .unit = triangle.diagonal == GS_UNIT};
    gs_matrix square = gs_arranged(w, triangle.entries, how);
    b = gs_as_type(w, b, w->dtype);
    gs_set_product(w, target, square, b);
    gs_resum_job job = {gs_layout_of(target), gs_layout_of(square), gs_layout_of(b),
                        .uplo = triangle.uplo, .row_major = gs_is_row_major(target)};
    size_t entries = target.count * target.rows * target.columns;
    size_t entries_per_launch = gs_max(gs_cl_max_reads(w->device) / target.rows, GS_GROUP_SIZE);
    for (; job.first < entries && gs_workspace_ok(w); job.first = job.end) {
        job.end = gs_min(job.first + entries_per_launch, entries);
        GS_CL_RUN(w, gs_program_for(w, "resum_triangle"),
                  gs_divide_up(job.end - job.first, GS_GROUP_SIZE), &job, target, square, b);
        GS_DO(w, gs_poll(w->call));
    }
    gs_rewind(w, mark);
}
