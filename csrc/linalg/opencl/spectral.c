/* Eigenvalues, singular values and least squares. The device reduces the matrix to a band, LAPACK
 * solves that on the host, and the device carries the vectors back. */
#include "linalg/lapack.h"
#include "linalg/opencl/opencl.h"

/* Gives the spectrum of tridiagonal matrices, or else of bidiagonal ones, on the device. */
static gs_spectrum solve_band(gs_workspace *w, gs_matrix band, bool is_symmetric,
                              bool wants_vectors) {
    gs_device *cpu = NULL;
    GS_DO(w, gs_cpu_device(&cpu, w->call));
    size_t n = band.rows, size = wants_vectors ? n : 0;
    double scratch = (double)n * ((is_symmetric ? 1 : 3) * (double)size + 6);
    GS_DO(w, gs_lapack_check_scratch(scratch, w->call));
    gs_matrix host = gs_moved(w, band, cpu), beside = gs_from(host, 0, 1);
    gs_matrix u = gs_new_on(w, cpu, w->dtype, band.count, size, size);
    gs_matrix vt = gs_new_on(w, cpu, w->dtype, is_symmetric ? 0 : band.count, size, size);
    gs_matrix reals = gs_new_on(w, cpu, w->dtype, !is_symmetric, (size_t)scratch, 1);
    void *integers = gs_new_doubles(w, 8, n);
    const char *wanted = wants_vectors ? "I" : "N";
    for (size_t i = 0; gs_going(w) && i < band.count; i++) {
        void *diagonal = gs_address(host, i), *rest = gs_address(beside, i);
        int64_t info = is_symmetric
                           ? GS_LAPACK(w, GS_stedc, w->dtype, wanted, GS_INT(n), diagonal, rest,
                                       GS_MATRIX(u, i), GS_WORK, GS_IWORK)
                           : GS_LAPACK(w, GS_bdsdc, w->dtype, "U", wanted, GS_INT(n), diagonal, rest,
                                       GS_MATRIX(u, i), GS_MATRIX(vt, i), NULL, NULL,
                                       gs_address(reals, 0), integers);
        gs_check_convergence(w, info, is_symmetric ? "eigenvalues" : "singular values");
    }
    return (gs_spectrum){gs_moved(w, gs_columns(host, 0, 1), w->device), gs_moved(w, u, w->device),
                         gs_transposed(gs_moved(w, vt, w->device))};
}

gs_spectrum gs_cl_eigh(gs_workspace *w, gs_matrix a, bool wants_vectors) {
    gs_reduced reduced = gs_cl_tridiagonalise(w, a);
    gs_spectrum spectrum = solve_band(w, reduced.band, true, wants_vectors);
    if (wants_vectors)
        gs_cl_apply_q(w, reduced.left, spectrum.left);
    return spectrum;
}

static gs_spectrum decompose(gs_workspace *w, gs_matrix a, size_t left_columns) {
    gs_reduced reduced = gs_cl_bidiagonalise(w, a);
    gs_spectrum spectrum = solve_band(w, reduced.band, false, left_columns > 0);
    if (left_columns > 0) {
        spectrum.left = gs_cl_expand(w, reduced.left, spectrum.left, left_columns);
        gs_cl_apply_q(w, reduced.right, spectrum.right);
    }
    return spectrum;
}

/* QR is mostly large products and bidiagonalising is not, so a tall matrix is first made square. */
gs_spectrum gs_cl_svd(gs_workspace *w, gs_matrix a, size_t left_columns) {
    size_t n = a.columns;
    if (2 * a.rows <= 3 * n)
        return decompose(w, a, left_columns);
    gs_matrix reflectors = gs_cl_triangularise(w, a);
    gs_spectrum spectrum = decompose(w, gs_part_of(w, gs_rows(a, 0, n), GS_UPPER), left_columns ? n : 0);
    spectrum.left = gs_cl_expand(w, reflectors, spectrum.left, left_columns);
    return spectrum;
}

static size_t count_above(gs_workspace *w, gs_matrix values, double cutoff) {
    const double *s = gs_fetch(w, values);
    size_t rank = 0;
    while (gs_going(w) && rank < values.rows && s[rank] > cutoff * s[0])
        rank++;
    return rank;
}

static gs_least_squares solve_by_svd(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff) {
    gs_spectrum s = gs_svd(w, a, GS_REDUCED_VECTORS);
    size_t rank = count_above(w, s.values, cutoff);
    gs_matrix weights = gs_product_of(w, gs_transposed(gs_columns(s.left, 0, rank)), gs_rows(b, 0, a.rows));
    gs_combine(w, weights, weights, GS_OP_divide, gs_rows(s.values, 0, rank));
    return (gs_least_squares){gs_product_of(w, gs_columns(s.right, 0, rank), weights), s.values, rank};
}

gs_least_squares gs_cl_lstsq(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff) {
    size_t n = a.columns;
    if (a.rows < n)
        return solve_by_svd(w, a, b, cutoff);
    gs_cl_apply_q_transposed(w, gs_cl_triangularise(w, a), b);
    gs_matrix r = gs_part_of(w, gs_rows(a, 0, n), GS_UPPER), x = gs_rows(b, 0, n);
    gs_matrix values = gs_svd(w, r, GS_NO_VECTORS).values;
    if (count_above(w, values, cutoff) < n)
        return solve_by_svd(w, r, x, cutoff);
    gs_substitute(w, (gs_triangle){r, GS_UPPER, GS_AS_STORED}, x);
    return (gs_least_squares){x, values, n};
}
