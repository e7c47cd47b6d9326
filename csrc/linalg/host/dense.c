/* Blocked products, Cholesky factorisation and inversion on the host. */
#include "linalg/host/dense.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"

enum {
    BLOCK = 48,       /* two panels of this many rows stay in the L2 cache */
    STRIP = 16,       /* sums for this many rows stay in registers */
    BLAS_BLOCK = 384, /* wide enough for BLAS to reach its full speed */
};

double gs_dot(const double *a, const double *b, size_t n) {
    double sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

double gs_fast_dot(const double *a, const double *b, size_t n) {
    double sums[STRIP] = {0};
    size_t whole = n / STRIP * STRIP;
    for (size_t at = 0; at < whole; at += STRIP) {
        GS_ROLLED
        for (size_t i = 0; i < STRIP; i++)
            sums[i] += a[at + i] * b[at + i];
    }
    double sum = gs_dot(a + whole, b + whole, n - whole);
    for (size_t i = 0; i < STRIP; i++)
        sum += sums[i];
    return sum;
}

void gs_add_multiple(double *y, double multiple, const double *x, size_t n) {
    for (size_t i = 0; i < n; i++)
        y[i] += multiple * x[i];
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

void gs_mirror_lower(double *a, size_t n) {
    for (size_t top = 0; top < n; top += BLOCK)
        for (size_t j = 0; j < gs_min(top + BLOCK, n); j++)
            for (size_t i = gs_max(top, j + 1); i < gs_min(top + BLOCK, n); i++)
                a[j * n + i] = a[i * n + j];
}

/* Up to BLOCK of the rows from `first`, each starting at column `column`. */
static gs_host_rows panel(gs_host_rows rows, size_t first, size_t column) {
    return (gs_host_rows){(const double *)rows.data + first * rows.step + column,
                          gs_min(BLOCK, rows.count - first), rows.step};
}

static void multiply_block(void *context, size_t task, size_t worker) {
    (void)worker;
    const gs_host_product *p = context;
    size_t across = gs_divide_up(p->b.count, BLOCK);
    size_t top = task / across * BLOCK, left = task % across * BLOCK;
    if (p->lower_only && left > top)
        return;
    gs_add_product(&(gs_host_product){panel(p->a, top, 0), panel(p->b, left, 0), p->length,
                                      p->scale, p->c + top * p->c_step + left, p->c_step,
                                      p->lower_only && left == top, NULL, 0},
                   false);
}

gs_status gs_add_large_product(gs_host_product product, gs_call *call) {
    if (gs_suits_blas(product.a.count, product.b.count, product.length))
        return gs_blas_add_product(&product, call);
    return gs_parallel(gs_divide_up(product.a.count, BLOCK) * gs_divide_up(product.b.count, BLOCK),
                       multiply_block, &product, call);
}

gs_status gs_multiply_transposed(double *c, const double *a, size_t rows, const double *b, size_t n,
                                 gs_call *call) {
    bool is_symmetric = a == b && rows == n && n >= GS_BLAS_ORDER;
    memset(c, 0, rows * n * sizeof *c);
    GS_TRY(gs_add_large_product(
        (gs_host_product){{a, rows, n}, {b, n, n}, n, 1, c, n, is_symmetric, NULL, 0}, call));
    if (is_symmetric)
        gs_mirror_lower(c, n);
    return GS_OK;
}

/* Forward substitution through columns `first` to `end` - 1 of one row. The contributions of
 * earlier columns must already have been subtracted. */
static void substitute(double *row, const double *l, size_t step, size_t first, size_t end) {
    for (size_t j = first; j < end; j++) {
        double rest = row[j] - gs_dot(row + first, l + j * step + first, j - first);
        row[j] = gs_is_dropped(l, step, j) ? 0 : rest / l[j * step + j];
    }
}

/* As `substitute`, for up to STRIP rows and BLOCK columns. It vectorises across the rows. */
static void substitute_strip(gs_host_block rows, gs_host_block l, size_t first) {
    double x[BLOCK][STRIP] = {{0}};
    size_t width = gs_min(BLOCK, l.count - first);
    for (size_t i = 0; i < rows.count; i++)
        for (size_t j = 0; j < width; j++)
            x[j][i] = rows.data[i * rows.step + first + j];
    for (size_t j = 0; j < width; j++) {
        const double *factors = l.data + (first + j) * l.step + first;
        double sums[STRIP] = {0};
        for (size_t k = 0; k < j; k++) {
            GS_ROLLED
            for (size_t i = 0; i < STRIP; i++)
                sums[i] += x[k][i] * factors[k];
        }
        for (size_t i = 0; i < STRIP; i++)
            x[j][i] = factors[j] == 0 ? 0 : (x[j][i] - sums[i]) / factors[j];
    }
    for (size_t i = 0; i < rows.count; i++)
        for (size_t j = 0; j < width; j++)
            rows.data[i * rows.step + first + j] = x[j][i];
}

static gs_host_rows readable(gs_host_block block) {
    return (gs_host_rows){block.data, block.count, block.step};
}

/* Up to `count` of the rows from `first`, each starting at column `column`. */
static gs_host_block part(gs_host_block rows, size_t first, size_t count, size_t column) {
    return (gs_host_block){rows.data + first * rows.step + column,
                           gs_min(count, rows.count - first), rows.step};
}

/* One update of blocked forward substitution with L: subtracts the contributions of columns `start`
 * to `left` - 1 of the rows from their next `width` columns. */
static gs_host_product update(gs_host_block rows, gs_host_block l, size_t start, size_t left,
                              size_t width) {
    return (gs_host_product){.a = readable(part(rows, 0, rows.count, start)),
                             .b = readable(part(l, left, width, start)),
                             .length = left - start,
                             .scale = -1,
                             .c = rows.data + left,
                             .c_step = rows.step};
}

static void solve_block(gs_host_block rows, gs_host_block l, size_t start, size_t left) {
    gs_host_product product = update(rows, l, start, left, BLOCK);
    gs_add_product(&product, false);
    for (size_t i = 0; i < rows.count; i += STRIP)
        substitute_strip(part(rows, i, STRIP, 0), l, left);
}

typedef struct {
    gs_host_block rows, l;
    size_t left;
} solve_job;

/* The first column in which some row is not 0, rounded down to a multiple of `width`. The solutions
 * are 0 before it too. */
static size_t leading_zeros(gs_host_block rows, size_t n, size_t width) {
    for (size_t i = 0; i < rows.count; i++)
        for (size_t j = 0; j < n; j++)
            n = rows.data[i * rows.step + j] == 0 ? n : j;
    return n / width * width;
}

static void solve_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const solve_job *s = context;
    gs_host_block rows = part(s->rows, task * BLOCK, BLOCK, 0);
    for (size_t start = leading_zeros(rows, s->l.count, BLOCK), left = start; left < s->l.count;
         left += BLOCK)
        solve_block(rows, s->l, start, left);
}

static gs_status solve_with_blas(gs_host_block rows, gs_host_block l, gs_call *call) {
    for (size_t start = leading_zeros(rows, l.count, BLAS_BLOCK), left = start; left < l.count;
         left += BLAS_BLOCK) {
        gs_host_product product = update(rows, l, start, left, BLAS_BLOCK);
        GS_TRY(gs_blas_add_product(&product, call));
        GS_TRY(gs_blas_solve_rows(part(rows, 0, rows.count, left), part(l, left, BLAS_BLOCK, left),
                                  call));
    }
    return GS_OK;
}

gs_status gs_solve_block_rows(gs_host_block rows, gs_host_block l, gs_call *call) {
    return gs_parallel(gs_divide_up(rows.count, BLOCK), solve_task, &(solve_job){rows, l, 0}, call);
}

gs_status gs_solve_rows(double *rows, size_t count, const double *l, size_t n, gs_call *call) {
    gs_host_block all = {rows, count, n}, triangle = {(double *)l, n, n};
    if (!gs_suits_blas(count, n, n))
        return gs_solve_block_rows(all, triangle, call);
    for (size_t top = 0; top < count; top += 2 * (size_t)BLAS_BLOCK)
        GS_TRY(solve_with_blas(part(all, top, 2 * (size_t)BLAS_BLOCK, 0), triangle, call));
    return GS_OK;
}

static void factor_block_below(void *context, size_t task, size_t worker) {
    (void)worker;
    const solve_job *s = context;
    solve_block(part(s->rows, s->left + (task + 1) * BLOCK, BLOCK, 0), s->l, 0, s->left);
}

gs_status gs_factor_block(gs_host_block a, const double *min_pivots, gs_call *call) {
    for (size_t left = 0; left < a.count; left += BLOCK) {
        gs_host_product product = update(part(a, left, BLOCK, 0), a, 0, left, BLOCK);
        gs_add_product(&product, false);
        for (size_t i = left; i < gs_min(left + BLOCK, a.count); i++) {
            double *row = a.data + i * a.step;
            substitute(row, a.data, a.step, left, i);
            double pivot = row[i] - gs_dot(row + left, row + left, i - left);
            row[i] = pivot > min_pivots[i] ? sqrt(pivot) : 0;
        }
        GS_TRY(gs_parallel(gs_divide_up(a.count - left, BLOCK) - 1, factor_block_below,
                           &(solve_job){a, a, left}, call));
    }
    return GS_OK;
}

/* LAPACK's potrf stops at a small pivot, so BLAS does only the work outside the diagonal blocks. */
static gs_status factor_with_blas(gs_host_block a, const double *min_pivots, gs_call *call) {
    for (size_t left = 0; left < a.count; left += BLAS_BLOCK) {
        gs_host_block corner = part(a, left, BLAS_BLOCK, left);
        gs_host_product product = update(part(a, left, a.count, 0), a, 0, left, BLAS_BLOCK);
        GS_TRY(gs_blas_add_product(&product, call));
        GS_TRY(gs_factor_block(corner, min_pivots + left, call));
        if (left + corner.count < a.count)
            GS_TRY(gs_blas_solve_rows(part(a, left + corner.count, a.count, left), corner, call));
    }
    return GS_OK;
}

gs_status gs_cholesky_above(double *a, size_t n, const double *min_pivots, gs_call *call) {
    GS_TRY((gs_suits_blas(n, n, n) ? factor_with_blas : gs_factor_block)((gs_host_block){a, n, n},
                                                                         min_pivots, call));
    for (size_t i = 0; i < n; i++)
        memset(a + i * n + i + 1, 0, (n - i - 1) * sizeof *a);
    return GS_OK;
}

gs_status gs_cholesky(double *a, size_t n, double tolerance, gs_call *call) {
    gs_arena arena = {0};
    double *min_pivots = gs_arena_alloc_raw(&arena, n, sizeof *min_pivots);
    GS_TRY(gs_arena_check(&arena, call));
    for (size_t i = 0; i < n; i++)
        min_pivots[i] = tolerance * fabs(a[i * n + i]);
    gs_status status = gs_cholesky_above(a, n, min_pivots, call);
    gs_arena_free(&arena);
    return status;
}

void gs_cholesky_solve(const double *l, size_t n, double *b) {
    substitute(b, l, n, 0, n);
    for (size_t i = n; i-- > 0;) {
        b[i] = gs_is_dropped(l, n, i) ? 0 : b[i] / l[i * n + i];
        for (size_t j = 0; j < i; j++)
            b[j] -= l[i * n + j] * b[i];
    }
}

/* Row i of U solves L u = e_i. */
gs_status gs_inverse_root(double *u, const double *l, size_t n, gs_call *call) {
    memset(u, 0, n * n * sizeof *u);
    for (size_t i = 0; i < n; i++)
        u[i * n + i] = 1;
    return gs_solve_rows(u, n, l, n, call);
}

gs_status gs_invert(double *a, size_t n, double *scratch, gs_call *call) {
    GS_TRY(gs_cholesky(a, n, 0, call));
    GS_TRY(gs_inverse_root(scratch, a, n, call));
    return gs_multiply_transposed(a, scratch, n, scratch, n, call);
}
