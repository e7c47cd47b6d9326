/* Runs every portable linear algebra kernel on small inputs, for the sanitizers and for oclgrind.
 * LAPACK is not available here, so the Python tests cover the CPU's operations and the leaves of
 * divide and conquer. */
#include <math.h>

#include "check.h"
#include "linalg/opencl/merge.h"
#include "linalg/opencl/opencl.h"

static gs_matrix make_matrix(gs_workspace *w, size_t rows, size_t columns) {
    double *entries = gs_new_doubles(w, rows, columns);
    REQUIRE(w->status);
    for (size_t i = 0; i < rows * columns; i++)
        entries[i] = sin((double)(i * i + rows));
    return gs_new_from_host(w, entries, w->dtype, 1, rows, columns);
}

/* Whether a = left right. If `order` is given, the rows of `a` are permuted first. */
static bool is_product(gs_workspace *w, gs_matrix a, const gs_matrix *order, gs_matrix left,
                       gs_matrix right) {
    const double *x = gs_download(w, left), *y = gs_download(w, right);
    const double *z = gs_download(w, gs_arranged(w, a, (gs_arrangement){.order = order}));
    REQUIRE(w->status);
    size_t depth = left.columns, wrong = 0;
    for (size_t i = 0; i < a.rows * a.columns; i++) {
        double sum = 0, size = 1;
        for (size_t k = 0; k < depth; k++) {
            double term = x[i % a.rows + k * a.rows] * y[k + i / a.rows * depth];
            sum += term, size += fabs(term);
        }
        wrong += !(fabs(sum - z[i]) <= 64 * gs_epsilon(w) * size);
    }
    return wrong == 0;
}

static void check_product(gs_workspace *w, gs_gemm_kernel gemm_kernel, size_t rows, size_t depth,
                          size_t columns) {
    gs_matrix a = make_matrix(w, rows, depth), b = make_matrix(w, depth, columns);
    gs_matrix target = gs_new(w, 1, rows, columns);
    gs_cl_multiply_with(w, gemm_kernel, &(gs_product){target, a, b, 1, 0, GS_FULL});
    CHECK(is_product(w, target, NULL, a, b));
}

static void check_cholesky(gs_workspace *w, size_t n) {
    gs_matrix root = make_matrix(w, n, 2 * n), a = gs_product_of(w, root, gs_transposed(root));
    gs_matrix factor = gs_cholesky_factor(w, a, GS_LOWER), b = make_matrix(w, n, 3);
    CHECK(is_product(w, a, NULL, factor, gs_transposed(factor)));
    CHECK(is_product(w, b, NULL, a, gs_solve_cholesky(w, factor, GS_LOWER, b)));
}

/* An infinity in the last row of b must affect only the last row of the product. */
static void check_triangle_product(gs_workspace *w, size_t n) {
    gs_matrix a = make_matrix(w, n, n), b = make_matrix(w, n, 3);
    gs_copy(w, gs_rows(b, n - 1, 1), gs_new_from_host(w, &(double){INFINITY}, w->dtype, 1, 1, 1));
    gs_matrix x = gs_multiply_triangular(w, (gs_triangle){a, GS_LOWER, GS_NON_UNIT},
                                         (gs_triangle_side){0}, b);
    CHECK(is_product(w, gs_rows(x, 0, n - 1), NULL,
                     gs_new_copy(w, gs_submatrix(a, 0, 0, n - 1, n - 1), GS_LOWER),
                     gs_rows(b, 0, n - 1)));
}

static void check_lu(gs_workspace *w, size_t rows, size_t columns) {
    gs_matrix a = make_matrix(w, rows, columns);
    gs_lu_factors lu = gs_lu(w, a);
    CHECK(is_product(w, a, &lu.order,
                     gs_arranged(w, lu.factors, (gs_arrangement){GS_LOWER, .unit = true}),
                     gs_new_copy(w, gs_rows(lu.factors, 0, columns), GS_UPPER)));
}

static void check_qr(gs_workspace *w, size_t rows, size_t columns, bool pivots) {
    gs_matrix a = make_matrix(w, rows, columns), order;
    gs_qr_factors qr = gs_qr(w, a, columns, pivots ? &order : NULL);
    CHECK(is_product(w, gs_transposed(a), pivots ? &order : NULL, gs_transposed(qr.r),
                     gs_transposed(qr.q)));
}

/* a P = Q B */
static void check_reduction(gs_workspace *w, size_t n, bool is_symmetric) {
    gs_arrangement how = {is_symmetric ? GS_LOWER : GS_FULL, .mirrors = is_symmetric};
    gs_matrix a = gs_arranged(w, make_matrix(w, n, n), how), used = gs_new_copy(w, a, GS_FULL);
    gs_band_reduction reduced =
        is_symmetric ? gs_cl_tridiagonalise(w, used) : gs_cl_bidiagonalise(w, used);
    gs_matrix band = gs_zeros(w, 1, n, n), p = gs_identity(w, 1, n, n);
    gs_copy(w, gs_diagonal_of(band), gs_columns(reduced.band, 0, 1));
    gs_copy(w, gs_diagonal_of(gs_trailing(band, 0, 1)), gs_submatrix(reduced.band, 0, 1, n - 1, 1));
    if (is_symmetric)
        gs_arrange(w, band, band, (gs_arrangement){GS_UPPER, .mirrors = true});
    gs_cl_apply_q(w, reduced.left, band);
    gs_cl_apply_q(w, reduced.right, p);
    CHECK(is_product(w, band, NULL, a, p));
}

/* Two poles are equal, and one has no weight. */
static void check_merge(gs_workspace *w, bool is_symmetric) {
    enum { N = 6, JOINT = 2 };
    double values[N] = {0.5, 0.25, 0, 0.25, 0.75, 0.125}, z[N] = {0.3, 0.2, 0.4, -0.1, 0, 0.5};
    double entries[N][N];
    for (size_t j = 0; j < N; j++)
        for (size_t i = 0; i < N; i++)
            entries[j][i] = (i == j) * values[i] + (is_symmetric ? z[i] : i == JOINT) * z[j];
    gs_matrix right = gs_identity(w, 1, N, N),
              left = is_symmetric ? right : gs_identity(w, 1, N, N);
    gs_cl_merge(w, &(gs_merge_problem){values, z, is_symmetric, JOINT, left, right});
    gs_matrix scaled = gs_new(w, 1, N, N);
    gs_elementwise(w, scaled, left, GS_OP_multiply, gs_new_from_host(w, values, w->dtype, 1, 1, N));
    CHECK(is_product(w, gs_new_from_host(w, entries[0], w->dtype, 1, N, N), NULL, scaled,
                     gs_transposed(right)));
}

void test_linalg(gs_device *device) {
    gs_workspace w = {device, device->has_float64 ? GS_FLOAT64 : GS_FLOAT32, .call = &record};
    check_product(&w, GS_GEMM_THIN, 9, 70, 1);
    check_product(&w, GS_GEMM_THIN, 2, 40000, 3);
    check_product(&w, GS_GEMM_TILED, 66, 12, 20);
    check_product(&w, GS_GEMM_TILED, 7, 19, 65);
    check_cholesky(&w, 9);
    check_triangle_product(&w, 9);
    check_lu(&w, 9, 9);
    check_lu(&w, 520, 3);
    check_qr(&w, 7, 5, false);
    check_qr(&w, 260, 3, false);
    check_qr(&w, 7, 5, true);
    for (int is_symmetric = 0; is_symmetric < 2; is_symmetric++) {
        check_reduction(&w, 5, is_symmetric);
        check_merge(&w, is_symmetric);
    }
    REQUIRE(gs_workspace_end(&w));
}
