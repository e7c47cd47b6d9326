/* Householder reductions to tridiagonal and bidiagonal form.
 *
 * Updates are deferred for a block of steps, so the current matrix is A - L R. All three are stored
 * in one bordered matrix:
 *
 *     A L
 *     R .
 *
 * The product of a vector with the current matrix then takes one pass over A and L, plus a small
 * correction. The transpose has the same structure, so a reflection from the right is done as a
 * reflection of the transpose from the left.
 */
#include "linalg/opencl/opencl.h"

/* The number of columns of L. Each step adds two. */
enum { BORDER = 64 };

typedef struct {
    gs_matrix all;
    size_t rows, columns; /* of A */
    size_t pending;       /* the number of columns of L in use */
} bordered;

static bordered make_bordered(gs_workspace *w, gs_matrix a, gs_arrangement how) {
    size_t pitch = gs_round_up(a.rows + BORDER, 16);
    bordered b = {gs_new(w, a.count, pitch, a.columns + BORDER), a.rows, a.columns, 0};
    gs_arrange(w, gs_submatrix(b.all, 0, 0, a.rows, a.columns), a, how);
    return b;
}

static bordered transposed(bordered b) {
    return (bordered){gs_transposed(b.all), b.columns, b.rows, b.pending};
}

/* Applies the deferred updates to `columns` columns of A, from entry (row, column) down. */
static void apply_updates(gs_workspace *w, bordered b, size_t row, size_t column, size_t columns) {
    size_t rows = b.rows - row;
    if (b.pending > 0)
        gs_subtract_product(w, gs_submatrix(b.all, row, column, rows, columns),
                            gs_submatrix(b.all, row, b.columns, rows, b.pending),
                            gs_submatrix(b.all, b.rows, column, b.pending, columns));
}

/* Replaces a column, from entry (row, column) down, by its Householder vector v. v also becomes the
 * next column of L. The next row of R is v' times the later columns of the current matrix. `image`
 * receives the first entry of the reflected column. */
static void reflect(gs_workspace *w, bordered b, size_t row, size_t column, gs_matrix image) {
    size_t rows = b.rows - row, later = b.columns - column - 1, next = b.rows + b.pending;
    gs_matrix x = gs_submatrix(b.all, row, column, rows, 1);
    gs_matrix v = gs_submatrix(b.all, row, b.columns + b.pending, rows, 1);
    GS_CL_STEP(w, "make_reflector", x.count, x, image, x, v);
    gs_set_product(w, gs_submatrix(b.all, next, column + 1, 1, later + b.pending), gs_transposed(v),
                   gs_submatrix(b.all, row, column + 1, rows, later + b.pending));
    if (b.pending > 0)
        gs_subtract_product(w, gs_submatrix(b.all, next, column + 1, 1, later),
                            gs_submatrix(b.all, next, b.columns, 1, b.pending),
                            gs_submatrix(b.all, b.rows, column + 1, b.pending, later));
}

/* Once L is full, applies the deferred updates to all that remains of A. */
static void finish_step(gs_workspace *w, bordered *b, size_t done) {
    if (b->pending < BORDER)
        return;
    apply_updates(w, *b, done, done, b->columns - done);
    b->pending = 0;
}

static gs_matrix as_reflectors(gs_workspace *w, gs_matrix a) {
    gs_arrange(w, a, a, (gs_arrangement){.uplo = GS_LOWER});
    return a;
}

gs_band_reduction gs_cl_tridiagonalise(gs_workspace *w, gs_matrix a) {
    size_t n = a.rows;
    gs_matrix band = gs_zeros(w, a.count, n, 2);
    gs_mark mark = gs_mark_of(w);
    bordered b = make_bordered(w, a, (gs_arrangement){GS_LOWER, .mirrors = true});
    for (size_t j = 0; gs_workspace_ok(w) && j < n; j++) {
        apply_updates(w, b, j, j, 1);
        if (j + 1 == n)
            break;
        reflect(w, b, j + 1, j, gs_trailing(band, j, 1));
        gs_matrix left = gs_submatrix(b.all, j + 1, n + b.pending, n - j - 1, 2);
        gs_matrix right = gs_transposed(gs_submatrix(b.all, n + b.pending, j + 1, 2, n - j - 1));
        GS_CL_STEP(w, "rank2_vectors", a.count, left, right);
        b.pending += 2;
        finish_step(w, &b, j + 1);
    }
    gs_copy(w, gs_columns(band, 0, 1), gs_diagonal_of(gs_submatrix(b.all, 0, 0, n, n)));
    gs_matrix reflectors = gs_submatrix(a, 0, 0, n - 1, n - 1);
    gs_arrange(w, reflectors, gs_submatrix(b.all, 1, 0, n - 1, n - 1),
               (gs_arrangement){.uplo = GS_LOWER});
    gs_rewind(w, mark);
    return (gs_band_reduction){band, reflectors, reflectors};
}

gs_band_reduction gs_cl_bidiagonalise(gs_workspace *w, gs_matrix a) {
    size_t n = a.columns;
    gs_matrix band = gs_zeros(w, a.count, n, 2);
    bordered b = make_bordered(w, a, (gs_arrangement){.uplo = GS_FULL});
    for (size_t j = 0; gs_workspace_ok(w) && j < n; j++) {
        apply_updates(w, b, j, j, 1);
        reflect(w, b, j, j, gs_trailing(band, j, 0));
        if (j + 1 == n)
            break;
        b.pending++;
        apply_updates(w, transposed(b), j + 1, j, 1);
        reflect(w, transposed(b), j + 1, j, gs_trailing(band, j, 1));
        b.pending++;
        finish_step(w, &b, j + 1);
    }
    gs_matrix right =
        gs_new_copy(w, gs_transposed(gs_submatrix(b.all, 0, 1, n - 1, n - 1)), GS_LOWER);
    return (gs_band_reduction){band, as_reflectors(w, gs_submatrix(b.all, 0, 0, a.rows, n)), right};
}
