/* The R of a tall matrix's QR, taken a block of rows at a time, so that the matrix is never held.
 * Like dense.h, it gives the same bits at any thread count. */
#ifndef GS_LINALG_HOST_TALL_H
#define GS_LINALG_HOST_TALL_H

#include "base/arena.h"
#include "linalg/host/sparse.h"

/* A block of this many rows stays in the cache while it is reduced. */
enum { GS_TALL_BLOCK = 128 };

typedef struct {
    size_t n, waiting;
    double *r;     /* n by n, upper triangular; complete only after gs_tall_flush */
    double *block; /* the waiting rows, column by column */
} gs_tall;

/* With no rows yet. Check the arena before adding any. */
gs_tall gs_tall_take(gs_arena *arena, size_t n);

void gs_tall_add_row(gs_tall *tall, const double *row);
gs_status gs_tall_add_rows(gs_tall *tall, const double *rows, size_t count, gs_call *call);
void gs_tall_flush(gs_tall *tall);

/* Adds `count` rows, each of `map->outputs` entries that are first pulled through the map, and
 * writes the lower triangular L = R'. */
gs_status gs_tall_factor(const double *rows, size_t count, const gs_sparse *map, double *l,
                         gs_call *call);

typedef struct {
    void (*reduce)(gs_tall *tall);
} gs_tall_loops;

#endif
