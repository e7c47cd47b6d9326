#include "linalg/map.h"

#include <math.h>
#include <string.h>

gs_map gs_map_take(gs_arena *arena, size_t inputs, size_t outputs) {
    gs_map map = {.inputs = inputs, .outputs = outputs};
    map.source = gs_arena_take(arena, outputs, sizeof(size_t));
    map.factor = gs_arena_doubles(arena, outputs);
    map.row = gs_arena_doubles(arena, inputs);
    return map;
}

/* The compensated dot product of Ogita, Rump and Oishi (2005). */
static double accurate_dot(const double *a, const double *b, size_t n) {
    double sum = 0, error = 0;
    for (size_t i = 0; i < n; i++) {
        if (a[i] == 0)
            continue;
        /* volatile keeps the compiler from fusing the product into the additions. */
        volatile double product = a[i] * b[i];
        double next = sum + product, part = next - sum;
        error += fma(a[i], b[i], -product) + ((sum - (next - part)) + (product - part));
        sum = next;
    }
    return isfinite(sum) ? sum + error : sum;
}

void gs_map_apply(const gs_map *map, const double *x, double *y) {
    for (size_t i = 0; i < map->outputs; i++)
        y[i] = map->factor[i] == 0 ? 0 : map->factor[i] * x[map->source[i]];
    if (map->dense < map->outputs)
        y[map->dense] += accurate_dot(map->row, x, map->inputs);
}

void gs_map_pull(const gs_map *map, const double *y, double *x) {
    for (size_t j = 0; j < map->inputs; j++)
        x[j] = map->row[j] == 0 ? 0 : map->row[j] * y[map->dense];
    for (size_t i = 0; i < map->outputs; i++)
        if (map->factor[i] != 0)
            x[map->source[i]] += map->factor[i] * y[i];
}

gs_status gs_map_pull_matrix(const gs_map *map, double *y, double *x, gs_call *call) {
    size_t inputs = map->inputs, outputs = map->outputs;
    if (inputs == 0)
        return GS_OK;
    /* Y M, in place, with x's first row as scratch. A map never has more inputs than outputs. */
    for (size_t i = 0; i < outputs; i++) {
        gs_map_pull(map, y + i * outputs, x);
        memcpy(y + i * outputs, x, inputs * sizeof *x);
        GS_TRY(gs_poll(call));
    }
    for (size_t j = 0; j < inputs; j++)
        for (size_t k = 0; k < inputs; k++)
            x[j * inputs + k] = map->row[j] == 0 ? 0 : map->row[j] * y[map->dense * outputs + k];
    for (size_t i = 0; i < outputs; i++)
        for (size_t k = 0; map->factor[i] != 0 && k < inputs; k++)
            x[map->source[i] * inputs + k] += map->factor[i] * y[i * outputs + k];
    /* The two triangles rounded differently. */
    for (size_t j = 0; j < inputs; j++) {
        for (size_t k = 0; k < j; k++)
            x[k * inputs + j] = x[j * inputs + k];
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}
