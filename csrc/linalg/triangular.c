/* Triangular matrices, and Cholesky's factor. */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/ops.h"

void gs_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix sides) {
    gs_mark mark = gs_mark_of(w);
    if (gs_has_work(w, sides))
        gs_forms(w)->substitute(w, triangle, sides);
    gs_rewind(w, mark);
}

static void check_entries(gs_workspace *w, gs_triangle triangle) {
    gs_arrangement read = {triangle.part, .unit = triangle.diagonal == GS_UNIT};
    gs_check_finite_part(w, triangle.entries, read, "a");
}

static void check_diagonal(gs_workspace *w, gs_triangle triangle) {
    if (triangle.diagonal == GS_UNIT)
        return;
    gs_matrix a = triangle.entries;
    const double *pivots = gs_fetch(w, gs_diagonal_of(a));
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count * a.rows; i++) {
        if (!isfinite(pivots[i]))
            check_entries(w, triangle);
        if (pivots[i] == 0)
            GS_STOP(w, GS_ERROR_LINALG, "%s is singular: pivot %zu, on its diagonal, is 0",
                    gs_name_matrix(a, i / a.rows, "a").text, i % a.rows);
    }
}

/* Reading a triangle costs as much as solving with it, so it is searched only for a cause. */
static gs_matrix checked(gs_workspace *w, gs_matrix x, gs_triangle triangle, const gs_matrix *b) {
    if (gs_is_finite(w, x))
        return x;
    check_entries(w, triangle);
    if (b)
        gs_check_finite(w, *b, "b");
    gs_check_no_overflow(w, x);
    return x;
}

static gs_matrix copy_sides(gs_workspace *w, gs_triangle *triangle, gs_matrix b) {
    triangle->entries = gs_as_type(w, triangle->entries, w->dtype);
    gs_matrix x = gs_new_like(w, b, w->dtype, gs_joint_count(triangle->entries, b));
    gs_copy(w, x, b);
    return x;
}

/* x T = b is T' x' = b'. */
static gs_triangle from_left(gs_triangle triangle, gs_position position) {
    return position.is_transposed != position.is_on_right ? gs_transposed_triangle(triangle)
                                                          : triangle;
}

gs_matrix gs_solve_triangular(gs_workspace *w, gs_triangle triangle, gs_position position,
                              gs_matrix b) {
    check_diagonal(w, triangle);
    gs_matrix x = copy_sides(w, &triangle, b);
    gs_substitute(w, from_left(triangle, position), gs_turned(x, position.is_on_right));
    return checked(w, x, triangle, &b);
}

gs_matrix gs_multiply_triangular(gs_workspace *w, gs_triangle triangle, gs_position position,
                                 gs_matrix b) {
    triangle.entries = gs_as_type(w, triangle.entries, w->dtype);
    gs_matrix x = gs_new_like(w, b, w->dtype, gs_joint_count(triangle.entries, b));
    if (gs_has_work(w, x))
        gs_forms(w)->multiply_triangle(w, gs_turned(x, position.is_on_right),
                                       from_left(triangle, position),
                                       gs_turned(b, position.is_on_right));
    return x;
}

gs_matrix gs_cholesky_factor(gs_workspace *w, gs_matrix a, gs_part part) {
    gs_matrix factor = gs_part_of(w, gs_turned(a, part == GS_UPPER), GS_LOWER);
    if (gs_has_work(w, factor))
        gs_forms(w)->cholesky(w, factor);
    /* Any entry that is not finite spoils its row's pivot. One that is no more than the rounding
     * error of its own sum might as well be negative. */
    const double *given = gs_fetch(w, gs_diagonal_of(a));
    const double *roots = gs_fetch(w, gs_diagonal_of(factor));
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count * a.rows; i++) {
        double noise = 2 * sqrt((double)(i % a.rows)) * gs_epsilon(w);
        if (roots[i] > sqrt(noise) * sqrt(given[i]) && isfinite(roots[i]))
            continue;
        check_entries(w, (gs_triangle){a, part, GS_AS_STORED});
        GS_STOP(w, GS_ERROR_LINALG,
                "%s is not positive definite in %s: pivot %zu, of the leading minor of order %zu, "
                "is not positive, to within rounding",
                gs_name_matrix(a, i / a.rows, "a").text, gs_dtypes[w->dtype].name, i % a.rows,
                i % a.rows + 1);
    }
    return gs_turned(factor, part == GS_UPPER);
}

gs_matrix gs_solve_cholesky(gs_workspace *w, gs_matrix factor, gs_part part, gs_matrix b) {
    gs_triangle given = {factor, part, GS_AS_STORED};
    check_diagonal(w, given);
    gs_matrix x = copy_sides(w, &given, b);
    gs_triangle lower = part == GS_LOWER ? given : gs_transposed_triangle(given);
    gs_substitute(w, lower, x);
    gs_substitute(w, gs_transposed_triangle(lower), x);
    return checked(w, x, given, &b);
}

gs_matrix gs_invert_cholesky(gs_workspace *w, gs_matrix factor, gs_part part) {
    gs_triangle given = {factor, part, GS_AS_STORED};
    check_diagonal(w, given);
    gs_matrix inverse = gs_part_of(w, gs_turned(factor, part == GS_UPPER), GS_LOWER);
    if (gs_has_work(w, inverse))
        gs_forms(w)->invert_cholesky(w, inverse);
    gs_arrange(w, inverse, inverse, (gs_arrangement){GS_LOWER, .mirrors = true});
    return checked(w, inverse, given, NULL);
}
