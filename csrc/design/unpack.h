/* Reading a stored design on the host, a piece at a time. */
#ifndef GS_DESIGN_UNPACK_H
#define GS_DESIGN_UNPACK_H

#include "design/stored_terms.h"
#include "design/tiled_matrix.h"

/* `count` tiles of X from tile `first` on, in host memory and in the storage type. */
typedef struct {
    const gs_tiled_matrix *x;
    const char *data;
    size_t first, count;
    const gs_stored_terms *terms; /* NULL, or the terms of just these tiles */
} gs_stored_tiles;

typedef gs_status gs_tiles_visitor(void *context, const gs_stored_tiles *tiles, gs_call *call);

/* Visits `count` tiles in order, starting at tile `first`. `x` has the dense columns, and `terms`
 * has the others, or is NULL. */
gs_status gs_visit_rows(const gs_tiled_matrix *x, const gs_stored_terms *terms, size_t first,
                        size_t count, gs_tiles_visitor *visit, void *context, gs_call *call);

/* Reads `count` stored values of a row, starting at column `first` of all of X's. `row` counts from
 * the start of X, and must lie in these tiles. */
void gs_read_stored(const gs_stored_tiles *tiles, size_t row, size_t first, size_t count,
                    double *values);

/* Writes rows of the dense columns on the user's scale, in C order. Packing them again would store
 * the same values. */
gs_status gs_unpack_columns(const gs_tiled_matrix *x, const gs_scaling *scaling, size_t first,
                            size_t count, double *values, gs_call *call);

/* Writes the same rows of the terms' columns, into a matrix that has all the columns of X. */
gs_status gs_unpack_terms(const gs_stored_terms *terms, const gs_scaling *scaling, size_t first,
                          size_t count, double *values, gs_call *call);

/* The arrays of a gs_term_input that depend on the rows. Those that a term lacks are NULL. */
typedef struct {
    int32_t *levels; /* the codes or the indices */
    double *values;
    int64_t *row_starts;
} gs_term_arrays;

/* Fills the arrays of each term from `count` consecutive chunks of rows. In a row that is flagged
 * GS_ROW_BAD_X, the codes are -1 and the sparse values NaN. */
gs_status gs_read_terms(const gs_stored_terms *chunks, size_t count, const uint8_t *row_flags,
                        const gs_term_arrays *arrays, gs_call *call);

#endif
