/* Operations on a row-major matrix of a store's real type, on either back end. */
#ifndef GS_DESIGN_LEVELS_ROW_MATRIX_H
#define GS_DESIGN_LEVELS_ROW_MATRIX_H

#include "backend/opencl/kernel.h"
#include "design/levels/store.h"
#include "design/tiled_matrix.h"
#include "kernels/absorb/jobs.h"

/* The struct does not own its buffer. */
typedef struct {
    gs_buffer buffer;
    size_t rows, width;
} gs_row_matrix;

/* Finds a kernel that is built for the store's real type. */
gs_status gs_find_real_kernel(const gs_store *store, const char *name, const char *options,
                              const gs_cl_kernel **kernel, gs_call *call);

/* Copies `rows` rows of tiles. Row i goes to row positions[first_row + i] of the target, unless
 * that is past its end. Column j goes to column columns[j], or to column j if `columns` is empty.
 */
typedef struct {
    gs_tiled_matrix source;
    size_t first_row, rows;
    gs_buffer positions, columns; /* uint32 */
    gs_row_matrix target;
} gs_scatter_job;

gs_status gs_scatter_tiles(const gs_store *store, const gs_scatter_job *job, gs_call *call);

/* target[i, :] = scales[i] * source[indices[i], :]. Either `scales` or `indices` may be empty. */
typedef struct {
    gs_buffer source;
    bool has_totals; /* the source has the type `total` of kernels/math/total.h */
    gs_buffer indices, scales;
    gs_row_matrix target;
    uint32_t combination; /* GS_SET_ROWS, or another of kernels/absorb/jobs.h */
} gs_gather_job;

gs_status gs_gather_rows(const gs_store *store, const gs_gather_job *job, gs_call *call);

/* Each row's levels, as uint32 indices into a table by level: one in `major`, and `minors` in
 * `minor`, which count from the row `first_minor` of the table. */
typedef struct {
    gs_buffer major, minor;
    size_t minors, first_minor;
} gs_row_levels;

/* Subtracts from each row the rows of `table` for its levels. */
gs_status gs_subtract_levels(const gs_store *store, const gs_row_matrix *matrix,
                             const gs_row_levels *levels, const gs_buffer *table, gs_call *call);

/* Writes each row's product with a vector to a buffer. */
gs_status gs_row_dots(const gs_store *store, const gs_row_matrix *matrix, const double *vector,
                      gs_buffer products, gs_call *call);

/* Adds those products to `sums`, on the host. */
gs_status gs_add_row_dots(const gs_store *store, const gs_row_matrix *matrix, const double *vector,
                          double *sums, gs_call *call);

/* Replaces each row x by L x, where L is lower triangular. */
gs_status gs_transform_rows(const gs_store *store, const gs_row_matrix *matrix, const double *l,
                            gs_call *call);

/* Computes the full matrix X'WX. `weights` may be empty. */
gs_status gs_row_gram(const gs_store *store, const gs_row_matrix *matrix, const gs_buffer *weights,
                      double *gram, gs_call *call);

/* The CPU's loops, each over the rows from `first` up to `end`. */
typedef struct {
    void (*subtract)(const gs_row_matrix *matrix, const gs_row_levels *levels, const void *table,
                     size_t first, size_t end);
    /* Adds to at least the lower triangle. */
    void (*add_gram)(const gs_row_matrix *matrix, const void *weights, size_t first, size_t end,
                     double *gram);
} gs_row_loops;

#endif
