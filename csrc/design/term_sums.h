/* The products of the terms' matrix Z (terms.h) with other columns, and with itself. */
#ifndef GS_DESIGN_TERM_SUMS_H
#define GS_DESIGN_TERM_SUMS_H

#include "design/interleave.h"
#include "design/stored_terms.h"

/* Computes Z' times some weighted columns, of any number: a row of sums for each level. With the
 * columns' `is_squared`, the entries of Z are squared too. */
gs_status gs_sum_by_level(const gs_stored_terms *z, const gs_weighted_columns *columns,
                          double *sums, gs_call *call);

/* On OpenCL: computes Z' times a row-major matrix that has `width` columns. */
gs_status gs_sum_rows_by_level(const gs_stored_terms *z, const gs_buffer *rows, size_t width,
                               bool is_squared, double *sums, gs_call *call);

/* The length of a row of gs_cross_term's result. */
static inline size_t gs_cross_width(const gs_terms *terms, size_t t) {
    return t < terms->factor_count ? terms->terms[t].first_level + 1 : terms->levels;
}

/* Computes the rows of the lower triangle of Z'WZ for the levels of term t. A row has an entry for
 * each level of the earlier terms. A factor's own block is diagonal, so its row then ends with the
 * diagonal entry. A sparse term's row goes on with its own levels, up to the diagonal. */
gs_status gs_cross_term(const gs_stored_terms *z, size_t t, const gs_buffer *weights, double *rows,
                        gs_call *call);

/* The number of ranges to cut the tiles into on the CPU, if each range has its own `sums` sums,
 * to which all the tiles make `additions` additions. Clearing and adding up the ranges' sums then
 * costs less than filling them. */
size_t gs_count_scatter_ranges(size_t tiles, size_t additions, size_t sums);

/* The number of entries of terms that are in host memory. */
static inline size_t gs_entry_count(const gs_stored_terms *z) {
    return (z->codes.bytes + z->indices.bytes) / sizeof(uint32_t);
}

/* Adds up `count` partial arrays of `size` sums, which are `step` apart, in order and in
 * parallel. */
gs_status gs_add_partial_sums(const double *partials, size_t count, size_t step, size_t size,
                              double *sums, gs_call *call);

/* The CPU's loops, over the tiles from `first` up to `end`. Each adds to its result. */
typedef struct {
    /* For at most GS_INTERLEAVED_COLUMNS columns. The rows of `sums` are gs_scatter_step apart. */
    void (*scatter)(const gs_stored_terms *z, const gs_weighted_columns *columns, size_t first,
                    size_t end, double *sums);
    /* Only the rows of the levels that are `band` modulo `bands`, a power of two, are written. */
    void (*cross)(const gs_stored_terms *z, size_t t, const void *weights, size_t first, size_t end,
                  size_t band, size_t bands, double *rows);
} gs_term_loops;

static inline size_t gs_scatter_step(size_t columns) {
    return columns == 1 ? 1 : gs_round_up(columns, 4);
}

#endif
