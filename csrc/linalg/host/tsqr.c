/* Buffers the rows of a tall-skinny QR, and reduces each full block. */
#include "linalg/host/tsqr.h"

#include <string.h>

#include "backend/cpu/simd.h"
#include "linalg/host/dense.h"

GS_SIMD_VARIANTS(gs_tsqr_loops, gs_tsqr_loops);

gs_tsqr gs_tsqr_alloc(gs_arena *arena, size_t n) {
    gs_tsqr qr = {.n = n};
    qr.r = gs_arena_doubles(arena, n * n);
    qr.block = gs_arena_doubles(arena, n * GS_TSQR_BLOCK);
    return qr;
}

void gs_tsqr_flush(gs_tsqr *qr) {
    if (qr->buffered)
        GS_SIMD_CHOOSE(gs_tsqr_loops, GS_COMPUTE_DOUBLE)->reduce(qr);
    memset(qr->block, 0, qr->n * GS_TSQR_BLOCK * sizeof(double));
    qr->buffered = 0;
}

void gs_tsqr_add_row(gs_tsqr *qr, const double *row) {
    for (size_t j = 0; j < qr->n; j++)
        qr->block[j * GS_TSQR_BLOCK + qr->buffered] = row[j];
    if (++qr->buffered == GS_TSQR_BLOCK)
        gs_tsqr_flush(qr);
}

gs_status gs_tsqr_add_rows(gs_tsqr *qr, const double *rows, size_t count, gs_call *call) {
    for (size_t i = 0; i < count; i++) {
        gs_tsqr_add_row(qr, rows + i * qr->n);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

gs_status gs_tsqr_factor(const double *rows, size_t count, const gs_sparse *map, double *l,
                         gs_call *call) {
    gs_arena arena = {0};
    size_t n = map->inputs;
    gs_tsqr qr = gs_tsqr_alloc(&arena, n);
    double *mapped_row = gs_arena_doubles(&arena, n);
    gs_status status = gs_arena_check(&arena, call);
    for (size_t i = 0; status == GS_OK && i < count; i++) {
        gs_sparse_apply_transposed(map, rows + i * map->outputs, mapped_row);
        gs_tsqr_add_row(&qr, mapped_row);
        status = gs_poll(call);
    }
    if (status == GS_OK) {
        gs_tsqr_flush(&qr);
        memcpy(l, qr.r, n * n * sizeof *l);
        gs_transpose(l, n);
    }
    gs_arena_free(&arena);
    return status;
}
