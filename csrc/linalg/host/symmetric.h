/* Symmetric matrices that may have a large *diagonal block*: a set of rows in which every entry
 * between two different members is 0. The dummies of one factor make such a block in X'WX. The
 * other rows are *dense*. */
#ifndef GS_LINALG_HOST_SYMMETRIC_H
#define GS_LINALG_HOST_SYMMETRIC_H

#include "base/arena.h"

/* No block is looked for in a smaller matrix. */
enum { GS_MIN_ORDER_FOR_BLOCK = 256 };

typedef struct {
    size_t size, dense_count;
    size_t *order;    /* the dense rows, then those of the block; each part ascends */
    size_t *position; /* of each row in `order` */
} gs_row_split;

/* Makes every row dense. Call gs_arena_check before using the split. */
gs_row_split gs_row_split_alloc(gs_arena *arena, size_t size);
void gs_make_all_dense(gs_row_split *split);

/* Finds a block greedily from the zeros of a matrix, unless it would be too small to help. Entry
 * (i, j) counts as 0 if it is at most `negligible` times the geometric mean of entries (i, i) and
 * (j, j). */
gs_status gs_split_rows(gs_row_split *split, const double *matrix, double negligible,
                        gs_call *call);

typedef struct {
    gs_row_split split;
    double *diagonal;
    double *dense_rows;
} gs_symmetric;

/* Copies a matrix into `arena`. */
gs_status gs_symmetric_init(gs_symmetric *copy, const double *matrix, size_t n, gs_arena *arena,
                            gs_call *call);

void gs_symmetric_multiply(const gs_symmetric *a, const double *x, double *product);

/* Adds a multiple of A to a full matrix. */
void gs_symmetric_add(const gs_symmetric *a, double multiple, double *matrix);

/* Writes A as a full matrix. */
void gs_symmetric_expand(const gs_symmetric *a, double *matrix);

#endif
