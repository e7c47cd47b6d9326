/* Triangular solves and products, and Cholesky factorisation: the checks that both back ends
 * share. */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/linalg.h"
#include "linalg/ops.h"

void gs_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix rhs) {
    gs_mark mark = gs_mark_of(w);
    if (gs_has_work(w, rhs))
        gs_ops(w)->substitute(w, triangle, rhs);
    gs_rewind(w, mark);
}

static void check_entries(gs_workspace *w, gs_triangle triangle) {
    gs_arrangement how = {triangle.uplo, .unit = triangle.diagonal == GS_UNIT};
    gs_check_finite_triangle(w, triangle.entries, how, "a");
}

static void check_diagonal(gs_workspace *w, gs_triangle triangle) {
    if (triangle.diagonal == GS_UNIT)
        return;
    gs_matrix a = triangle.entries;
    const double *pivots = gs_download(w, gs_diagonal_of(a));
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count * a.rows; i++) {
        if (!isfinite(pivots[i]))
            check_entries(w, triangle);
        if (pivots[i] == 0)
            GS_STOP(w, GS_ERROR_LINALG, "%s is singular: pivot %zu, on its diagonal, is 0",
                    gs_name_matrix(a, i / a.rows, "a").text, i % a.rows);
    }
}

/* Checking the triangle costs as much as solving with it. So the inputs are checked only if the
 * solution is not finite, to report the cause. */
static gs_matrix check_solution(gs_workspace *w, gs_matrix x, gs_triangle triangle,
                                const gs_matrix *b) {
    if (gs_is_finite(w, x))
        return x;
    check_entries(w, triangle);
    if (b)
        gs_check_finite(w, *b, "b");
    gs_check_no_overflow(w, x);
    return x;
}

static gs_matrix copy_rhs(gs_workspace *w, gs_triangle *triangle, gs_matrix b) {
    triangle->entries = gs_as_type(w, triangle->entries, w->dtype);
    gs_matrix x = gs_new_like(w, b, w->dtype, gs_broadcast_count(triangle->entries, b));
    gs_copy(w, x, b);
    return x;
}

/* x T = b is equivalent to T' x' = b'. */
static gs_triangle as_left_triangle(gs_triangle triangle, gs_triangle_side side) {
    return side.is_transposed != side.is_on_right ? gs_transposed_triangle(triangle) : triangle;
}

gs_matrix gs_solve_triangular(gs_workspace *w, gs_triangle triangle, gs_triangle_side side,
                              gs_matrix b) {
    check_diagonal(w, triangle);
    gs_matrix x = copy_rhs(w, &triangle, b);
    gs_substitute(w, as_left_triangle(triangle, side), gs_transposed_if(x, side.is_on_right));
    return check_solution(w, x, triangle, &b);
}

gs_matrix gs_multiply_triangular(gs_workspace *w, gs_triangle triangle, gs_triangle_side side,
                                 gs_matrix b) {
    triangle.entries = gs_as_type(w, triangle.entries, w->dtype);
    gs_matrix x = gs_new_like(w, b, w->dtype, gs_broadcast_count(triangle.entries, b));
    if (gs_has_work(w, x))
        gs_ops(w)->multiply_triangle(w, gs_transposed_if(x, side.is_on_right),
                                     as_left_triangle(triangle, side),
                                     gs_transposed_if(b, side.is_on_right));
    return x;
}

gs_matrix gs_cholesky_factor(gs_workspace *w, gs_matrix a, gs_uplo uplo) {
    gs_matrix factor = gs_new_copy(w, gs_transposed_if(a, uplo == GS_UPPER), GS_LOWER);
    if (gs_has_work(w, factor))
        gs_ops(w)->cholesky(w, factor);
    /* Any entry of `a` that is not finite makes its row's pivot not finite. A pivot within the
     * rounding error of its own sum is treated as not positive. */
    const double *diagonal = gs_download(w, gs_diagonal_of(a));
    const double *roots = gs_download(w, gs_diagonal_of(factor));
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count * a.rows; i++) {
        double rounding_error = 2 * sqrt((double)(i % a.rows)) * gs_epsilon(w);
        if (roots[i] > sqrt(rounding_error) * sqrt(diagonal[i]) && isfinite(roots[i]))
            continue;
        check_entries(w, (gs_triangle){a, uplo, GS_NON_UNIT});
        GS_STOP(w, GS_ERROR_LINALG,
                "%s is not positive definite in %s: pivot %zu, of the leading minor of order %zu, "
                "is not positive, to within rounding",
                gs_name_matrix(a, i / a.rows, "a").text, gs_dtypes[w->dtype].name, i % a.rows,
                i % a.rows + 1);
    }
    return gs_transposed_if(factor, uplo == GS_UPPER);
}

gs_matrix gs_solve_cholesky(gs_workspace *w, gs_matrix factor, gs_uplo uplo, gs_matrix b) {
    gs_triangle triangle = {factor, uplo, GS_NON_UNIT};
    check_diagonal(w, triangle);
    gs_matrix x = copy_rhs(w, &triangle, b);
    gs_triangle lower = uplo == GS_LOWER ? triangle : gs_transposed_triangle(triangle);
    gs_substitute(w, lower, x);
    gs_substitute(w, gs_transposed_triangle(lower), x);
    return check_solution(w, x, triangle, &b);
}

gs_matrix gs_invert_cholesky(gs_workspace *w, gs_matrix factor, gs_uplo uplo) {
    gs_triangle triangle = {factor, uplo, GS_NON_UNIT};
    check_diagonal(w, triangle);
    gs_matrix inverse = gs_new_copy(w, gs_transposed_if(factor, uplo == GS_UPPER), GS_LOWER);
    if (gs_has_work(w, inverse))
        gs_ops(w)->invert_cholesky(w, inverse);
    gs_arrange(w, inverse, inverse, (gs_arrangement){GS_LOWER, .mirrors = true});
    return check_solution(w, inverse, triangle, NULL);
}
