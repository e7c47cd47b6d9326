/* Products with a sparse linear map and with its transpose. */
#include "linalg/host/sparse.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

gs_sparse gs_sparse_alloc(gs_arena *arena, size_t inputs, size_t outputs, size_t max_entries) {
    return (gs_sparse){inputs, outputs, 0,
                       gs_arena_alloc_raw(arena, max_entries, sizeof(gs_sparse_entry))};
}

void gs_sparse_add(gs_sparse *map, size_t output, size_t input, double factor) {
    if (factor != 0)
        map->entries[map->count++] = (gs_sparse_entry){output, input, factor};
}

gs_sparse_run gs_sparse_run_at(const gs_sparse *map, size_t first) {
    size_t end = first + 1;
    while (end < map->count && map->entries[end].output == map->entries[first].output)
        end++;
    return (gs_sparse_run){map->entries + first, end - first};
}

/* The compensated dot product of Ogita, Rump and Oishi (2005). */
double gs_accurate_dot(gs_sparse_run run, const double *x, size_t step) {
    double sum = 0, error = 0;
    for (size_t i = 0; i < run.count; i++) {
        double a = run.entries[i].factor, b = x[run.entries[i].input * step];
        /* volatile keeps the compiler from fusing the product into the additions. */
        volatile double product = a * b;
        double next = sum + product, rounded_product = next - sum;
        error +=
            fma(a, b, -product) + ((sum - (next - rounded_product)) + (product - rounded_product));
        sum = next;
    }
    return isfinite(sum) ? sum + error : sum;
}

void gs_sparse_apply(const gs_sparse *map, const double *x, double *y) {
    memset(y, 0, map->outputs * sizeof *y);
    for (size_t first = 0; first < map->count;) {
        gs_sparse_run run = gs_sparse_run_at(map, first);
        y[run.entries->output] = gs_sparse_dot(run, x, 1);
        first += run.count;
    }
}

void gs_sparse_apply_transposed(const gs_sparse *map, const double *y, double *x) {
    memset(x, 0, map->inputs * sizeof *x);
    for (size_t i = 0; i < map->count; i++)
        x[map->entries[i].input] += map->entries[i].factor * y[map->entries[i].output];
}

/* Whether M only copies its inputs, in order, to some of its outputs. */
static bool is_selection(const gs_sparse *map) {
    for (size_t i = 0; i < map->count; i++)
        if (map->entries[i].input != i || map->entries[i].factor != 1 ||
            (i > 0 && map->entries[i].output <= map->entries[i - 1].output))
            return false;
    return map->count == map->inputs;
}

/* No entry moves to a later place, so x may be y. */
static void select_entries(const gs_sparse *map, const double *y, double *x) {
    const gs_sparse_entry *entries = map->entries;
    size_t n = map->inputs, leading = 0;
    while (leading < n && entries[leading].output == leading)
        leading++;
    for (size_t i = 0; i < n && (x != y || n < map->outputs); i++) {
        const double *row = y + entries[i].output * map->outputs;
        memmove(x + i * n, row, leading * sizeof *x);
        for (size_t j = leading; j < n; j++)
            x[i * n + j] = row[entries[j].output];
    }
}

static gs_status transform(const gs_sparse *map, double *y, double *x, gs_call *call) {
    size_t inputs = map->inputs, outputs = map->outputs;
    /* Compute Y M in place, using the first row of x as scratch. */
    for (size_t i = 0; i < outputs; i++) {
        gs_sparse_apply_transposed(map, y + i * outputs, x);
        memcpy(y + i * outputs, x, inputs * sizeof *x);
        GS_TRY(gs_poll(call));
    }
    memset(x, 0, inputs * inputs * sizeof *x);
    for (const gs_sparse_entry *e = map->entries; e < map->entries + map->count; e++)
        gs_add_multiple(x + e->input * inputs, e->factor, y + e->output * outputs, e->input + 1);
    gs_mirror_lower(x, inputs);
    return gs_poll(call);
}

gs_status gs_sparse_congruence(const gs_sparse *map, double *y, double *x, gs_call *call) {
    if (is_selection(map)) {
        select_entries(map, y, x);
        return gs_poll(call);
    }
    if (x != y)
        return transform(map, y, x, call);
    gs_arena arena = {0};
    double *result = gs_arena_alloc_raw(&arena, map->inputs * map->inputs, sizeof *result);
    GS_TRY(gs_arena_check(&arena, call));
    gs_status status = transform(map, y, result, call);
    memcpy(x, result, map->inputs * map->inputs * sizeof *x);
    gs_arena_free(&arena);
    return status;
}

/* Row i of Y M, times each entry of M's output i, is added to the row of that entry's input. */
gs_status gs_sparse_pull_matrix(const gs_sparse *map, const double *y, double *x, gs_call *call) {
    size_t n = map->inputs;
    gs_arena arena = {0};
    double *row = gs_arena_doubles(&arena, n);
    GS_TRY(gs_arena_check(&arena, call));
    memset(x, 0, n * n * sizeof *x);
    for (const gs_sparse_entry *e = map->entries; e < map->entries + map->count; e++) {
        if (e == map->entries || e->output != e[-1].output)
            gs_sparse_apply_transposed(map, y + e->output * map->outputs, row);
        gs_add_multiple(x + e->input * n, e->factor, row, n);
    }
    gs_arena_free(&arena);
    return GS_OK;
}

void gs_sparse_add_gram(const gs_sparse *map, const double *diagonal, double *x) {
    const gs_sparse_entry *entries = map->entries;
    for (size_t first = 0, end; first < map->count; first = end) {
        end = first + gs_sparse_run_at(map, first).count;
        for (size_t i = first; i < end; i++)
            for (size_t j = first; j < end; j++)
                x[entries[i].input * map->inputs + entries[j].input] +=
                    diagonal[entries[first].output] * (entries[i].factor * entries[j].factor);
    }
}
