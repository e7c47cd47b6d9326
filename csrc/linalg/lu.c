/* LU with partial pivoting, and the solves, inverses and determinants that use it. */
#include <float.h>
#include <math.h>

#include "linalg/checks.h"
#include "linalg/linalg.h"
#include "linalg/ops.h"

gs_lu_factors gs_lu_in_place(gs_workspace *w, gs_matrix a) {
    gs_lu_factors lu = {a, gs_identity_permutation(w, a.count, a.rows)};
    if (gs_has_work(w, a))
        gs_ops(w)->lu(w, lu);
    return lu;
}

static bool has_subnormal(const gs_workspace *w, const double *pivots, size_t count) {
    const double min_normal = w->dtype == GS_FLOAT64 ? DBL_MIN : FLT_MIN;
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++)
        if (pivots[i] != 0 && fabs(pivots[i]) < min_normal)
            return true;
    return false;
}

/* OpenBLAS does not divide by a subnormal pivot, so scale the columns first. That changes only the
 * columns of U, which are scaled back. */
static gs_lu_factors factor_equilibrated(gs_workspace *w, gs_matrix a) {
    gs_matrix copy = gs_new_copy(w, a, GS_FULL), scales = gs_equilibrate_columns(w, copy);
    gs_lu_factors lu = gs_lu_in_place(w, copy);
    gs_matrix upper = gs_new_copy(w, copy, GS_UPPER);
    gs_elementwise(w, copy, copy, GS_OP_subtract, upper);
    gs_elementwise(w, upper, upper, GS_OP_divide, scales);
    gs_elementwise(w, copy, copy, GS_OP_add, upper);
    return lu;
}

/* The factors, with the host values that their checks needed. Those are kept for reuse, because
 * each download waits for the device. */
typedef struct {
    gs_lu_factors lu;
    /* Each matrix's largest absolute entry, and the diagonal of its U. */
    const double *max_abs, *pivots;
} checked_lu;

static checked_lu factor(gs_workspace *w, gs_matrix a) {
    size_t pivot_count = a.count * gs_min_dim(a);
    gs_matrix copy = gs_new_copy(w, a, GS_FULL);
    checked_lu f = {.max_abs = gs_check_finite(w, copy, "a")};
    f.lu = gs_lu_in_place(w, copy);
    f.pivots = gs_download(w, gs_diagonal_of(f.lu.factors));
    if (has_subnormal(w, f.pivots, pivot_count)) {
        f.lu = factor_equilibrated(w, a);
        f.pivots = gs_download(w, gs_diagonal_of(f.lu.factors));
    }
    /* In a square matrix, any overflow reaches a pivot. */
    if (a.rows != a.columns || gs_find_non_finite(w, f.pivots, pivot_count) < pivot_count)
        gs_check_no_overflow(w, f.lu.factors);
    return f;
}

gs_lu_factors gs_lu(gs_workspace *w, gs_matrix a) {
    return factor(w, a).lu;
}

static gs_lu_factors factor_nonsingular(gs_workspace *w, gs_matrix a) {
    const checked_lu f = factor(w, a);
    size_t negligible = gs_find_negligible_pivot(w, a, f.lu.factors, f.pivots, f.max_abs);
    if (negligible != SIZE_MAX)
        GS_STOP(w, GS_ERROR_LINALG,
                "%s is singular in %s: pivot %zu is 0 to within rounding, so column %zu depends on "
                "those before it; lstsq() and pinv() take such a matrix",
                gs_name_matrix(a, negligible / a.rows, "a").text, gs_dtypes[w->dtype].name,
                negligible % a.rows, negligible % a.rows);
    return f.lu;
}

void gs_substitute_lu(gs_workspace *w, gs_matrix factors, gs_matrix rhs) {
    gs_substitute(w, (gs_triangle){factors, GS_LOWER, GS_UNIT}, rhs);
    gs_substitute(w, (gs_triangle){factors, GS_UPPER, GS_NON_UNIT}, rhs);
}

gs_matrix gs_inverse_permutation(gs_workspace *w, gs_matrix order) {
    size_t n = order.rows;
    const double *rows = gs_download(w, order);
    double *inverse_order = gs_new_doubles(w, order.count, n);
    for (size_t i = 0; gs_workspace_ok(w) && i < order.count * n; i++)
        inverse_order[i - i % n + (size_t)rows[i]] = (double)(i % n);
    return gs_new_from_host(w, inverse_order, GS_INT32, order.count, n, 1);
}

gs_matrix gs_solve_system(gs_workspace *w, gs_matrix a, gs_matrix b) {
    gs_check_finite(w, b, "b");
    gs_lu_factors lu = factor_nonsingular(w, a);
    gs_matrix x = gs_new_like(w, b, w->dtype, gs_broadcast_count(a, b));
    gs_arrange(w, x, b, (gs_arrangement){.order = &lu.order});
    gs_substitute_lu(w, lu.factors, x);
    gs_check_no_overflow(w, x);
    return x;
}

gs_matrix gs_inverse(gs_workspace *w, gs_matrix a) {
    gs_lu_factors lu = factor_nonsingular(w, a);
    if (!gs_has_work(w, a))
        return lu.factors;
    gs_matrix permuted_inverse = gs_ops(w)->invert_lu(w, lu.factors),
              inverse_order = gs_inverse_permutation(w, lu.order);
    gs_matrix inverse = gs_new(w, a.count, a.rows, a.rows);
    gs_arrange(w, gs_transposed(inverse), gs_transposed(permuted_inverse),
               (gs_arrangement){.order = &inverse_order});
    gs_check_no_overflow(w, inverse);
    return inverse;
}

/* Returns the sign of a permutation, which it finds by sorting `order` with swaps. */
static double permutation_sign(double *order, size_t n) {
    double sign = 1;
    for (size_t i = 0; i < n; i++)
        for (size_t destination; (destination = (size_t)order[i]) != i; sign = -sign) {
            order[i] = order[destination];
            order[destination] = (double)destination;
        }
    return sign;
}

/* Writes the three results of gs_determinants. `product` starts as the permutation's sign. The
 * exponent is kept separately, so that only the final result can overflow. */
static void multiply_pivots(const double *pivots, size_t n, double product, double results[3]) {
    double exponent = 0;
    for (size_t i = 0; i < n; i++) {
        int pivot_exponent, product_exponent;
        product = frexp(product * frexp(pivots[i], &pivot_exponent), &product_exponent);
        exponent += pivot_exponent + product_exponent;
    }
    results[0] = product == 0 ? 0 : ldexp(product, (int)fmax(fmin(exponent, 4096), -4096));
    results[1] = (product > 0) - (product < 0);
    results[2] =
        fabs(exponent) < 1000 ? log(fabs(results[0])) : log(fabs(product)) + exponent * M_LN2;
}

gs_matrix gs_determinants(gs_workspace *w, gs_matrix a) {
    const checked_lu f = factor(w, a);
    double *order = gs_download(w, f.lu.order), *results = gs_new_doubles(w, a.count, 3);
    for (size_t i = 0, n = a.rows; gs_workspace_ok(w) && i < a.count; i++)
        multiply_pivots(f.pivots + i * n, n, permutation_sign(order + i * n, n), results + 3 * i);
    return gs_new_from_host(w, results, w->dtype, a.count, 3, 1);
}
