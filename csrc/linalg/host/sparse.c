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

/* The end of the entries that share an output with entry `first`. */
static size_t run_end(const gs_sparse *map, size_t first) {
    size_t end = first + 1;
    while (end < map->count && map->entries[end].output == map->entries[first].output)
        end++;
    return end;
}

/* The compensated dot product of Ogita, Rump and Oishi (2005). */
static double accurate_dot(const gs_sparse_entry *entries, size_t count, const double *x) {
    double sum = 0, error = 0;
    for (size_t i = 0; i < count; i++) {
        double a = entries[i].factor, b = x[entries[i].input];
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
    for (size_t first = 0, end; first < map->count; first = end) {
        const gs_sparse_entry *entry = &map->entries[first];
        end = run_end(map, first);
        y[entry->output] = end == first + 1 ? entry->factor * x[entry->input]
                                            : accurate_dot(entry, end - first, x);
    }
}

void gs_sparse_apply_columns(const gs_sparse *map, double *matrix, double *rows) {
    gs_transpose(matrix, map->inputs);
    for (size_t i = 0; i < map->inputs; i++)
        gs_sparse_apply(map, matrix + i * map->inputs, rows + i * map->outputs);
    gs_transpose(matrix, map->inputs);
}

void gs_sparse_apply_transposed(const gs_sparse *map, const double *y, double *x) {
    memset(x, 0, map->inputs * sizeof *x);
    for (size_t i = 0; i < map->count; i++)
        x[map->entries[i].input] += map->entries[i].factor * y[map->entries[i].output];
}

gs_status gs_sparse_congruence(const gs_sparse *map, double *y, double *x, gs_call *call) {
    size_t inputs = map->inputs, outputs = map->outputs;
    /* Compute Y M in place, using the first row of x as scratch. */
    for (size_t i = 0; i < outputs; i++) {
        gs_sparse_apply_transposed(map, y + i * outputs, x);
        memcpy(y + i * outputs, x, inputs * sizeof *x);
        GS_TRY(gs_poll(call));
    }
    memset(x, 0, inputs * inputs * sizeof *x);
    for (size_t i = 0; i < map->count; i++) {
        gs_sparse_entry entry = map->entries[i];
        for (size_t k = 0; k <= entry.input; k++)
            x[entry.input * inputs + k] += entry.factor * y[entry.output * outputs + k];
    }
    for (size_t j = 0; j < inputs; j++) {
        for (size_t k = 0; k < j; k++)
            x[k * inputs + j] = x[j * inputs + k];
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

void gs_sparse_add_gram(const gs_sparse *map, const double *diagonal, double *x) {
    const gs_sparse_entry *entries = map->entries;
    for (size_t first = 0, end; first < map->count; first = end) {
        end = run_end(map, first);
        for (size_t i = first; i < end; i++)
            for (size_t j = first; j < end; j++)
                x[entries[i].input * map->inputs + entries[j].input] +=
                    diagonal[entries[first].output] * (entries[i].factor * entries[j].factor);
    }
}
