/* Sums over cells, on either back end. A *cell* is the rows that share a level of one factor, or a
 * pair of levels of two. Those sums are the entries of Z'v and of Z'WZ. All real values are
 * float64. */
#ifndef GS_DESIGN_GROUPS_CELLS_H
#define GS_DESIGN_GROUPS_CELLS_H

#include "design/levels/store.h"
#include "design/segments.h"

/* `count` columns of a row-major matrix, from column `first` on. With an empty buffer it is one
 * column of ones. */
typedef struct {
    gs_buffer buffer;
    size_t step, first, count;
} gs_row_columns;

static const gs_row_columns gs_ones = {.count = 1};

/* A factor with values: each level has the columns of Z that `values` has. */
typedef struct {
    size_t levels;
    gs_buffer codes; /* a uint32 for each row */
    gs_row_columns values;
} gs_row_factor;

/* A zeroed struct may be released. Its buffers and arrays belong to a store. */
typedef struct {
    size_t count, rows;
    gs_segments segments;
    gs_buffer order; /* the rows, cell by cell; empty if they are in that order already */
    uint32_t *major_levels, *minor_levels; /* of each cell, for a pair of factors */
} gs_cells;

/* Sorts `count` rows by one factor, and within its levels by another, which may be NULL. Rows whose
 * major code is -1 come last. `starts` is as in gs_sort_codes. */
gs_status gs_sort_by_factors(gs_store *store, const gs_row_factor *major,
                             const gs_row_factor *minor, size_t count, uint32_t **starts,
                             gs_buffer *order, gs_call *call);

/* Makes a cell for each level, even one without rows. Release the cells even if this fails. */
gs_status gs_level_cells(gs_cells *cells, gs_store *store, const gs_row_factor *factor, size_t rows,
                         gs_call *call);

typedef struct {
    const gs_row_factor *major, *minor;
    size_t rows;
    bool is_sorted; /* the rows are in the order of gs_sort_by_factors */
    /* Empty, or row i's cell is written to numbers[i * step + first]. */
    gs_buffer numbers;
    size_t step, first;
} gs_pairing;

/* Makes a cell for each pair of levels that occurs, in the order of gs_sort_by_factors. Release
 * the cells even if this fails. */
gs_status gs_pair_cells(gs_cells *cells, gs_store *store, const gs_pairing *pairing, gs_call *call);

void gs_cells_release(gs_cells *cells);

/* sums[cell, a, b] = the sum over the cell's rows i of scales[i] * left[i, a] * right[i, b]. The
 * sums are on the host. `scales` may be empty. */
typedef struct {
    gs_buffer scales;
    gs_row_columns left, right;
} gs_cell_job;

gs_status gs_sum_cells(const gs_cells *cells, const gs_cell_job *job, double *sums, gs_call *call);

#endif
