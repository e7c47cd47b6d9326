/* Householder's reductions to tridiagonal and bidiagonal form.
 *
 * Updates are put off for a block of steps, so the true matrix is A - L R. The three lie in one:
 *
 *     A L
 *     R .
 *
 * A product of a vector with the true matrix is then one pass over A and L, and a small correction.
 * The transpose has the same form, so a reflection from the right is one from the left of that. */
#include "linalg/opencl/opencl.h"

/* Columns of L. Each step adds two. */
enum { BORDER = 64 };

typedef struct {
    gs_matrix all;
    size_t rows, columns; /* of A */
    size_t terms;         /* the columns of L that are in use */
} bordered;

static bordered make_bordered(gs_workspace *w, gs_matrix a, gs_arrangement how) {
    size_t pitch = gs_round_up(a.rows + BORDER, 16);
    bordered b = {gs_new(w, a.count, pitch, a.columns + BORDER), a.rows, a.columns, 0};
    gs_arrange(w, gs_block(b.all, 0, 0, a.rows, a.columns), a, how);
    return b;
}

static bordered transposed(bordered b) {
    return (bordered){gs_transposed(b.all), b.columns, b.rows, b.terms};
}

/* Brings `columns` columns of A up to date, from an entry down. */
static void catch_up(gs_workspace *w, bordered b, size_t row, size_t column, size_t columns) {
    size_t rows = b.rows - row;
    if (b.terms > 0)
        gs_subtract_product(w, gs_block(b.all, row, column, rows, columns),
                            gs_block(b.all, row, b.columns, rows, b.terms),
                            gs_block(b.all, b.rows, column, b.terms, columns));
}

/* Replaces a column from an entry down by its reflector v. That becomes L's next column, and R's
 * next row is v' times the later columns of the true matrix. */
static void reflect(gs_workspace *w, bordered b, size_t row, size_t column, gs_matrix image) {
    size_t rows = b.rows - row, later = b.columns - column - 1, next = b.rows + b.terms;
    gs_matrix x = gs_block(b.all, row, column, rows, 1);
    gs_matrix v = gs_block(b.all, row, b.columns + b.terms, rows, 1);
    GS_CL_STEP(w, "make_reflector", x.count, x, image, x, v);
    gs_set_product(w, gs_block(b.all, next, column + 1, 1, later + b.terms), gs_transposed(v),
                   gs_block(b.all, row, column + 1, rows, later + b.terms));
    if (b.terms > 0)
        gs_subtract_product(w, gs_block(b.all, next, column + 1, 1, later),
                            gs_block(b.all, next, b.columns, 1, b.terms),
                            gs_block(b.all, b.rows, column + 1, b.terms, later));
}

static void finish_step(gs_workspace *w, bordered *b, size_t done) {
    if (b->terms < BORDER)
        return;
    catch_up(w, *b, done, done, b->columns - done);
    b->terms = 0;
}

static gs_matrix as_reflectors(gs_workspace *w, gs_matrix a) {
    gs_arrange(w, a, a, (gs_arrangement){.part = GS_LOWER});
    return a;
}

gs_reduced gs_cl_tridiagonalise(gs_workspace *w, gs_matrix a) {
    size_t n = a.rows;
    gs_matrix band = gs_zeros(w, a.count, n, 2);
    gs_mark mark = gs_mark_of(w);
    bordered b = make_bordered(w, a, (gs_arrangement){GS_LOWER, .mirrors = true});
    for (size_t j = 0; gs_workspace_ok(w) && j < n; j++) {
        catch_up(w, b, j, j, 1);
        if (j + 1 == n)
            break;
        reflect(w, b, j + 1, j, gs_from(band, j, 1));
        gs_matrix left = gs_block(b.all, j + 1, n + b.terms, n - j - 1, 2);
        gs_matrix right = gs_transposed(gs_block(b.all, n + b.terms, j + 1, 2, n - j - 1));
        GS_CL_STEP(w, "rank2_vectors", a.count, left, right);
        b.terms += 2;
        finish_step(w, &b, j + 1);
    }
    gs_copy(w, gs_columns(band, 0, 1), gs_diagonal_of(gs_block(b.all, 0, 0, n, n)));
    gs_matrix reflectors = gs_block(a, 0, 0, n - 1, n - 1);
    gs_arrange(w, reflectors, gs_block(b.all, 1, 0, n - 1, n - 1),
               (gs_arrangement){.part = GS_LOWER});
    gs_rewind(w, mark);
    return (gs_reduced){band, reflectors, reflectors};
}

gs_reduced gs_cl_bidiagonalise(gs_workspace *w, gs_matrix a) {
    size_t n = a.columns;
    gs_matrix band = gs_zeros(w, a.count, n, 2);
    bordered b = make_bordered(w, a, (gs_arrangement){.part = GS_WHOLE});
    for (size_t j = 0; gs_workspace_ok(w) && j < n; j++) {
        catch_up(w, b, j, j, 1);
        reflect(w, b, j, j, gs_from(band, j, 0));
        if (j + 1 == n)
            break;
        b.terms++;
        catch_up(w, transposed(b), j + 1, j, 1);
        reflect(w, transposed(b), j + 1, j, gs_from(band, j, 1));
        b.terms++;
        finish_step(w, &b, j + 1);
    }
    gs_matrix right = gs_part_of(w, gs_transposed(gs_block(b.all, 0, 1, n - 1, n - 1)), GS_LOWER);
    return (gs_reduced){band, as_reflectors(w, gs_block(b.all, 0, 0, a.rows, n)), right};
}
