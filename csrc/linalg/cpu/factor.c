/* Factorisations by LAPACK, one matrix of the stack at a time. */
#include <string.h>

#include "linalg/cpu/cpu.h"
#include "linalg/lapack.h"

#define FOR_EACH_MATRIX(i, a) for (size_t i = 0; gs_workspace_ok(w) && (i) < (a).count; (i)++)

/* Allocates an array for LAPACK's integers, whether they have 32 or 64 bits. */
static void *new_integers(gs_workspace *w, size_t count) {
    return gs_new_doubles(w, count, 1);
}

static void cholesky(gs_workspace *w, gs_matrix a) {
    FOR_EACH_MATRIX(i, a) {
        int64_t minor = GS_LAPACK(w, GS_potrf, a.dtype, "L", GS_INT(a.rows), GS_MATRIX(a, i));
        if (minor > 0)
            memset(gs_address(gs_trailing(a, (size_t)minor - 1, (size_t)minor - 1), i), 0,
                   gs_dtypes[a.dtype].size);
    }
}

static void invert_cholesky(gs_workspace *w, gs_matrix a) {
    FOR_EACH_MATRIX(i, a) {
        GS_LAPACK(w, GS_potri, a.dtype, "L", GS_INT(a.rows), GS_MATRIX(a, i));
    }
}

static void lu(gs_workspace *w, gs_lu_factors factors) {
    gs_matrix a = factors.factors;
    void *swaps = new_integers(w, gs_min_dim(a));
    FOR_EACH_MATRIX(i, a) {
        GS_LAPACK(w, GS_getrf, a.dtype, GS_INT(a.rows), GS_INT(a.columns), GS_MATRIX(a, i), swaps);
        int32_t *order = gs_address(factors.order, i);
        for (size_t row = 0; gs_workspace_ok(w) && row < gs_min_dim(a); row++) {
            int64_t other = gs_lapack_integer(swaps, row) - 1;
            int32_t swapped = order[row];
            order[row] = order[other];
            order[other] = swapped;
        }
    }
}

static gs_matrix invert_lu(gs_workspace *w, gs_matrix a) {
    void *no_swaps = new_integers(w, a.rows);
    for (size_t row = 0; gs_workspace_ok(w) && row < a.rows; row++)
        gs_lapack_set_integer(no_swaps, row, (int64_t)row + 1);
    FOR_EACH_MATRIX(i, a) {
        GS_LAPACK(w, GS_getri, a.dtype, GS_INT(a.rows), GS_MATRIX(a, i), no_swaps, GS_WORK);
    }
    return a;
}

static void factor_with_pivots(gs_workspace *w, gs_matrix a, gs_matrix tau, gs_matrix order) {
    void *columns = new_integers(w, a.columns);
    FOR_EACH_MATRIX(i, a) {
        memset(columns, 0, a.columns * sizeof(int64_t));
        GS_LAPACK(w, GS_geqp3, a.dtype, GS_INT(a.rows), GS_INT(a.columns), GS_MATRIX(a, i), columns,
                  gs_address(tau, i), GS_WORK);
        for (size_t j = 0; j < a.columns; j++)
            ((int32_t *)gs_address(order, i))[j] = (int32_t)gs_lapack_integer(columns, j) - 1;
    }
}

static gs_qr_factors qr(gs_workspace *w, gs_matrix a, size_t q_columns, const gs_matrix *order) {
    size_t steps = gs_min_dim(a);
    gs_matrix tau = gs_new(w, a.count, steps, 1);
    if (order)
        factor_with_pivots(w, a, tau, *order);
    else
        FOR_EACH_MATRIX(i, a) {
            GS_LAPACK(w, GS_geqrf, a.dtype, GS_INT(a.rows), GS_INT(a.columns), GS_MATRIX(a, i),
                      gs_address(tau, i), GS_WORK);
        }
    gs_matrix r = gs_new_copy(w, gs_rows(a, 0, gs_max(steps, q_columns)), GS_UPPER);
    gs_matrix q = q_columns == a.columns ? a : gs_new(w, a.count, a.rows, q_columns);
    if (q_columns == 0)
        return (gs_qr_factors){q, r};
    if (q_columns != a.columns)
        gs_copy(w, gs_columns(q, 0, steps), gs_columns(a, 0, steps));
    FOR_EACH_MATRIX(i, a) {
        GS_LAPACK(w, GS_orgqr, a.dtype, GS_INT(q.rows), GS_INT(q.columns), GS_INT(steps),
                  GS_MATRIX(q, i), gs_address(tau, i), GS_WORK);
    }
    return (gs_qr_factors){q, r};
}

static gs_spectrum eigh(gs_workspace *w, gs_matrix a, bool wants_vectors) {
    gs_matrix values = gs_new(w, a.count, a.rows, 1);
    FOR_EACH_MATRIX(i, a) {
        int64_t info =
            GS_LAPACK(w, GS_syevd, a.dtype, wants_vectors ? "V" : "N", "L", GS_INT(a.rows),
                      GS_MATRIX(a, i), gs_address(values, i), GS_WORK, GS_IWORK);
        gs_check_lapack_converged(w, info, "eigenvalues");
    }
    return (gs_spectrum){values, .left = a};
}

static gs_spectrum svd(gs_workspace *w, gs_matrix a, size_t left_columns) {
    size_t n = a.columns;
    gs_matrix values = gs_new(w, a.count, n, 1), u = gs_new(w, a.count, a.rows, left_columns);
    gs_matrix vt = gs_new(w, a.count, n, left_columns ? n : 0);
    void *integers = new_integers(w, 8 * n);
    const char *jobz = left_columns == 0 ? "N" : left_columns == n ? "S" : "A";
    FOR_EACH_MATRIX(i, a) {
        int64_t info =
            GS_LAPACK(w, GS_gesdd, a.dtype, jobz, GS_INT(a.rows), GS_INT(n), GS_MATRIX(a, i),
                      gs_address(values, i), GS_MATRIX(u, i), GS_MATRIX(vt, i), GS_WORK, integers);
        gs_check_lapack_converged(w, info, "singular values");
    }
    return (gs_spectrum){values, u, gs_transposed(vt)};
}

static gs_least_squares lstsq(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff) {
    size_t n = gs_min_dim(a);
    gs_matrix values = gs_new(w, 1, n, 1);
    void *integers = new_integers(w, n * (3 * gs_log2_up(n) + 14));
    /* LAPACK would replace an rcond of 0, or of 1 or more, by the machine epsilon. */
    gs_lapack_real rcond = gs_real_of(a.dtype, cutoff > 0x1p-126 ? cutoff : 0x1p-126);
    int64_t rank = 0;
    int64_t info = GS_LAPACK(w, GS_gelsd, a.dtype, GS_INT(a.rows), GS_INT(a.columns),
                             GS_INT(b.columns), GS_MATRIX(a, 0), GS_MATRIX(b, 0),
                             gs_address(values, 0), &rcond, &rank, GS_WORK, integers);
    gs_check_lapack_converged(w, info, "singular values");
    return (gs_least_squares){b, values, (size_t)rank};
}

const gs_linalg_ops gs_cpu_linalg = {.arrange = gs_cpu_arrange,
                                     .multiply = gs_cpu_multiply,
                                     .substitute = gs_cpu_substitute,
                                     .multiply_triangle = gs_cpu_multiply_triangle,
                                     .cholesky = cholesky,
                                     .invert_cholesky = invert_cholesky,
                                     .lu = lu,
                                     .invert_lu = invert_lu,
                                     .qr = qr,
                                     .eigh = eigh,
                                     .svd = svd,
                                     .lstsq = lstsq};
