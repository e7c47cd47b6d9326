/* Tall-skinny QR (TSQR): computes R from a stream of rows, a block at a time, without storing the
 * matrix. Like dense.h, it gives the same bits at any thread count. */
#ifndef GS_LINALG_HOST_TSQR_H
#define GS_LINALG_HOST_TSQR_H

#include "base/arena.h"
#include "linalg/host/sparse.h"

/* A block of this many rows stays in the cache while it is merged into R. */
enum { GS_TSQR_BLOCK = 128 };

typedef struct {
    size_t n, buffered;
    double *r;     /* n by n, upper triangular; complete only after gs_tsqr_flush */
    double *block; /* the buffered rows, column-major */
} gs_tsqr;

/* Starts a factorisation with n columns and no rows. Call gs_arena_check before adding rows. */
gs_tsqr gs_tsqr_alloc(gs_arena *arena, size_t n);

void gs_tsqr_add_row(gs_tsqr *qr, const double *row);
gs_status gs_tsqr_add_rows(gs_tsqr *qr, const double *rows, size_t count, gs_call *call);
void gs_tsqr_flush(gs_tsqr *qr);

/* Factors A M, where A is `count` rows of `map->outputs` entries and M is the map. Writes the lower
 * triangular L = R'. */
gs_status gs_tsqr_factor(const double *rows, size_t count, const gs_sparse *map, double *l,
                         gs_call *call);

typedef struct {
    void (*reduce)(gs_tsqr *qr);
} gs_tsqr_loops;

#endif
