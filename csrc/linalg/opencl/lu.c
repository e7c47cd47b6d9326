/* Recursive LU on OpenCL. It halves the columns down to a panel of at most GS_PANEL, which one
 * kernel factors. Each panel's swaps are then applied to whole rows. */
#include "linalg/opencl/opencl.h"

typedef struct {
    gs_lu_factors lu;
    gs_matrix positions, candidates; /* scratch for lu_panel */
} lu_state;

static void factor_panel(gs_workspace *w, const lu_state *f, size_t first, size_t width) {
    gs_matrix a = f->lu.factors, rows = gs_trailing(a, first, 0);
    gs_panel_job job = gs_cl_plan_panel(w, gs_columns(rows, first, width),
                                        2 * (size_t)GS_GROUP_SIZE, GS_GROUP_SIZE);
    while (gs_cl_next_steps(w, &job))
        GS_CL_RUN(w, gs_program_for(w, "lu_panel"), a.count * job.groups, &job, a, f->positions,
                  f->candidates);
    gs_swap_job swaps = {gs_layout_of(rows), gs_layout_of(gs_trailing(f->lu.order, first, 0)),
                         (uint32_t)width};
    GS_CL_RUN(w, gs_program_for(w, "swap_rows"), a.count * (a.columns / GS_SWAP_COLUMNS + 1),
              &swaps, a, f->lu.order, f->positions);
}

/* Given that the first `done` columns of `a` are factored, updates the remaining columns. */
static void eliminate(gs_workspace *w, gs_matrix a, size_t done) {
    gs_matrix top = gs_submatrix(a, 0, done, done, a.columns - done);
    gs_substitute(w, (gs_triangle){gs_submatrix(a, 0, 0, done, done), GS_LOWER, GS_UNIT}, top);
    gs_subtract_product(w, gs_trailing(a, done, done),
                        gs_submatrix(a, done, 0, a.rows - done, done), top);
}

/* NOLINTNEXTLINE(misc-no-recursion): the recursion is only logarithmically deep */
static void factor_columns(gs_workspace *w, const lu_state *f, size_t first, size_t width) {
    if (width <= GS_PANEL || !gs_workspace_ok(w)) {
        factor_panel(w, f, first, width);
        return;
    }
    size_t cut = gs_split_point(width, GS_PANEL);
    factor_columns(w, f, first, cut);
    eliminate(w, gs_columns(gs_trailing(f->lu.factors, first, first), 0, width), cut);
    factor_columns(w, f, first + cut, width - cut);
}

void gs_cl_lu(gs_workspace *w, gs_lu_factors lu) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix a = lu.factors;
    size_t groups = gs_min(gs_divide_up(a.rows, GS_GROUP_SIZE), GS_GROUP_SIZE);
    const lu_state f = {lu, gs_new_typed(w, GS_INT32, a.count, a.rows + GS_PANEL, 1),
                        gs_new_typed(w, GS_INT32, a.count, GS_CANDIDATE_BYTES / 4, 2 * groups)};
    factor_columns(w, &f, 0, gs_min_dim(a));
    eliminate(w, a, gs_min_dim(a));
    gs_rewind(w, mark);
}

gs_matrix gs_cl_invert_lu(gs_workspace *w, gs_matrix factors) {
    gs_matrix inverse = gs_identity(w, factors.count, factors.rows, factors.rows);
    gs_substitute_lu(w, factors, inverse);
    return inverse;
}
