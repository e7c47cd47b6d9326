/* Products and triangular solves by BLAS. A row-major or column-major operand is used in place, and
 * any other is copied. */
#include "array/convert.h"
#include "linalg/checks.h"
#include "linalg/cpu/cpu.h"
#include "linalg/lapack.h"

/* The most multiply-adds in one BLAS call, which then takes about a second. A larger product is
 * split along its inner dimension, so that Ctrl-C can stop it between calls. */
#define MAX_TERMS 0x1p36

static bool is_blas_layout(gs_matrix a) {
    return gs_is_empty(a) || ((a.rows == 1 || a.row_stride == 1) &&
                              (a.columns == 1 || (a.column_stride >= (ptrdiff_t)a.rows &&
                                                  a.column_stride <= INT32_MAX)));
}

/* An operand as BLAS sees it: a column-major matrix, or the transpose of one. */
typedef struct {
    gs_matrix stored;
    bool is_transposed;
} operand;

static operand prepare(gs_workspace *w, gs_matrix a) {
    if (!is_blas_layout(a) && !is_blas_layout(gs_transposed(a))) {
        gs_matrix copy = gs_new_like(w, a, a.dtype, a.stack_stride ? a.count : 1);
        gs_copy(w, copy, a);
        a = copy;
    }
    bool is_transposed =
        is_blas_layout(gs_transposed(a)) && (gs_is_row_major(a) || !is_blas_layout(a));
    return (operand){gs_transposed_if(a, is_transposed), is_transposed};
}

static const char *trans_flag(bool is_transposed) {
    return is_transposed ? "T" : "N";
}

static ptrdiff_t increment_of(operand row_or_column) {
    gs_matrix stored = row_or_column.stored;
    return stored.rows == 1 ? stored.column_stride : 1;
}

static void set_dot(gs_matrix c, operand a, operand b, size_t depth, size_t matrix) {
    double sum = gs_blas_dot(c.dtype == GS_FLOAT32, depth, gs_address(a.stored, matrix),
                             increment_of(a), gs_address(b.stored, matrix), increment_of(b));
    gs_convert(gs_packed_run(&sum, GS_FLOAT64), 1, c.dtype, gs_address(c, matrix));
}

/* The target must be column-major. Only a matrix times its own transpose may ask for one
 * triangle. */
static void call_blas(gs_workspace *w, const gs_product *p) {
    gs_matrix c = p->target;
    size_t depth = p->left.columns;
    operand a = prepare(w, p->left), b = p->uplo == GS_FULL ? prepare(w, p->right) : a;
    gs_lapack_real alpha = gs_real_of(c.dtype, p->alpha), beta = gs_real_of(c.dtype, p->beta);
    for (size_t i = 0; gs_workspace_ok(w) && i < c.count; i++)
        if (p->uplo != GS_FULL)
            GS_LAPACK(w, GS_syrk, c.dtype, p->uplo == GS_LOWER ? "L" : "U",
                      trans_flag(a.is_transposed), GS_INT(c.rows), GS_INT(depth), &alpha,
                      GS_MATRIX(a.stored, i), &beta, GS_MATRIX(c, i));
        else if (c.rows * c.columns == 1 && depth > 1 && p->alpha == 1 && p->beta == 0)
            set_dot(c, a, b, depth, i);
        else if (c.columns == 1 && depth > 1)
            GS_LAPACK(w, GS_gemv, c.dtype, trans_flag(a.is_transposed), GS_INT(a.stored.rows),
                      GS_INT(a.stored.columns), &alpha, GS_MATRIX(a.stored, i),
                      gs_address(b.stored, i), GS_INT(increment_of(b)), &beta, gs_address(c, i),
                      GS_INT(1));
        else
            GS_LAPACK(w, GS_gemm, c.dtype, trans_flag(a.is_transposed), trans_flag(b.is_transposed),
                      GS_INT(c.rows), GS_INT(c.columns), GS_INT(depth), &alpha,
                      GS_MATRIX(a.stored, i), GS_MATRIX(b.stored, i), &beta, GS_MATRIX(c, i));
}

void gs_cpu_multiply(gs_workspace *w, const gs_product *product) {
    gs_matrix c = product->target;
    if (w->is_repeatable || !gs_is_float(c.dtype)) {
        (w->is_repeatable ? gs_cpu_multiply_repeatable : gs_cpu_multiply_integers)(w, product);
        return;
    }
    gs_product column_major = gs_is_row_major(c) ? gs_transposed_product(product) : *product;
    size_t depth = column_major.left.columns;
    size_t slice = gs_max((size_t)(MAX_TERMS / (double)c.rows / (double)c.columns), 512);
    for (size_t first = 0; first == 0 || first < depth; first += slice) {
        gs_mark mark = gs_mark_of(w);
        gs_product piece = column_major;
        piece.left = gs_columns(column_major.left, first, gs_min(slice, depth - first));
        piece.right = gs_rows(column_major.right, first, piece.left.columns);
        piece.beta = first == 0 ? column_major.beta : 1;
        call_blas(w, &piece);
        gs_rewind(w, mark);
    }
}

static void apply_triangle(gs_workspace *w, gs_routine routine, gs_triangle t, gs_matrix rhs) {
    operand a = prepare(w, t.entries), b = prepare(w, rhs);
    const char *uplo = (t.uplo == GS_LOWER) != a.is_transposed ? "L" : "U";
    const char *diagonal = t.diagonal == GS_UNIT ? "U" : "N";
    gs_lapack_real one = gs_real_of(rhs.dtype, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < rhs.count; i++)
        if (routine == GS_trsm && rhs.columns == 1)
            GS_LAPACK(w, GS_trsv, rhs.dtype, uplo, trans_flag(a.is_transposed), diagonal,
                      GS_INT(rhs.rows), GS_MATRIX(a.stored, i), gs_address(rhs, i), GS_INT(1));
        else
            GS_LAPACK(w, routine, rhs.dtype, b.is_transposed ? "R" : "L", uplo,
                      trans_flag(a.is_transposed != b.is_transposed), diagonal,
                      GS_INT(b.stored.rows), GS_INT(b.stored.columns), &one, GS_MATRIX(a.stored, i),
                      GS_MATRIX(b.stored, i));
}

void gs_cpu_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix rhs) {
    apply_triangle(w, GS_trsm, triangle, rhs);
}

/* Multiplies the row-major x by a triangle in place. It recurses, and multiplies only by rectangles
 * that lie entirely inside the triangle. */
/* NOLINTNEXTLINE(misc-no-recursion): the recursion is only logarithmically deep */
static void multiply_recursively(gs_workspace *w, gs_triangle t, gs_matrix x) {
    if (x.rows == 1 || !gs_workspace_ok(w)) {
        if (t.diagonal != GS_UNIT)
            gs_elementwise(w, x, x, GS_OP_multiply, t.entries);
        return;
    }
    const size_t starts[] = {0, x.rows / 2}, sizes[] = {x.rows / 2, x.rows - x.rows / 2};
    gs_triangle corners[] = {t, t};
    gs_matrix halves[2];
    for (int i = 0; i < 2; i++) {
        corners[i].entries = gs_submatrix(t.entries, starts[i], starts[i], sizes[i], sizes[i]);
        halves[i] = gs_rows(x, starts[i], sizes[i]);
    }
    int from = t.uplo == GS_UPPER, to = !from;
    gs_matrix rectangle = gs_submatrix(t.entries, starts[to], starts[from], sizes[to], sizes[from]);
    multiply_recursively(w, corners[to], halves[to]);
    gs_run_product(w, &(gs_product){halves[to], rectangle, halves[from], 1, 1, GS_FULL});
    multiply_recursively(w, corners[from], halves[from]);
}

/* BLAS pads the edge of the triangle with zeros, and 0 times NaN or an infinity is NaN. One row of
 * the result, the last for a lower triangle and the first for an upper, involves every entry of b.
 * If that row is not finite, the product is redone without padding. */
void gs_cpu_multiply_triangle(gs_workspace *w, gs_matrix target, gs_triangle triangle,
                              gs_matrix b) {
    gs_copy(w, target, b);
    apply_triangle(w, GS_trmm, triangle, target);
    if (gs_is_finite(w, gs_rows(target, triangle.uplo == GS_LOWER ? b.rows - 1 : 0, 1)))
        return;
    gs_matrix row_major_copy = gs_transposed(gs_new(w, target.count, b.columns, b.rows));
    gs_copy(w, row_major_copy, b);
    multiply_recursively(w, triangle, row_major_copy);
    gs_copy(w, target, row_major_copy);
}
