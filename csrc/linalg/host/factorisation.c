/* Let D be the diagonal block of H, B the dense rows' entries in the block's columns, and C their
 * other entries. With E = B D^(-1/2), and S S' = C - E E',
 *
 *     H = | C   B |      L = | S   E       |      U = |  S^-T                0        |
 *         | B'  D |          | 0   D^(1/2) |          | -D^(-1/2) E' S^-T    D^(-1/2) |
 */
#include "linalg/host/factorisation.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "base/size.h"
#include "linalg/host/dense.h"

enum {
    ENTRIES_PER_TASK = 1 << 16,
    DEPTH = 1024, /* two panels of rows of this length stay in the L2 cache */
};

gs_factorisation gs_factorisation_alloc(gs_arena *arena, size_t size) {
    size_t entries = gs_size_product(size, size);
    gs_factorisation f = {.root.split = gs_row_split_alloc(arena, size)};
    f.root.rows = gs_arena_alloc_raw(arena, entries, sizeof(double));
    f.lower = gs_arena_alloc_raw(arena, entries, sizeof(double));
    f.diagonal = gs_arena_doubles(arena, size);
    f.amplifications = gs_arena_doubles(arena, size);
    f.scratch = gs_arena_doubles(arena, size);
    return f;
}

/* Row i of E. */
static double *border_row(const gs_factorisation *f, size_t i) {
    size_t k = f->root.split.dense_count;
    return f->lower + k * k + i * (f->root.split.size - k);
}

double gs_pivot(const gs_factorisation *f, size_t column) {
    size_t k = f->root.split.dense_count;
    if (column < k)
        return f->lower[column * k + column];
    double entry = f->diagonal[f->root.split.order[column]];
    return entry > 0 ? sqrt(entry) : 0;
}

void gs_lower_column(const gs_factorisation *f, size_t column, double *entries) {
    const gs_row_split *split = &f->root.split;
    size_t k = split->dense_count;
    memset(entries, 0, split->size * sizeof *entries);
    for (size_t i = 0; i < k; i++)
        entries[split->order[i]] =
            column < k ? f->lower[i * k + column] : border_row(f, i)[column - k];
    entries[split->order[column]] = gs_pivot(f, column);
}

/* Let H = X'X. A column of U combines the columns of X into the normalised residual of its pivot's
 * column on the earlier ones. The sum over j of U[j]^2 H[j][j] measures the cancellation in that
 * combination. */
void gs_measure_columns(gs_factorisation *f) {
    size_t n = f->root.split.size, k = f->root.split.dense_count;
    double *restrict sums = memset(f->amplifications, 0, k * sizeof *sums);
    for (size_t j = 0; j < n; j++) {
        const double *row = f->root.rows + j * k, diagonal = f->diagonal[j];
        for (size_t c = k == n && f->is_triangular ? j : 0; c < k; c++)
            sums[c] += row[c] * row[c] * diagonal;
    }
    f->dropped_count = 0;
    for (size_t c = 0; c < n; c++)
        f->dropped_count += gs_pivot(f, c) == 0;
}

double gs_kept_amplification(const gs_factorisation *f) {
    double largest = 1;
    for (size_t c = 0; c < f->root.split.dense_count; c++)
        largest = isnan(f->amplifications[c]) ? INFINITY : fmax(largest, f->amplifications[c]);
    return largest;
}

double gs_amplification(const gs_factorisation *f) {
    return f->dropped_count ? INFINITY : gs_kept_amplification(f);
}

gs_status gs_adopt_lower(gs_factorisation *f, gs_call *call) {
    size_t n = f->root.split.size;
    gs_make_all_dense(&f->root.split);
    f->is_triangular = true;
    for (size_t j = 0; j < n; j++)
        f->diagonal[j] = gs_dot(f->lower + j * n, f->lower + j * n, j + 1);
    GS_TRY(gs_inverse_root(f->root.rows, f->lower, n, call));
    gs_measure_columns(f);
    return GS_OK;
}

typedef struct {
    gs_factorisation *f;
    const double *matrix;
} gathering;

/* Writes the row's part of the system whose solution is U. A dense row also gives its rows of C and
 * E. */
static void gather_row(void *context, size_t j, size_t worker) {
    (void)worker;
    const gathering *g = context;
    const gs_root *u = &g->f->root;
    const size_t n = u->split.size, k = u->split.dense_count, *order = u->split.order;
    const size_t position = u->split.position[j];
    const double *row = g->matrix + j * n;
    if (position >= k) {
        double scale = *gs_root_entry(u, position);
        for (size_t c = 0; c < k; c++)
            u->rows[j * k + c] = -(row[order[c]] * scale) * scale;
        return;
    }
    double *corner = g->f->lower + position * k, *border = border_row(g->f, position);
    for (size_t c = 0; c < k; c++) {
        corner[c] = row[order[c]];
        u->rows[j * k + c] = c == position;
    }
    for (size_t c = k; c < n; c++)
        border[c - k] = row[order[c]] * *gs_root_entry(u, c);
}

static gs_status factor_with_block(gs_factorisation *f, const double *matrix,
                                   const double *min_pivots, gs_call *call) {
    size_t n = f->root.split.size, k = f->root.split.dense_count, m = n - k;
    for (size_t c = k; c < n; c++)
        *gs_root_entry(&f->root, c) = gs_pivot(f, c) > 0 ? 1 / gs_pivot(f, c) : 0;
    GS_TRY(gs_parallel_steps(n, gs_divide_up(ENTRIES_PER_TASK, k + 1), gather_row,
                             &(gathering){f, matrix}, call));
    size_t depth = gs_suits_blas(k, k, m) ? m : DEPTH;
    for (size_t first = 0; first < m; first += depth) {
        gs_host_rows border = {border_row(f, 0) + first, k, m};
        GS_TRY(gs_add_large_product((gs_host_product){border, border, gs_min(depth, m - first), -1,
                                                      f->lower, k, true, NULL, 0},
                                    call));
    }
    GS_TRY(gs_cholesky_above(f->lower, k, min_pivots, call));
    GS_TRY(gs_solve_rows(f->root.rows, n, f->lower, k, call));
    f->is_triangular = true;
    gs_measure_columns(f);
    return GS_OK;
}

static gs_status factor(gs_factorisation *f, const double *matrix, const double *min_pivots,
                        gs_call *call) {
    size_t n = f->root.split.size;
    if (f->root.split.dense_count < n)
        return factor_with_block(f, matrix, min_pivots, call);
    memcpy(f->lower, matrix, n * n * sizeof *matrix);
    GS_TRY(gs_cholesky_above(f->lower, n, min_pivots, call));
    GS_TRY(gs_adopt_lower(f, call));
    for (size_t j = 0; j < n; j++)
        if (gs_is_dropped(f->lower, n, j))
            f->diagonal[j] = matrix[j * n + j];
    return GS_OK;
}

/* A pivot shows only part of its column's amplification, and a column with too much is known only
 * once U is. The matrix is then factored again without it. */
gs_status gs_factorise(gs_factorisation *f, const double *matrix, gs_pivot_rules rules,
                       gs_call *call) {
    gs_row_split *split = &f->root.split;
    GS_TRY(gs_split_rows(split, matrix, rules.negligible, call));
    double *min_pivots = f->scratch, limit = rules.max_amplification;
    double tolerance = fmax(rules.tolerance, limit > 0 ? 1 / limit : 0);
    for (size_t c = 0; c < split->size; c++) {
        size_t j = split->order[c];
        bool is_left_out = rules.is_left_out && rules.is_left_out[j];
        f->diagonal[j] = is_left_out ? 0 : matrix[j * split->size + j];
        min_pivots[c] = is_left_out ? INFINITY : tolerance * fabs(f->diagonal[j]);
    }
    for (bool is_done = false; !is_done;) {
        GS_TRY(factor(f, matrix, min_pivots, call));
        is_done = true;
        for (size_t c = 0; limit > 0 && c < split->dense_count; c++)
            if (f->amplifications[c] > limit) {
                min_pivots[c] = INFINITY;
                is_done = false;
            }
    }
    for (size_t j = 0; rules.is_left_out && j < split->size; j++)
        f->diagonal[j] = rules.is_left_out[j] ? 0 : f->diagonal[j];
    return GS_OK;
}

void gs_copy_factorisation(gs_factorisation *target, const gs_factorisation *source) {
    size_t n = source->root.split.size, k = source->root.split.dense_count;
    target->root.split.dense_count = k;
    target->is_triangular = source->is_triangular;
    target->dropped_count = source->dropped_count;
    memcpy(target->root.split.order, source->root.split.order, n * sizeof(size_t));
    memcpy(target->root.split.position, source->root.split.position, n * sizeof(size_t));
    memcpy(target->root.rows, source->root.rows, gs_root_count(&source->root) * sizeof(double));
    memcpy(target->lower, source->lower, k * n * sizeof(double));
    memcpy(target->diagonal, source->diagonal, n * sizeof(double));
    memcpy(target->amplifications, source->amplifications, k * sizeof(double));
}

void gs_scale_factorisation(gs_factorisation *f, double multiple) {
    size_t n = f->root.split.size, count = gs_root_count(&f->root);
    double root = sqrt(multiple), inverse = 1 / root;
    for (size_t j = 0; j < n; j++)
        f->diagonal[j] *= multiple;
    for (size_t at = 0; at < f->root.split.dense_count * n; at++)
        f->lower[at] *= root;
    for (size_t at = 0; at < count; at++)
        f->root.rows[at] *= inverse;
}

void gs_factorisation_solve(const gs_factorisation *f, double *b) {
    const gs_row_split *split = &f->root.split;
    if (f->is_triangular && split->dense_count == split->size)
        gs_cholesky_solve(f->lower, split->size, b);
    else
        gs_root_apply_covariance(&f->root, b, f->scratch);
}
