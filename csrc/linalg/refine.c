/* Mixed-precision iterative refinement: residuals in float64, and corrections from an LU in
 * float32. */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/linalg.h"

/* Each step must at least halve the correction, so more steps than float64 has bits cannot help. */
enum { MAX_STEPS = 53 };

typedef struct {
    gs_matrix a, b, x, residual;
    gs_matrix scales; /* the powers of two that scale `a` into float32's range */
    gs_lu_factors lu;
} system_of_equations;

static bool factor_in_single(gs_workspace *w, system_of_equations *s) {
    gs_matrix a = s->a;
    double *magnitudes = gs_check_finite(w, a, "a"), *scales = gs_new_doubles(w, a.count, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count; i++) {
        scales[i] = gs_scale_for(w, magnitudes[i]);
        magnitudes[i] *= scales[i];
    }
    s->scales = gs_new_from_host(w, scales, GS_FLOAT64, a.count, 1, 1);
    gs_matrix single = gs_new_like(w, a, GS_FLOAT32, a.count);
    gs_elementwise(w, single, a, GS_OP_multiply, s->scales);
    w->dtype = GS_FLOAT32;
    s->lu = gs_lu_in_place(w, gs_is_row_major(single) ? gs_new_copy(w, single, GS_FULL) : single);
    const double *pivots = gs_download(w, gs_diagonal_of(s->lu.factors));
    bool is_nonsingular =
        gs_find_negligible_pivot(w, a, s->lu.factors, pivots, magnitudes) == SIZE_MAX;
    w->dtype = GS_FLOAT64;
    return is_nonsingular;
}

/* The maximum of changes[i] / magnitudes[i] over the columns of x. NaN counts as infinite. */
static double max_ratio(const gs_workspace *w, gs_matrix x, const double *changes,
                        const double *magnitudes) {
    double maximum = 0;
    for (size_t i = 0; gs_workspace_ok(w) && i < x.count * x.columns; i++) {
        double ratio = changes[i] == 0 ? 0 : changes[i] / magnitudes[i];
        maximum = isnan(ratio) ? INFINITY : fmax(maximum, ratio);
    }
    return maximum;
}

/* Applies one correction to x, updates the residual, and returns the correction's size relative to
 * x. */
static double correct(gs_workspace *w, const system_of_equations *s) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix x = s->x, step = s->residual;
    gs_matrix scales = gs_equilibrate_columns(w, step);

    w->dtype = GS_FLOAT32;
    gs_matrix single = gs_arranged(w, step, (gs_arrangement){.order = &s->lu.order});
    gs_substitute_lu(w, s->lu.factors, single);
    w->dtype = GS_FLOAT64;

    gs_elementwise(w, scales, s->scales, GS_OP_divide, scales);
    gs_elementwise(w, step, scales, GS_OP_multiply, single);
    gs_elementwise(w, x, x, GS_OP_add, step);
    double ratio = max_ratio(w, x, gs_reduce_columns(w, step, GS_MAX_ABS),
                             gs_reduce_columns(w, x, GS_MAX_ABS));
    gs_copy(w, s->residual, s->b);
    gs_subtract_product(w, s->residual, s->a, x);
    gs_rewind(w, mark);
    return ratio;
}

/* |b - a x| / (|a| |x|), in the infinity norm. */
static double backward_error(gs_workspace *w, const system_of_equations *s) {
    const double *norms = gs_one_norms(w, gs_transposed(s->a));
    double *magnitudes = gs_reduce_columns(w, s->x, GS_MAX_ABS);
    for (size_t i = 0; gs_workspace_ok(w) && i < s->x.count * s->x.columns; i++)
        magnitudes[i] *= norms[s->a.count > 1 ? i / s->x.columns : 0];
    return max_ratio(w, s->x, gs_reduce_columns(w, s->residual, GS_MAX_ABS), magnitudes);
}

/* The stopping rule looks at the corrections and not at the residual, because a badly scaled
 * system has a small residual long before x is accurate. The residual must then also pass the test
 * of LAPACK's dsgesv. */
static bool converges(gs_workspace *w, system_of_equations *s) {
    if (!factor_in_single(w, s))
        return false;
    s->residual = gs_new(w, s->x.count, s->x.rows, s->x.columns);
    gs_copy(w, s->residual, s->b);
    double epsilon = gs_epsilon(w), ratio = INFINITY;
    for (int step = 0; step < MAX_STEPS && gs_workspace_ok(w); step++) {
        double previous_ratio = ratio;
        ratio = correct(w, s);
        if (ratio <= epsilon || !(ratio < previous_ratio / 2))
            break;
    }
    return ratio <= sqrt(epsilon) && backward_error(w, s) <= sqrt((double)s->a.rows) * epsilon;
}

bool gs_solve_refined(gs_workspace *w, gs_matrix a, gs_matrix b, gs_matrix *x) {
    gs_check_finite(w, b, "b");
    *x = gs_zeros(w, gs_broadcast_count(a, b), b.rows, b.columns);
    gs_mark mark = gs_mark_of(w);
    system_of_equations s = {.a = gs_as_type(w, a, GS_FLOAT64), .b = b, .x = *x};
    bool is_solved = converges(w, &s);
    gs_rewind(w, mark);
    return is_solved;
}
