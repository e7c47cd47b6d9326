#include "linalg/host/tall.h"

#include <string.h>

#include "backend/cpu/simd.h"
#include "linalg/host/dense.h"

GS_SIMD_VARIANTS(gs_tall_loops, gs_tall_loops);

gs_tall gs_tall_take(gs_arena *arena, size_t n) {
    gs_tall tall = {.n = n};
    tall.r = gs_arena_doubles(arena, n * n);
    tall.block = gs_arena_doubles(arena, n * GS_TALL_BLOCK);
    return tall;
}

void gs_tall_flush(gs_tall *tall) {
    if (tall->waiting)
        GS_SIMD_CHOOSE(gs_tall_loops, GS_COMPUTE_DOUBLE)->reduce(tall);
    memset(tall->block, 0, tall->n * GS_TALL_BLOCK * sizeof(double));
    tall->waiting = 0;
}

void gs_tall_add_row(gs_tall *tall, const double *row) {
    for (size_t j = 0; j < tall->n; j++)
        tall->block[j * GS_TALL_BLOCK + tall->waiting] = row[j];
    if (++tall->waiting == GS_TALL_BLOCK)
        gs_tall_flush(tall);
}

gs_status gs_tall_add_rows(gs_tall *tall, const double *rows, size_t count, gs_call *call) {
    for (size_t i = 0; i < count; i++) {
        gs_tall_add_row(tall, rows + i * tall->n);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

gs_status gs_tall_factor(const double *rows, size_t count, const gs_sparse *map, double *l,
                         gs_call *call) {
    gs_arena arena = {0};
    size_t n = map->inputs;
    gs_tall tall = gs_tall_take(&arena, n);
    double *pulled = gs_arena_doubles(&arena, n);
    gs_status status = gs_arena_check(&arena, call);
    for (size_t i = 0; status == GS_OK && i < count; i++) {
        gs_sparse_pull(map, rows + i * map->outputs, pulled);
        gs_tall_add_row(&tall, pulled);
        status = gs_poll(call);
    }
    if (status == GS_OK) {
        gs_tall_flush(&tall);
        memcpy(l, tall.r, n * n * sizeof *l);
        gs_transpose(l, n);
    }
    gs_arena_free(&arena);
    return status;
}
