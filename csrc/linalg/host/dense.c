/* Blocked products, Cholesky factorisation and inversion on the host. */
#include "linalg/host/dense.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "base/size.h"
#include "linalg/host/products.h"

/* The block size: small enough that two panels of rows stay in the L2 cache. */
enum { BLOCK = 48 };

double gs_dot(const double *a, const double *b, size_t n) {
    double sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

double gs_norm(const double *a, size_t n) {
    double max_abs = 0, sum = 0;
    for (size_t i = 0; i < n; i++)
        max_abs = fabs(a[i]) > max_abs ? fabs(a[i]) : max_abs;
    for (size_t i = 0; max_abs > 0 && i < n; i++)
        sum += (a[i] / max_abs) * (a[i] / max_abs);
    return max_abs * sqrt(sum);
}

void gs_transpose(double *a, size_t n) {
    for (size_t top = 0; top < n; top += BLOCK)
        for (size_t j = 0; j < gs_min(top + BLOCK, n); j++)
            for (size_t i = gs_max(top, j + 1); i < gs_min(top + BLOCK, n); i++) {
                double lower = a[i * n + j];
                a[i * n + j] = a[j * n + i];
                a[j * n + i] = lower;
            }
}

/* Up to BLOCK rows from `first`, each starting at column `column`. */
static gs_host_rows panel(const double *matrix, size_t rows, size_t n, size_t first,
                          size_t column) {
    return (gs_host_rows){matrix + first * n + column, gs_min(BLOCK, rows - first), n};
}

typedef struct {
    double *c;
    const double *a, *b;
    size_t rows, n;
} multiply_job;

static void multiply_block(void *context, size_t task, size_t worker) {
    (void)worker;
    const multiply_job *m = context;
    size_t n = m->n, across = gs_divide_up(n, BLOCK);
    size_t top = task / across * BLOCK, left = task % across * BLOCK;
    gs_add_product(&(gs_host_product){panel(m->a, m->rows, n, top, 0), panel(m->b, n, n, left, 0),
                                      n, 1, m->c + top * n + left, n, false, NULL, 0},
                   false);
}

gs_status gs_multiply_transposed(double *c, const double *a, size_t rows, const double *b, size_t n,
                                 gs_call *call) {
    memset(c, 0, rows * n * sizeof *c);
    return gs_parallel(gs_divide_up(rows, BLOCK) * gs_divide_up(n, BLOCK), multiply_block,
                       &(multiply_job){c, a, b, rows, n}, call);
}

/* Forward substitution through columns `first` to `end` - 1 of one row. The contributions of
 * earlier columns must already have been subtracted. */
static void substitute(double *row, const double *l, size_t n, size_t first, size_t end) {
    for (size_t j = first; j < end; j++) {
        double rest = row[j] - gs_dot(row + first, l + j * n + first, j - first);
        row[j] = gs_is_dropped(l, n, j) ? 0 : rest / l[j * n + j];
    }
}

/* One update of blocked forward substitution with L: subtracts the contributions of columns `start`
 * to `left` - 1 from the block of `matrix` at (top, left). */
static void update_block(double *matrix, const double *l, size_t n, size_t top, size_t start,
                         size_t left) {
    gs_add_product(&(gs_host_product){panel(matrix, n, n, top, start), panel(l, n, n, left, start),
                                      left - start, -1, matrix + top * n + left, n, false, NULL, 0},
                   false);
}

static void solve_block(double *matrix, const double *l, size_t n, size_t top, size_t start,
                        size_t left) {
    update_block(matrix, l, n, top, start, left);
    for (size_t i = top; i < gs_min(top + BLOCK, n); i++)
        substitute(matrix + i * n, l, n, left, gs_min(left + BLOCK, n));
}

typedef struct {
    double *matrix;
    const double *l;
    size_t n, left;
} solve_job;

static void factor_diagonal_block(double *a, size_t n, size_t left, double tolerance) {
    size_t end = gs_min(left + BLOCK, n);
    double min_pivot[BLOCK];
    for (size_t i = left; i < end; i++)
        min_pivot[i - left] = tolerance * fabs(a[i * n + i]);
    update_block(a, a, n, left, 0, left);
    for (size_t i = left; i < end; i++) {
        double *row = a + i * n;
        substitute(row, a, n, left, i);
        double pivot = row[i] - gs_dot(row + left, row + left, i - left);
        row[i] = pivot > min_pivot[i - left] ? sqrt(pivot) : 0;
        memset(row + i + 1, 0, (n - i - 1) * sizeof *row);
    }
}

static void factor_block_below(void *context, size_t task, size_t worker) {
    (void)worker;
    const solve_job *s = context;
    solve_block(s->matrix, s->l, s->n, s->left + (task + 1) * BLOCK, 0, s->left);
}

gs_status gs_cholesky(double *a, size_t n, double tolerance, gs_call *call) {
    for (size_t left = 0; left < n; left += BLOCK) {
        factor_diagonal_block(a, n, left, tolerance);
        GS_TRY(gs_parallel(gs_divide_up(n - left, BLOCK) - 1, factor_block_below,
                           &(solve_job){a, a, n, left}, call));
    }
    return GS_OK;
}

void gs_cholesky_solve(const double *l, size_t n, double *b) {
    substitute(b, l, n, 0, n);
    for (size_t i = n; i-- > 0;) {
        b[i] = gs_is_dropped(l, n, i) ? 0 : b[i] / l[i * n + i];
        for (size_t j = 0; j < i; j++)
            b[j] -= l[i * n + j] * b[i];
    }
}

static void invert_block(void *context, size_t task, size_t worker) {
    (void)worker;
    const solve_job *s = context;
    solve_block(s->matrix, s->l, s->n, task * BLOCK, task * BLOCK, s->left);
}

/* Row i of U solves L u = e_i, and is zero before its diagonal. */
gs_status gs_inverse_root(double *u, const double *l, size_t n, gs_call *call) {
    memset(u, 0, n * n * sizeof *u);
    for (size_t i = 0; i < n; i++)
        u[i * n + i] = 1;
    for (size_t left = 0; left < n; left += BLOCK)
        GS_TRY(gs_parallel(left / BLOCK + 1, invert_block, &(solve_job){u, l, n, left}, call));
    return GS_OK;
}

/* Let A = X'X. Column j of U combines the columns of X into the normalised residual of column j on
 * the earlier ones. The sum over i of U[i][j]^2 A[i][i] measures the cancellation in that
 * combination, and the estimate is the largest such sum. */
double gs_error_amplification(const double *l, const double *u, size_t n) {
    double amplification = 1;
    for (size_t left = 0; left < n; left += BLOCK) {
        double sums[BLOCK] = {0};
        size_t end = gs_min(left + BLOCK, n);
        for (size_t i = 0; i < end; i++) {
            double diagonal = gs_dot(l + i * n, l + i * n, i + 1);
            for (size_t j = gs_max(i, left); j < end; j++)
                sums[j - left] += u[i * n + j] * u[i * n + j] * diagonal;
        }
        for (size_t j = left; j < end; j++) {
            if (gs_is_dropped(l, n, j) || isnan(sums[j - left]))
                return INFINITY;
            amplification = fmax(amplification, sums[j - left]);
        }
    }
    return amplification;
}

gs_status gs_invert(double *a, size_t n, double *scratch, gs_call *call) {
    GS_TRY(gs_cholesky(a, n, 0, call));
    GS_TRY(gs_inverse_root(scratch, a, n, call));
    return gs_multiply_transposed(a, scratch, n, scratch, n, call);
}
