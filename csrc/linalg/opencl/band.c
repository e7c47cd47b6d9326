/* Eigenvalues of tridiagonal matrices and singular values of bidiagonal ones, with their vectors.
 *
 * LAPACK solves a small matrix on the host. A large one is solved by divide and conquer: LAPACK
 * solves the smallest subproblems (the leaves), and the device merges their eigenvectors or
 * singular vectors.
 */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/lapack.h"
#include "linalg/opencl/merge.h"
#include "linalg/opencl/opencl.h"

enum { MAX_HOST_ORDER = 256, MAX_LEAF_ORDER = 64 };

/* From this order on, a GPU computes the eigenvectors faster than LAPACK computes only the
 * values. */
enum { MIN_ORDER_TO_MERGE_FOR_VALUES = 2048 };

static gs_spectrum solve_on_host(gs_workspace *w, gs_matrix band, bool is_symmetric,
                                 bool wants_vectors) {
    gs_device *cpu = NULL;
    GS_DO(w, gs_cpu_device(&cpu, w->call));
    size_t n = band.rows, size = wants_vectors ? n : 0;
    gs_matrix host = gs_copy_to_device(w, band, cpu), off_diagonal = gs_trailing(host, 0, 1);
    gs_matrix u = gs_new_on(w, cpu, w->dtype, band.count, size, size);
    gs_matrix vt = gs_new_on(w, cpu, w->dtype, is_symmetric ? 0 : band.count, size, size);
    void *reals = gs_new_doubles(w, n, is_symmetric ? 0 : 3 * size + 6),
         *integers = gs_new_doubles(w, n, 8);
    const char *compz = wants_vectors ? "I" : "N";
    for (size_t i = 0; gs_workspace_ok(w) && i < band.count; i++) {
        void *diagonal = gs_address(host, i), *off_diagonal_entries = gs_address(off_diagonal, i);
        int64_t info = is_symmetric
                           ? GS_LAPACK(w, GS_stedc, w->dtype, compz, GS_INT(n), diagonal,
                                       off_diagonal_entries, GS_MATRIX(u, i), GS_WORK, GS_IWORK)
                           : GS_LAPACK(w, GS_bdsdc, w->dtype, "U", compz, GS_INT(n), diagonal,
                                       off_diagonal_entries, GS_MATRIX(u, i), GS_MATRIX(vt, i),
                                       NULL, NULL, reals, integers);
        gs_check_lapack_converged(w, info, is_symmetric ? "eigenvalues" : "singular values");
    }
    return (gs_spectrum){gs_copy_to_device(w, gs_columns(host, 0, 1), w->device),
                         gs_copy_to_device(w, u, w->device),
                         gs_transposed(gs_copy_to_device(w, vt, w->device))};
}

/* A diagonal block of one band matrix. Solving it replaces `diagonal` by its eigenvalues or
 * singular values. */
typedef struct {
    double *diagonal, *off_diagonal;
    bool is_symmetric;
    gs_matrix left, right; /* as in gs_merge_problem; initially zero */
    double *scratch;       /* for two matrices of a leaf's size, and LAPACK's workspace */
} subproblem;

enum { LEAF_ENTRIES = (MAX_LEAF_ORDER + 1) * (MAX_LEAF_ORDER + 1) };

static void set_identity(double *entries, size_t n) {
    for (size_t i = 0; i < n * n; i++)
        entries[i] = i % (n + 1) == 0;
}

static void solve_leaf(gs_workspace *w, subproblem s) {
    size_t n = s.left.rows, columns = s.right.rows;
    double *u = s.scratch, *vt = u + LEAF_ENTRIES, *work = vt + LEAF_ENTRIES;
    set_identity(u, n);
    set_identity(vt, columns);
    int64_t info = s.is_symmetric ? GS_LAPACK(w, GS_stedc, GS_FLOAT64, "I", GS_INT(n), s.diagonal,
                                              s.off_diagonal, u, GS_INT(n), GS_WORK, GS_IWORK)
                                  : GS_LAPACK(w, GS_lasdq, GS_FLOAT64, "U", GS_INT(columns - n),
                                              GS_INT(n), GS_INT(columns), GS_INT(n), GS_INT(0),
                                              s.diagonal, s.off_diagonal, vt, GS_INT(columns), u,
                                              GS_INT(n), u, GS_INT(1), work);
    gs_check_lapack_converged(w, info, s.is_symmetric ? "eigenvalues" : "singular values");
    gs_upload(w, s.left, u);
    if (!s.is_symmetric)
        gs_upload(w, gs_transposed(s.right), vt);
}

static subproblem cut_subproblem(subproblem s, size_t first, size_t rows, size_t columns) {
    s.diagonal += first, s.off_diagonal += first;
    s.left = gs_submatrix(s.left, first, first, rows, rows);
    s.right = gs_submatrix(s.right, first, first, columns, columns);
    return s;
}

/* A tridiagonal matrix splits in two when a rank-one term is subtracted, and a bidiagonal one when
 * row `split_row` is removed. In both cases the coupling vector z (merge.h) combines the two rows
 * of `s.right` that are next to the split. */
/* NOLINTNEXTLINE(misc-no-recursion): the recursion is only logarithmically deep */
static void solve_subproblem(gs_workspace *w, subproblem s) {
    size_t n = s.left.rows, cut = n / 2, split_row = cut - 1, columns = s.right.rows;
    if (!gs_workspace_ok(w))
        return;
    if (n <= (s.is_symmetric ? MAX_LEAF_ORDER : MAX_LEAF_ORDER / 2)) {
        solve_leaf(w, s);
        return;
    }
    double above = s.diagonal[split_row], below = s.off_diagonal[split_row];
    if (s.is_symmetric) {
        s.diagonal[split_row] -= fabs(below), s.diagonal[cut] -= fabs(below);
        above = sqrt(fabs(below)), below = copysign(above, below);
    } else {
        s.diagonal[split_row] = 0;
        gs_matrix corner = gs_submatrix(s.left, split_row, split_row, 1, 1);
        gs_arrange(w, corner, corner, (gs_arrangement){.unit = true});
    }
    solve_subproblem(w, cut_subproblem(s, 0, s.is_symmetric ? cut : split_row, cut));
    solve_subproblem(w, cut_subproblem(s, cut, n - cut, columns - cut));
    double *z = gs_download(w, gs_rows(s.right, split_row, 2));
    for (size_t i = 0; gs_workspace_ok(w) && i < columns; i++)
        z[i] = above * z[2 * i] + below * z[2 * i + 1];
    gs_cl_merge(w, &(gs_merge_problem){s.diagonal, z, s.is_symmetric, split_row, s.left, s.right});
}

/* Sorts eigenvalues into increasing order and singular values into decreasing order, with their
 * vectors. */
static void store_sorted(gs_workspace *w, subproblem s, double scale, gs_spectrum result) {
    size_t n = s.left.rows;
    const gs_indexed_value *by_value = gs_sort_values(w, s.diagonal, n);
    for (size_t i = 0; gs_workspace_ok(w) && i < n; i++) {
        gs_indexed_value entry = by_value[s.is_symmetric ? i : n - 1 - i];
        s.diagonal[i] = entry.value / scale, s.off_diagonal[i] = (double)entry.index;
    }
    gs_upload(w, result.values, s.diagonal);
    const gs_matrix order = gs_new_from_host(w, s.off_diagonal, GS_INT32, 1, n, 1);
    const gs_arrangement sorted = {.order = &order};
    gs_arrange(w, gs_transposed(result.left), gs_transposed(s.left), sorted);
    if (!s.is_symmetric)
        gs_arrange(w, gs_transposed(result.right), gs_transposed(s.right), sorted);
}

static void solve_by_merging(gs_workspace *w, gs_matrix band, bool is_symmetric,
                             gs_spectrum result) {
    gs_mark mark = gs_mark_of(w);
    size_t n = band.rows;
    double *entries = gs_download(w, band), max_abs = 0;
    double *scratch = gs_new_doubles(w, 3, LEAF_ENTRIES);
    if (!gs_workspace_ok(w))
        return;
    for (size_t i = 0; i < 2 * n; i++)
        max_abs = fmax(max_abs, fabs(entries[i]));
    double scale = gs_scale_for(w, max_abs);
    for (size_t i = 0; i < 2 * n; i++)
        entries[i] *= scale;
    gs_matrix left = gs_zeros(w, 1, n, n), right = is_symmetric ? left : gs_zeros(w, 1, n, n);
    subproblem s = {entries, entries + n, is_symmetric, left, right, scratch};
    solve_subproblem(w, s);
    /* A merge may raise a singular value by a rounding error. Dividing by infinity keeps the
     * singular values of a zero matrix exactly 0. */
    store_sorted(w, s, max_abs > 0 ? scale : INFINITY, result);
    gs_rewind(w, mark);
}

gs_spectrum gs_cl_solve_band(gs_workspace *w, gs_matrix band, bool is_symmetric,
                             bool wants_vectors) {
    size_t n = band.rows, count = band.count;
    bool merges_anyway =
        is_symmetric && n >= MIN_ORDER_TO_MERGE_FOR_VALUES && w->device->kind == GS_KIND_GPU;
    if (n <= MAX_HOST_ORDER || !(wants_vectors || merges_anyway))
        return solve_on_host(w, band, is_symmetric, wants_vectors);
    gs_spectrum spectrum = {gs_new(w, count, n, 1), gs_new(w, count, n, n),
                            gs_new(w, is_symmetric ? 0 : count, n, n)};
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++)
        solve_by_merging(w, gs_matrix_at(band, i), is_symmetric,
                         (gs_spectrum){gs_matrix_at(spectrum.values, i),
                                       gs_matrix_at(spectrum.left, i),
                                       gs_matrix_at(spectrum.right, i)});
    return spectrum;
}
