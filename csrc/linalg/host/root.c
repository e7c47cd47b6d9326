/* Products with the root of a covariance. */
#include "linalg/host/root.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "base/size.h"
#include "linalg/host/dense.h"

/* Enough for a task to outweigh the cost of waking a thread. */
enum { ENTRIES_PER_TASK = 1 << 17 };

void gs_root_column(const gs_root *u, size_t column, double *entries) {
    size_t n = u->split.size, k = u->split.dense_count;
    for (size_t j = 0; j < n; j++)
        entries[j] = column < k ? u->rows[j * k + column] : 0;
    if (column >= k)
        entries[u->split.order[column]] = *gs_root_entry(u, column);
}

double gs_root_variance(const gs_root *u, size_t j) {
    size_t k = u->split.dense_count, position = u->split.position[j];
    double entry = position < k ? 0 : *gs_root_entry(u, position);
    return (k < u->split.size ? gs_fast_dot : gs_dot)(u->rows + j * k, u->rows + j * k, k) +
           entry * entry;
}

void gs_root_transpose(const gs_root *u, double *columns) {
    enum { HEIGHT = 32 };
    size_t n = u->split.size, k = u->split.dense_count;
    for (size_t top = 0; top < n; top += HEIGHT)
        for (size_t c = 0; c < k; c++)
            for (size_t j = top; j < gs_min(top + HEIGHT, n); j++)
                columns[c * n + j] = u->rows[j * k + c];
}

gs_status gs_root_multiply(const gs_root *u, size_t count, const double *vectors, double *products,
                           gs_call *call) {
    size_t n = u->split.size, k = u->split.dense_count;
    memset(products, 0, count * n * sizeof *products);
    for (size_t i = 0; i < count; i++)
        for (size_t c = k; c < n; c++)
            products[i * n + u->split.order[c]] = *gs_root_entry(u, c) * vectors[i * n + c];
    return gs_add_large_product(
        (gs_host_product){{vectors, count, n}, {u->rows, n, k}, k, 1, products, n, false, NULL, 0},
        call);
}

gs_status gs_root_multiply_transposed(const gs_root *u, const double *columns, size_t count,
                                      const double *vectors, double *products, gs_call *call) {
    size_t n = u->split.size, k = u->split.dense_count;
    memset(products, 0, count * n * sizeof *products);
    for (size_t i = 0; i < count; i++)
        for (size_t c = k; c < n; c++)
            products[i * n + c] = *gs_root_entry(u, c) * vectors[i * n + u->split.order[c]];
    return gs_add_large_product(
        (gs_host_product){{vectors, count, n}, {columns, k, n}, n, 1, products, n, false, NULL, 0},
        call);
}

void gs_root_apply_covariance(const gs_root *u, double *b, double *scratch) {
    size_t n = u->split.size, k = u->split.dense_count;
    memset(scratch, 0, k * sizeof *scratch);
    for (size_t j = 0; j < n; j++)
        gs_add_multiple(scratch, b[j], u->rows + j * k, k);
    for (size_t j = 0; j < n; j++) {
        size_t position = u->split.position[j];
        double entry = position < k ? 0 : *gs_root_entry(u, position);
        b[j] = gs_fast_dot(u->rows + j * k, scratch, k) + entry * (entry * b[j]);
    }
}

typedef struct {
    const gs_root *u;
    const gs_sparse *map;
    gs_sparse_run *runs; /* for each output */
    double multiple, *matrix, *norms;
} mapping;

static void map_row(void *context, size_t output, size_t worker) {
    (void)worker;
    const mapping *m = context;
    const gs_root *u = m->u;
    gs_sparse_run run = m->runs[output];
    size_t k = u->split.dense_count, width = m->map->outputs;
    double *row = m->matrix + output * width;
    for (size_t c = 0; c < k; c++)
        row[c] = gs_sparse_dot(run, u->rows + c, k) * m->multiple;
    memset(row + k, 0, (width - k) * sizeof *row);
    double norm = gs_norm(row, k);
    for (const gs_sparse_entry *e = run.entries; e < run.entries + run.count; e++) {
        size_t c = u->split.position[e->input];
        if (c >= k) {
            row[c] = e->factor * *gs_root_entry(u, c) * m->multiple;
            norm = hypot(norm, row[c]);
        }
    }
    m->norms[output] = norm;
}

gs_status gs_root_map(const gs_root *u, const gs_sparse *map, double multiple, double *matrix,
                      double *norms, gs_call *call) {
    gs_arena arena = {0};
    gs_sparse_run *runs = gs_arena_alloc(&arena, map->outputs, sizeof *runs);
    GS_TRY(gs_arena_check(&arena, call));
    for (size_t first = 0; first < map->count;) {
        gs_sparse_run run = gs_sparse_run_at(map, first);
        runs[run.entries->output] = run;
        first += run.count;
    }
    gs_status status =
        gs_parallel_steps(map->outputs, gs_divide_up(ENTRIES_PER_TASK, map->outputs + 1), map_row,
                          &(mapping){u, map, runs, multiple, matrix, norms}, call);
    gs_arena_free(&arena);
    return status;
}
