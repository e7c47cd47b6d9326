/* The CPU's loops over one tile of a design's terms. They are for *_simd.c files. */
#ifndef GS_DESIGN_TERM_TILES_H
#define GS_DESIGN_TERM_TILES_H

#include <stddef.h>

#include "kernels/design/term_rows.h"

/* Rows whose factors are taken in turn. The additions to one factor's few sums then lie far enough
 * apart not to wait for each other. */
enum { GS_ROWS_TOGETHER = 4 };

/* Adds Z times the levels' effects, which are `step` apart, to a tile's linear predictors. */
GS_INLINE void gs_add_tile_effects(gs_term_rows z, size_t tile, const real *effects, size_t step,
                                   real *restrict eta) {
    size_t first = tile * GS_TILE_ROWS;
    for (size_t i = 0; z.plain_count && i < GS_TILE_ROWS; i += GS_ROWS_TOGETHER) {
        const uint32_t *codes = z.codes + gs_code_index(z, first, 0) + i;
        real sums[GS_ROWS_TOGETHER] = {0};
        for (size_t factor = 0; factor < z.plain_count; factor++, codes += GS_TILE_ROWS) {
            GS_UNROLL
            for (size_t k = 0; k < GS_ROWS_TOGETHER; k++)
                sums[k] += effects[codes[k] * step];
        }
        GS_UNROLL
        for (size_t k = 0; k < GS_ROWS_TOGETHER; k++)
            eta[i + k] += sums[k];
    }
    for (size_t factor = z.plain_count; factor < z.factor_count; factor++) {
        const uint32_t *codes = z.codes + gs_code_index(z, first, factor);
        const real *values = z.values + gs_value_index(z, first, factor);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            eta[i] += values[i] * effects[codes[i] * step];
    }
    for (size_t i = 0; z.row_starts && i < GS_TILE_ROWS; i++)
        eta[i] += gs_sparse_effect(z, first + i, effects, step);
}

/* Adds Z' times a tile's scores to the levels' sums, which are `step` apart. The scores of padding
 * rows must be 0. */
GS_INLINE void gs_add_tile_scores(gs_term_rows z, size_t tile, const real *scores,
                                  double *restrict sums, size_t step) {
    size_t first = tile * GS_TILE_ROWS;
    for (size_t i = 0; z.plain_count && i < GS_TILE_ROWS; i += GS_ROWS_TOGETHER) {
        const uint32_t *codes = z.codes + gs_code_index(z, first, 0) + i;
        for (size_t factor = 0; factor < z.plain_count; factor++, codes += GS_TILE_ROWS) {
            GS_UNROLL
            for (size_t k = 0; k < GS_ROWS_TOGETHER; k++)
                sums[codes[k] * step] += scores[i + k];
        }
    }
    for (size_t factor = z.plain_count; factor < z.factor_count; factor++) {
        const uint32_t *codes = z.codes + gs_code_index(z, first, factor);
        const real *values = z.values + gs_value_index(z, first, factor);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            sums[codes[i] * step] += (double)values[i] * scores[i];
    }
    for (size_t i = 0; z.row_starts && i < GS_TILE_ROWS; i++)
        for (size_t k = z.row_starts[first + i]; k < z.row_starts[first + i + 1]; k++)
            sums[z.indices[k] * step] += (double)z.sparse_values[k] * scores[i];
}

#endif
