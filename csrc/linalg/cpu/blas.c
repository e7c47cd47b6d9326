/* Products and triangular solves by BLAS. An operand is used where it lies if its rows or its
 * columns are contiguous. */
#include "array/convert.h"
#include "linalg/checks.h"
#include "linalg/cpu/cpu.h"
#include "linalg/lapack.h"

/* A product is cut into calls of about a second, between which it can be interrupted. */
#define MAX_TERMS 0x1p36

static bool suits_blas(gs_matrix a) {
    return gs_is_empty(a) ||
           ((a.rows == 1 || a.row_step == 1) &&
            (a.columns == 1 || (a.column_step >= (ptrdiff_t)a.rows && a.column_step <= INT32_MAX)));
}

/* An operand as BLAS sees it: a matrix with contiguous columns, or the transpose of one. */
typedef struct {
    gs_matrix stored;
    bool is_transposed;
} operand;

static operand prepare(gs_workspace *w, gs_matrix a) {
    if (!suits_blas(a) && !suits_blas(gs_transposed(a))) {
        gs_matrix copy = gs_new_like(w, a, a.dtype, a.stack_step ? a.count : 1);
        gs_copy(w, copy, a);
        a = copy;
    }
    bool is_transposed = suits_blas(gs_transposed(a)) && (gs_lies_by_rows(a) || !suits_blas(a));
    return (operand){gs_turned(a, is_transposed), is_transposed};
}

static const char *letter(bool is_transposed) {
    return is_transposed ? "T" : "N";
}

static ptrdiff_t step_of(operand row_or_column) {
    gs_matrix stored = row_or_column.stored;
    return stored.rows == 1 ? stored.column_step : 1;
}

static void set_dot(gs_matrix c, operand a, operand b, size_t depth, size_t matrix) {
    double sum = gs_blas_dot(c.dtype == GS_FLOAT32, depth, gs_address(a.stored, matrix), step_of(a),
                             gs_address(b.stored, matrix), step_of(b));
    gs_convert(gs_packed_run(&sum, GS_FLOAT64), 1, c.dtype, gs_address(c, matrix));
}

/* The target's columns are contiguous. A part is asked only of a matrix times its transpose. */
static void call_blas(gs_workspace *w, const gs_product *p) {
    gs_matrix c = p->target;
    size_t depth = p->left.columns;
    operand a = prepare(w, p->left), b = p->part == GS_WHOLE ? prepare(w, p->right) : a;
    gs_lapack_real alpha = gs_real_of(c.dtype, p->alpha), beta = gs_real_of(c.dtype, p->beta);
    for (size_t i = 0; gs_workspace_ok(w) && i < c.count; i++)
        if (p->part != GS_WHOLE)
            GS_LAPACK(w, GS_syrk, c.dtype, p->part == GS_LOWER ? "L" : "U", letter(a.is_transposed),
                      GS_INT(c.rows), GS_INT(depth), &alpha, GS_MATRIX(a.stored, i), &beta,
                      GS_MATRIX(c, i));
        else if (c.rows * c.columns == 1 && depth > 1 && p->alpha == 1 && p->beta == 0)
            set_dot(c, a, b, depth, i);
        else if (c.columns == 1 && depth > 1)
            GS_LAPACK(w, GS_gemv, c.dtype, letter(a.is_transposed), GS_INT(a.stored.rows),
                      GS_INT(a.stored.columns), &alpha, GS_MATRIX(a.stored, i),
                      gs_address(b.stored, i), GS_INT(step_of(b)), &beta, gs_address(c, i),
                      GS_INT(1));
        else
            GS_LAPACK(w, GS_gemm, c.dtype, letter(a.is_transposed), letter(b.is_transposed),
                      GS_INT(c.rows), GS_INT(c.columns), GS_INT(depth), &alpha,
                      GS_MATRIX(a.stored, i), GS_MATRIX(b.stored, i), &beta, GS_MATRIX(c, i));
}

void gs_cpu_multiply(gs_workspace *w, const gs_product *product) {
    gs_matrix c = product->target;
    if (w->is_repeatable || !gs_is_float(c.dtype)) {
        (w->is_repeatable ? gs_cpu_multiply_in_order : gs_cpu_multiply_integers)(w, product);
        return;
    }
    gs_product whole = gs_lies_by_rows(c) ? gs_transposed_product(product) : *product;
    size_t depth = whole.left.columns;
    size_t slice = gs_max((size_t)(MAX_TERMS / (double)c.rows / (double)c.columns), 512);
    for (size_t first = 0; first == 0 || first < depth; first += slice) {
        gs_mark mark = gs_mark_of(w);
        gs_product piece = whole;
        piece.left = gs_columns(whole.left, first, gs_min(slice, depth - first));
        piece.right = gs_rows(whole.right, first, piece.left.columns);
        piece.beta = first == 0 ? whole.beta : 1;
        call_blas(w, &piece);
        gs_rewind(w, mark);
    }
}

static void apply_triangle(gs_workspace *w, gs_routine routine, gs_triangle t, gs_matrix sides) {
    operand a = prepare(w, t.entries), b = prepare(w, sides);
    const char *part = (t.part == GS_LOWER) != a.is_transposed ? "L" : "U";
    const char *diagonal = t.diagonal == GS_UNIT ? "U" : "N";
    gs_lapack_real one = gs_real_of(sides.dtype, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < sides.count; i++)
        if (routine == GS_trsm && sides.columns == 1)
            GS_LAPACK(w, GS_trsv, sides.dtype, part, letter(a.is_transposed), diagonal,
                      GS_INT(sides.rows), GS_MATRIX(a.stored, i), gs_address(sides, i), GS_INT(1));
        else
            GS_LAPACK(w, routine, sides.dtype, b.is_transposed ? "R" : "L", part,
                      letter(a.is_transposed != b.is_transposed), diagonal, GS_INT(b.stored.rows),
                      GS_INT(b.stored.columns), &one, GS_MATRIX(a.stored, i),
                      GS_MATRIX(b.stored, i));
}

void gs_cpu_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix sides) {
    apply_triangle(w, GS_trsm, triangle, sides);
}

/* In place, by products of the rectangles that lie wholly inside the triangle. x lies by rows. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is the log of the size */
static void multiply_by_halves(gs_workspace *w, gs_triangle t, gs_matrix x) {
    if (x.rows == 1 || !gs_workspace_ok(w)) {
        if (t.diagonal != GS_UNIT)
            gs_combine(w, x, x, GS_OP_multiply, t.entries);
        return;
    }
    const size_t starts[] = {0, x.rows / 2}, sizes[] = {x.rows / 2, x.rows - x.rows / 2};
    gs_triangle corners[] = {t, t};
    gs_matrix halves[2];
    for (int i = 0; i < 2; i++) {
        corners[i].entries = gs_block(t.entries, starts[i], starts[i], sizes[i], sizes[i]);
        halves[i] = gs_rows(x, starts[i], sizes[i]);
    }
    int from = t.part == GS_UPPER, to = !from;
    gs_matrix rectangle = gs_block(t.entries, starts[to], starts[from], sizes[to], sizes[from]);
    multiply_by_halves(w, corners[to], halves[to]);
    gs_run_product(w, &(gs_product){halves[to], rectangle, halves[from], 1, 1, GS_WHOLE});
    multiply_by_halves(w, corners[from], halves[from]);
}

/* BLAS pads the triangle's edge with zeros, and 0 times NaN or an infinity is NaN. Any such entry
 * of b shows in the row that has every term. */
void gs_cpu_multiply_triangle(gs_workspace *w, gs_matrix target, gs_triangle triangle,
                              gs_matrix b) {
    gs_copy(w, target, b);
    apply_triangle(w, GS_trmm, triangle, target);
    if (gs_is_finite(w, gs_rows(target, triangle.part == GS_LOWER ? b.rows - 1 : 0, 1)))
        return;
    gs_matrix by_rows = gs_transposed(gs_new(w, target.count, b.columns, b.rows));
    gs_copy(w, by_rows, b);
    multiply_by_halves(w, triangle, by_rows);
    gs_copy(w, target, by_rows);
}
