/* QR, eigh, SVD and least squares: the checks, scaling and empty cases that both back ends
 * share. */
#include "backend/cpu/lapack.h"
#include "linalg/checks.h"
#include "linalg/linalg.h"
#include "linalg/ops.h"

gs_qr_factors gs_qr(gs_workspace *w, gs_matrix a, size_t q_columns, gs_matrix *order) {
    gs_matrix copy = gs_new_copy(w, a, GS_FULL);
    gs_matrix scales =
        gs_scale_into_range(w, copy, order ? GS_SCALE_MATRIX : GS_SCALE_COLUMNS, "a");
    if (order)
        *order = gs_identity_permutation(w, a.count, a.columns);
    if (!gs_has_work(w, a))
        return (gs_qr_factors){gs_identity(w, a.count, a.rows, q_columns),
                               gs_new(w, a.count, gs_max(q_columns, gs_min_dim(a)), a.columns)};
    gs_qr_factors qr = gs_ops(w)->qr(w, copy, q_columns, order);
    gs_rescale(w, qr.r, GS_OP_divide, scales);
    return qr;
}

/* The size is computed here, because LAPACK's own query for it would overflow silently. */
gs_status gs_check_vector_workspace(const gs_device *device, size_t dim, bool is_svd,
                                    gs_call *call) {
    double n = (double)dim, scratch = is_svd ? 4 * n * (n + 2) : 2 * n * (n + 4);
    return device->opencl ? GS_OK : gs_lapack_check_scratch(scratch, call);
}

gs_spectrum gs_eigh(gs_workspace *w, gs_matrix a, gs_uplo uplo, bool wants_vectors) {
    if (wants_vectors)
        GS_DO(w, gs_check_vector_workspace(w->device, a.rows, false, w->call));
    gs_matrix copy = gs_new_copy(w, a, uplo);
    gs_matrix scales = gs_scale_into_range(w, copy, GS_SCALE_MATRIX, "a");
    if (!gs_has_work(w, a))
        return (gs_spectrum){gs_new(w, a.count, a.rows, 1), .left = copy};
    if (uplo == GS_UPPER)
        gs_arrange(w, copy, copy, (gs_arrangement){uplo, .mirrors = true});
    gs_spectrum spectrum = gs_ops(w)->eigh(w, copy, wants_vectors);
    gs_rescale(w, spectrum.values, GS_OP_divide, scales);
    return spectrum;
}

gs_spectrum gs_svd(gs_workspace *w, gs_matrix a, gs_vector_mode vectors) {
    if (vectors != GS_NO_VECTORS)
        GS_DO(w, gs_check_vector_workspace(w->device, gs_min_dim(a), true, w->call));
    bool is_wide = a.rows < a.columns;
    gs_matrix tall = gs_new_copy(w, gs_transposed_if(a, is_wide), GS_FULL);
    gs_matrix scales =
        gs_scale_into_range(w, gs_transposed_if(tall, is_wide), GS_SCALE_MATRIX, "a");
    size_t n = tall.columns;
    size_t columns = vectors == GS_FULL_VECTORS ? tall.rows : vectors == GS_NO_VECTORS ? 0 : n;
    gs_spectrum s = gs_has_work(w, a) ? gs_ops(w)->svd(w, tall, columns)
                                      : (gs_spectrum){gs_new(w, a.count, n, 1),
                                                      gs_identity(w, a.count, tall.rows, columns),
                                                      gs_new(w, a.count, n, n)};
    gs_rescale(w, s.values, GS_OP_divide, scales);
    return is_wide ? (gs_spectrum){s.values, s.right, s.left} : s;
}

gs_least_squares gs_lstsq(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff) {
    gs_matrix copy = gs_new_copy(w, a, GS_FULL);
    gs_matrix scales = gs_scale_into_range(w, copy, GS_SCALE_MATRIX, "a");
    /* LAPACK needs room for the solution, and at least one right-hand side. */
    gs_matrix rhs = gs_zeros(w, 1, gs_max(a.rows, a.columns), gs_max(b.columns, 1));
    gs_copy(w, gs_submatrix(rhs, 0, 0, b.rows, b.columns), b);
    gs_matrix rhs_scales = gs_scale_into_range(w, rhs, GS_SCALE_COLUMNS, "b");
    if (!gs_has_work(w, a))
        return (gs_least_squares){gs_zeros(w, 1, a.columns, b.columns), gs_new(w, 1, 0, 1), 0};
    gs_least_squares fit = gs_ops(w)->lstsq(w, copy, rhs, cutoff);
    fit.x = gs_new_copy(w, gs_submatrix(fit.x, 0, 0, a.columns, b.columns), GS_FULL);
    gs_rescale(w, fit.singular_values, GS_OP_divide, scales);
    if (scales.storage && rhs_scales.storage) {
        gs_elementwise(w, rhs_scales, scales, GS_OP_divide, rhs_scales);
        scales = rhs_scales;
    } else {
        gs_rescale(w, fit.x, GS_OP_divide, rhs_scales);
    }
    gs_rescale(w, fit.x, GS_OP_multiply, scales);
    gs_check_no_overflow(w, fit.x);
    return fit;
}
