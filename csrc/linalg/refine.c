/* Iterative refinement: corrections from factors in float32, of residuals in float64. */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/linalg.h"

/* Each step must halve the correction, so more could gain nothing. */
enum { MAX_STEPS = 53 };

typedef struct {
    gs_matrix a, b, x, residual;
    gs_matrix scales; /* that bring `a` into float32's range */
    gs_lu_factors lu;
} system_of_equations;

static bool factor_in_single(gs_workspace *w, system_of_equations *s) {
    gs_matrix a = s->a;
    double *sizes = gs_check_finite(w, a, "a"), *scales = gs_new_doubles(w, a.count, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count; i++) {
        scales[i] = gs_scale_for(w, sizes[i]);
        sizes[i] *= scales[i];
    }
    s->scales = gs_send(w, scales, GS_FLOAT64, a.count, 1, 1);
    gs_matrix single = gs_new_like(w, a, GS_FLOAT32, a.count);
    gs_combine(w, single, a, GS_OP_multiply, s->scales);
    w->dtype = GS_FLOAT32;
    s->lu = gs_lu_in_place(w, gs_lies_by_rows(single) ? gs_part_of(w, single, GS_WHOLE) : single);
    const double *pivots = gs_fetch(w, gs_diagonal_of(s->lu.factors));
    bool is_regular = gs_find_lost_pivot(w, a, s->lu.factors, pivots, sizes) == SIZE_MAX;
    w->dtype = GS_FLOAT64;
    return is_regular;
}

/* The largest of changes[i] / sizes[i] over the columns of x. NaN counts as infinite. */
static double largest_share(const gs_workspace *w, gs_matrix x, const double *changes,
                            const double *sizes) {
    double largest = 0;
    for (size_t i = 0; gs_workspace_ok(w) && i < x.count * x.columns; i++) {
        double share = changes[i] == 0 ? 0 : changes[i] / sizes[i];
        largest = isnan(share) ? INFINITY : fmax(largest, share);
    }
    return largest;
}

/* Corrects x and its residual, and gives the correction's share of x. */
static double correct(gs_workspace *w, const system_of_equations *s) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix x = s->x, step = s->residual;
    gs_matrix scales = gs_level_columns(w, step);

    w->dtype = GS_FLOAT32;
    gs_matrix single = gs_arranged(w, step, (gs_arrangement){.order = &s->lu.order});
    gs_substitute_lu(w, s->lu.factors, single);
    w->dtype = GS_FLOAT64;

    gs_combine(w, scales, s->scales, GS_OP_divide, scales);
    gs_combine(w, step, scales, GS_OP_multiply, single);
    gs_combine(w, x, x, GS_OP_add, step);
    double share = largest_share(w, x, gs_measure_columns(w, step, GS_MAX_SIZE),
                                 gs_measure_columns(w, x, GS_MAX_SIZE));
    gs_copy(w, s->residual, s->b);
    gs_subtract_product(w, s->residual, s->a, x);
    gs_rewind(w, mark);
    return share;
}

/* |b - a x| / (|a| |x|), in the infinity norm. */
static double backward_error(gs_workspace *w, const system_of_equations *s) {
    const double *norms = gs_one_norms(w, gs_transposed(s->a));
    double *sizes = gs_measure_columns(w, s->x, GS_MAX_SIZE);
    for (size_t i = 0; gs_workspace_ok(w) && i < s->x.count * s->x.columns; i++)
        sizes[i] *= norms[s->a.count > 1 ? i / s->x.columns : 0];
    return largest_share(w, s->x, gs_measure_columns(w, s->residual, GS_MAX_SIZE), sizes);
}

/* It stops on the corrections, because a badly scaled system has a small residual long before x is
 * right. The residual must then pass the test of LAPACK's dsgesv. */
static bool converges(gs_workspace *w, system_of_equations *s) {
    if (!factor_in_single(w, s))
        return false;
    s->residual = gs_new(w, s->x.count, s->x.rows, s->x.columns);
    gs_copy(w, s->residual, s->b);
    double epsilon = gs_epsilon(w), share = INFINITY;
    for (int step = 0; step < MAX_STEPS && gs_workspace_ok(w); step++) {
        double last = share;
        share = correct(w, s);
        if (share <= epsilon || !(share < last / 2))
            break;
    }
    return share <= sqrt(epsilon) && backward_error(w, s) <= sqrt((double)s->a.rows) * epsilon;
}

bool gs_solve_refined(gs_workspace *w, gs_matrix a, gs_matrix b, gs_matrix *x) {
    gs_check_finite(w, b, "b");
    *x = gs_zeros(w, gs_joint_count(a, b), b.rows, b.columns);
    gs_mark mark = gs_mark_of(w);
    system_of_equations s = {.a = gs_as_type(w, a, GS_FLOAT64), .b = b, .x = *x};
    bool is_solved = converges(w, &s);
    gs_rewind(w, mark);
    return is_solved;
}
