/* The reciprocal condition number, from Hager's estimate of the 1-norm of an inverse with Higham's
 * extra test vector. Row permutations do not change that norm, so only L and U are used. */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/linalg.h"

enum { MAX_ROUNDS = 5 };

/* Solves with each L U, or its transpose. `x` holds one right-hand side for each matrix. */
static double *solve(gs_workspace *w, gs_matrix factors, const double *x, bool transposes) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix rhs = gs_new_from_host(w, x, w->dtype, factors.count, factors.rows, 1);
    if (transposes) {
        gs_substitute(w, (gs_triangle){gs_transposed(factors), GS_LOWER, GS_NON_UNIT}, rhs);
        gs_substitute(w, (gs_triangle){gs_transposed(factors), GS_UPPER, GS_UNIT}, rhs);
    } else {
        gs_substitute_lu(w, factors, rhs);
    }
    double *solutions = gs_download(w, rhs);
    gs_rewind(w, mark);
    return solutions;
}

/* Solves with right-hand sides x of 1-norm 1, updates the estimates of the inverses' norms, and
 * replaces x by the signs of the solutions. Returns true if any estimate increased. */
static bool try_vectors(gs_workspace *w, gs_matrix factors, double *x, double *estimates) {
    const double *solutions = solve(w, factors, x, false);
    bool has_increased = false;
    for (size_t matrix = 0, n = factors.rows; gs_workspace_ok(w) && matrix < factors.count;
         matrix++) {
        double norm = 0;
        for (size_t i = matrix * n; i < (matrix + 1) * n; i++) {
            norm += fabs(solutions[i]);
            x[i] = solutions[i] < 0 ? -1 : 1;
        }
        has_increased |= norm > estimates[matrix];
        estimates[matrix] = isnan(norm) ? INFINITY : fmax(estimates[matrix], norm);
    }
    return has_increased;
}

/* Replaces each sign vector by the unit vector along which the norm increases fastest. Returns true
 * if any choice differs from the previous one, which `axes` holds as an index into x, plus 1. */
static bool choose_axes(gs_workspace *w, gs_matrix factors, double *x, double *axes) {
    const double *gradient = solve(w, factors, x, true);
    bool has_moved = false;
    for (size_t matrix = 0, n = factors.rows; gs_workspace_ok(w) && matrix < factors.count;
         matrix++) {
        size_t steepest = matrix * n;
        for (size_t i = matrix * n; i < (matrix + 1) * n; i++) {
            steepest = fabs(gradient[i]) > fabs(gradient[steepest]) ? i : steepest;
            x[i] = 0;
        }
        x[steepest] = 1;
        has_moved |= axes[matrix] != (double)steepest + 1;
        axes[matrix] = (double)steepest + 1;
    }
    return has_moved;
}

static const double *estimate_inverse_norms(gs_workspace *w, gs_matrix factors) {
    size_t count = factors.count, n = factors.rows;
    double *x = gs_new_doubles(w, count, n), *estimates = gs_new_doubles(w, count, 1);
    double *axes = gs_new_doubles(w, count, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < count * n; i++)
        x[i] = 1 / (double)n;
    for (int round = 1; try_vectors(w, factors, x, estimates) && round < MAX_ROUNDS; round++)
        if (!choose_axes(w, factors, x, axes))
            break;
    /* Higham's vector, with alternating signs and growing magnitudes, catches the matrices that
     * mislead the iteration. */
    for (size_t matrix = 0; gs_workspace_ok(w) && matrix < count; matrix++)
        for (size_t i = 0; i < n; i++)
            x[matrix * n + i] =
                (i % 2 ? -1 : 1) * (1 + (double)i / (double)gs_max(n - 1, 1)) / (1.5 * (double)n);
    try_vectors(w, factors, x, estimates);
    return estimates;
}

gs_matrix gs_reciprocal_condition(gs_workspace *w, gs_matrix a) {
    gs_matrix copy = gs_new_copy(w, a, GS_FULL);
    gs_scale_into_range(w, copy, GS_SCALE_MATRIX, "a");
    double *results = gs_one_norms(w, copy);
    gs_matrix factors = gs_lu_in_place(w, copy).factors;
    const double *pivots = gs_download(w, gs_diagonal_of(factors));
    const double *inverse_norms = a.rows > 0 ? estimate_inverse_norms(w, factors) : NULL;
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count; i++)
        results[i] = inverse_norms ? fmin(1, 1 / inverse_norms[i] / results[i]) : 1;
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count * a.rows; i++)
        if (pivots[i] == 0)
            results[i / a.rows] = 0;
    return gs_new_from_host(w, results, w->dtype, a.count, 1, 1);
}
