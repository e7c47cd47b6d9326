/* The user's factors and sparse columns, read in place. gpustat/_input/terms.py describes them. */
#ifndef GS_DESIGN_TERM_INPUT_H
#define GS_DESIGN_TERM_INPUT_H

#include "array/convert.h"
#include "kernels/design/tiles.h"

/* A factor, or the sparse columns. Either is a matrix Z, whose columns are called levels. A row of
 * a factor has an entry at one level, and a sparse row has entries at any number of them.
 *
 * The caller checks every array but `codes`, `values` and `indices`, which are checked as they are
 * read. */
typedef struct {
    size_t level_count, column_count;
    const int64_t *columns; /* the positions in X of the term's columns */

    /* A factor's columns are Z times its contrasts, which are in compressed sparse column form. */
    gs_run codes;
    const int64_t *starts, *levels;
    const double *weights;

    /* The sparse columns are Z itself, in compressed sparse row form. */
    const int64_t *row_starts; /* NULL for a factor */
    const int32_t *indices;

    gs_run values; /* of the entries; its `data` is NULL if they are all 1 */
} gs_term_input;

typedef struct {
    size_t count;
    const gs_term_input *terms; /* at most one of them is sparse */
    /* NULL, or for each tile, its first row in the terms' arrays. A subsample picks whole tiles. */
    const size_t *tile_rows;
} gs_terms_input;

static inline bool gs_is_sparse(const gs_term_input *term) {
    return term->row_starts != NULL;
}

/* The position of a row in the terms' arrays. */
static inline size_t gs_input_row(const gs_terms_input *input, size_t row) {
    return input->tile_rows ? input->tile_rows[row / GS_TILE_ROWS] + row % GS_TILE_ROWS : row;
}

/* Up to a tile's worth of a term's entries. */
typedef struct {
    int32_t levels[GS_TILE_ROWS]; /* -1 if the level is missing or out of range */
    double values[GS_TILE_ROWS];  /* not set if the term has no values */
} gs_entries;

/* Reads `count` entries from entry `first` on. A factor's entries are its rows. */
static inline void gs_read_entries(const gs_term_input *term, size_t first, size_t count,
                                   gs_entries *entries) {
    gs_run levels = gs_is_sparse(term) ? gs_packed_run(term->indices, GS_INT32) : term->codes;
    gs_convert(gs_run_from(levels, first), count, GS_INT32, entries->levels);
    uint32_t limit = (uint32_t)term->level_count;
    for (size_t i = 0; i < count; i++)
        entries->levels[i] = (uint32_t)entries->levels[i] < limit ? entries->levels[i] : -1;
    if (term->values.data)
        gs_convert(gs_run_from(term->values, first), count, GS_FLOAT64, entries->values);
}

#endif
