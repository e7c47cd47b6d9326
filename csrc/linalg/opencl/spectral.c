/* Eigenvalues, singular values and least squares on OpenCL. Each reduces the matrix to tridiagonal
 * or bidiagonal form, decomposes that, and transforms the vectors back. */
#include "linalg/opencl/opencl.h"

gs_spectrum gs_cl_eigh(gs_workspace *w, gs_matrix a, bool wants_vectors) {
    gs_band_reduction reduced = gs_cl_tridiagonalise(w, a);
    gs_spectrum spectrum = gs_cl_solve_band(w, reduced.band, true, wants_vectors);
    if (wants_vectors)
        gs_cl_apply_q(w, reduced.left, spectrum.left);
    return spectrum;
}

static gs_spectrum decompose(gs_workspace *w, gs_matrix a, size_t left_columns) {
    gs_band_reduction reduced = gs_cl_bidiagonalise(w, a);
    gs_spectrum spectrum = gs_cl_solve_band(w, reduced.band, false, left_columns > 0);
    if (left_columns > 0) {
        spectrum.left = gs_cl_form_q(w, reduced.left, spectrum.left, left_columns);
        gs_cl_apply_q(w, reduced.right, spectrum.right);
    }
    return spectrum;
}

/* A tall matrix is first reduced to its square R, because QR is mostly large products and is faster
 * than bidiagonalisation. */
gs_spectrum gs_cl_svd(gs_workspace *w, gs_matrix a, size_t left_columns) {
    size_t n = a.columns;
    if (2 * a.rows <= 3 * n)
        return decompose(w, a, left_columns);
    gs_matrix reflectors = gs_cl_triangularise(w, a);
    gs_spectrum spectrum =
        decompose(w, gs_new_copy(w, gs_rows(a, 0, n), GS_UPPER), left_columns ? n : 0);
    spectrum.left = gs_cl_form_q(w, reflectors, spectrum.left, left_columns);
    return spectrum;
}

static size_t count_above(gs_workspace *w, gs_matrix values, double cutoff) {
    const double *s = gs_download(w, values);
    size_t rank = 0;
    while (gs_workspace_ok(w) && rank < values.rows && s[rank] > cutoff * s[0])
        rank++;
    return rank;
}

static gs_least_squares solve_by_svd(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff) {
    gs_spectrum s = gs_svd(w, a, GS_REDUCED_VECTORS);
    size_t rank = count_above(w, s.values, cutoff);
    gs_matrix weights =
        gs_product_of(w, gs_transposed(gs_columns(s.left, 0, rank)), gs_rows(b, 0, a.rows));
    gs_elementwise(w, weights, weights, GS_OP_divide, gs_rows(s.values, 0, rank));
    return (gs_least_squares){gs_product_of(w, gs_columns(s.right, 0, rank), weights), s.values,
                              rank};
}

gs_least_squares gs_cl_lstsq(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff) {
    size_t n = a.columns;
    if (a.rows < n)
        return solve_by_svd(w, a, b, cutoff);
    gs_cl_apply_q_transposed(w, gs_cl_triangularise(w, a), b);
    gs_matrix r = gs_new_copy(w, gs_rows(a, 0, n), GS_UPPER), x = gs_rows(b, 0, n);
    gs_matrix values = gs_svd(w, r, GS_NO_VECTORS).values;
    if (count_above(w, values, cutoff) < n)
        return solve_by_svd(w, r, x, cutoff);
    gs_substitute(w, (gs_triangle){r, GS_UPPER, GS_NON_UNIT}, x);
    return (gs_least_squares){x, values, n};
}
