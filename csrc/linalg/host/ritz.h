/* Approximate eigenvectors of a symmetric matrix that is known only by its products, from a block
 * Krylov space. The extreme ones are the most accurate. */
#ifndef GS_LINALG_HOST_RITZ_H
#define GS_LINALG_HOST_RITZ_H

#include "base/arena.h"

typedef struct {
    size_t size, block;
    /* Multiplies `block` vectors, one a row. */
    gs_status (*multiply)(const void *context, const double *vectors, double *products,
                          gs_call *call);
    const void *context;
} gs_block_operator;

typedef struct {
    size_t size, count; /* of a vector, and of the basis, which is a multiple of the block */
    double *basis;      /* one a row. Those that depend on earlier ones end as 0. */
    double *values,
        *weights; /* the Ritz values, in descending order; each has a column of weights */
} gs_ritz_pairs;

/* Call gs_arena_check, and then write some starting vectors to the basis. */
gs_ritz_pairs gs_ritz_pairs_alloc(gs_arena *arena, size_t size, size_t count);

/* `starts` is their number, which must be a multiple of the block. */
gs_status gs_find_ritz_pairs(gs_ritz_pairs *pairs, const gs_block_operator *matrix, size_t starts,
                             gs_arena *arena, gs_call *call);

/* Writes Ritz vector k. Returns false if it is 0, because the space has fewer dimensions. */
bool gs_ritz_vector(const gs_ritz_pairs *pairs, size_t k, double *vector);

#endif
