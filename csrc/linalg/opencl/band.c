/* The spectra of tridiagonal and bidiagonal matrices. LAPACK solves a small one on the host. A
 * large one is halved down to such pieces, and the device merges their vectors. */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/lapack.h"
#include "linalg/opencl/merge.h"
#include "linalg/opencl/opencl.h"

enum { LARGEST_ON_HOST = 256, LARGEST_PIECE = 64 };

/* From this size on, a GPU finds eigenvectors sooner than LAPACK finds the values alone. */
enum { VALUES_BY_MERGING = 2048 };

static gs_spectrum solve_on_host(gs_workspace *w, gs_matrix band, bool is_symmetric,
                                 bool wants_vectors) {
    gs_device *cpu = NULL;
    GS_DO(w, gs_cpu_device(&cpu, w->call));
    size_t n = band.rows, size = wants_vectors ? n : 0;
    gs_matrix host = gs_moved(w, band, cpu), beside = gs_from(host, 0, 1);
    gs_matrix u = gs_new_on(w, cpu, w->dtype, band.count, size, size);
    gs_matrix vt = gs_new_on(w, cpu, w->dtype, is_symmetric ? 0 : band.count, size, size);
    void *reals = gs_new_doubles(w, n, is_symmetric ? 0 : 3 * size + 6),
         *integers = gs_new_doubles(w, n, 8);
    const char *wanted = wants_vectors ? "I" : "N";
    for (size_t i = 0; gs_workspace_ok(w) && i < band.count; i++) {
        void *diagonal = gs_address(host, i), *rest = gs_address(beside, i);
        int64_t info = is_symmetric ? GS_LAPACK(w, GS_stedc, w->dtype, wanted, GS_INT(n), diagonal,
                                                rest, GS_MATRIX(u, i), GS_WORK, GS_IWORK)
                                    : GS_LAPACK(w, GS_bdsdc, w->dtype, "U", wanted, GS_INT(n),
                                                diagonal, rest, GS_MATRIX(u, i), GS_MATRIX(vt, i),
                                                NULL, NULL, reals, integers);
        gs_check_convergence(w, info, is_symmetric ? "eigenvalues" : "singular values");
    }
    return (gs_spectrum){gs_moved(w, gs_columns(host, 0, 1), w->device), gs_moved(w, u, w->device),
                         gs_transposed(gs_moved(w, vt, w->device))};
}

/* Some rows of one band. Their diagonal becomes their values. */
typedef struct {
    double *diagonal, *beside;
    bool is_symmetric;
    gs_matrix left, right; /* as in gs_halves; zeros at first */
    double *scratch;       /* for two matrices of a piece's size, and LAPACK's work */
} section;

enum { PIECE_ENTRIES = (LARGEST_PIECE + 1) * (LARGEST_PIECE + 1) };

static void set_identity(double *entries, size_t n) {
    for (size_t i = 0; i < n * n; i++)
        entries[i] = i % (n + 1) == 0;
}

static void solve_piece(gs_workspace *w, section s) {
    size_t n = s.left.rows, columns = s.right.rows;
    double *u = s.scratch, *vt = u + PIECE_ENTRIES, *work = vt + PIECE_ENTRIES;
    set_identity(u, n);
    set_identity(vt, columns);
    int64_t info = s.is_symmetric
                       ? GS_LAPACK(w, GS_stedc, GS_FLOAT64, "I", GS_INT(n), s.diagonal, s.beside, u,
                                   GS_INT(n), GS_WORK, GS_IWORK)
                       : GS_LAPACK(w, GS_lasdq, GS_FLOAT64, "U", GS_INT(columns - n), GS_INT(n),
                                   GS_INT(columns), GS_INT(n), GS_INT(0), s.diagonal, s.beside, vt,
                                   GS_INT(columns), u, GS_INT(n), u, GS_INT(1), work);
    gs_check_convergence(w, info, s.is_symmetric ? "eigenvalues" : "singular values");
    gs_store(w, s.left, u);
    if (!s.is_symmetric)
        gs_store(w, gs_transposed(s.right), vt);
}

static section cut_section(section s, size_t first, size_t rows, size_t columns) {
    s.diagonal += first, s.beside += first;
    s.left = gs_block(s.left, first, first, rows, rows);
    s.right = gs_block(s.right, first, first, columns, columns);
    return s;
}

/* A symmetric band comes apart when a term of rank one is taken from it, and a bidiagonal one when
 * the joint's row is. Either way z mixes the rows of the vectors on each side of the cut. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is the log of the size */
static void solve_section(gs_workspace *w, section s) {
    size_t n = s.left.rows, cut = n / 2, joint = cut - 1, columns = s.right.rows;
    if (!gs_workspace_ok(w))
        return;
    if (n <= (s.is_symmetric ? LARGEST_PIECE : LARGEST_PIECE / 2)) {
        solve_piece(w, s);
        return;
    }
    double above = s.diagonal[joint], below = s.beside[joint];
    if (s.is_symmetric) {
        s.diagonal[joint] -= fabs(below), s.diagonal[cut] -= fabs(below);
        above = sqrt(fabs(below)), below = copysign(above, below);
    } else {
        s.diagonal[joint] = 0;
        gs_matrix corner = gs_block(s.left, joint, joint, 1, 1);
        gs_arrange(w, corner, corner, (gs_arrangement){.unit = true});
    }
    solve_section(w, cut_section(s, 0, s.is_symmetric ? cut : joint, cut));
    solve_section(w, cut_section(s, cut, n - cut, columns - cut));
    double *z = gs_fetch(w, gs_rows(s.right, joint, 2));
    for (size_t i = 0; gs_workspace_ok(w) && i < columns; i++)
        z[i] = above * z[2 * i] + below * z[2 * i + 1];
    gs_cl_merge(w, &(gs_halves){s.diagonal, z, s.is_symmetric, joint, s.left, s.right});
}

/* Eigenvalues rise, and singular values fall. */
static void give_in_order(gs_workspace *w, section s, double scale, gs_spectrum result) {
    size_t n = s.left.rows;
    const gs_ranked *ranked = gs_rank_values(w, s.diagonal, n);
    for (size_t i = 0; gs_workspace_ok(w) && i < n; i++) {
        gs_ranked own = ranked[s.is_symmetric ? i : n - 1 - i];
        s.diagonal[i] = own.value / scale, s.beside[i] = (double)own.place;
    }
    gs_store(w, result.values, s.diagonal);
    const gs_matrix order = gs_send(w, s.beside, GS_INT32, 1, n, 1);
    const gs_arrangement sorted = {.order = &order};
    gs_arrange(w, gs_transposed(result.left), gs_transposed(s.left), sorted);
    if (!s.is_symmetric)
        gs_arrange(w, gs_transposed(result.right), gs_transposed(s.right), sorted);
}

static void solve_by_merging(gs_workspace *w, gs_matrix band, bool is_symmetric,
                             gs_spectrum result) {
    gs_mark mark = gs_mark_of(w);
    size_t n = band.rows;
    double *entries = gs_fetch(w, band), largest = 0;
    double *scratch = gs_new_doubles(w, 3, PIECE_ENTRIES);
    if (!gs_workspace_ok(w))
        return;
    for (size_t i = 0; i < 2 * n; i++)
        largest = fmax(largest, fabs(entries[i]));
    double scale = gs_scale_for(w, largest);
    for (size_t i = 0; i < 2 * n; i++)
        entries[i] *= scale;
    gs_matrix left = gs_zeros(w, 1, n, n), right = is_symmetric ? left : gs_zeros(w, 1, n, n);
    section s = {entries, entries + n, is_symmetric, left, right, scratch};
    solve_section(w, s);
    /* A merge may raise a singular value by a rounding error, which a matrix of zeros has none of.
     */
    give_in_order(w, s, largest > 0 ? scale : INFINITY, result);
    gs_rewind(w, mark);
}

gs_spectrum gs_cl_solve_band(gs_workspace *w, gs_matrix band, bool is_symmetric,
                             bool wants_vectors) {
    size_t n = band.rows, count = band.count;
    bool merges_anyway = is_symmetric && n >= VALUES_BY_MERGING && w->device->kind == GS_KIND_GPU;
    if (n <= LARGEST_ON_HOST || !(wants_vectors || merges_anyway))
        return solve_on_host(w, band, is_symmetric, wants_vectors);
    gs_spectrum all = {gs_new(w, count, n, 1), gs_new(w, count, n, n),
                       gs_new(w, is_symmetric ? 0 : count, n, n)};
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++)
        solve_by_merging(w, gs_one_of(band, i), is_symmetric,
                         (gs_spectrum){gs_one_of(all.values, i), gs_one_of(all.left, i),
                                       gs_one_of(all.right, i)});
    return all;
}
