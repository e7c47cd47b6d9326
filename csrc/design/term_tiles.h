/* The CPU's loops over one tile of a design's terms. They are for *_simd.c files. */
#ifndef GS_DESIGN_TERM_TILES_H
#define GS_DESIGN_TERM_TILES_H

#include <stddef.h>

#include "kernels/design/term_rows.h"

/* Adds Z times the levels' effects, which are `step` apart, to a tile's linear predictors. */
GS_INLINE void gs_add_tile_effects(gs_term_rows z, size_t tile, const real *effects, size_t step,
                                   real *restrict eta) {
    size_t first = tile * GS_TILE_ROWS;
    const uint32_t *codes = z.codes;
    for (size_t factor = 0; factor < z.factor_count; factor++) {
        size_t at = gs_code_index(z, first, factor);
        if (factor < z.plain_count) {
            for (size_t i = 0; i < GS_TILE_ROWS; i++)
                eta[i] += effects[codes[at + i] * step];
            continue;
        }
        const real *values = z.values + gs_value_index(z, first, factor);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            eta[i] += values[i] * effects[codes[at + i] * step];
    }
    for (size_t i = 0; z.row_starts && i < GS_TILE_ROWS; i++)
        eta[i] += gs_sparse_effect(z, first + i, effects, step);
}

/* Adds Z' times a tile's scores to the levels' sums, which are `step` apart. The scores of padding
 * rows must be 0. */
GS_INLINE void gs_add_tile_scores(gs_term_rows z, size_t tile, const real *scores,
                                  double *restrict sums, size_t step) {
    size_t first = tile * GS_TILE_ROWS;
    for (size_t factor = 0; factor < z.factor_count; factor++) {
        const uint32_t *codes = z.codes + gs_code_index(z, first, factor);
        if (factor < z.plain_count) {
            for (size_t i = 0; i < GS_TILE_ROWS; i++)
                sums[codes[i] * step] += scores[i];
            continue;
        }
        const real *values = z.values + gs_value_index(z, first, factor);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            sums[codes[i] * step] += (double)values[i] * scores[i];
    }
    for (size_t i = 0; z.row_starts && i < GS_TILE_ROWS; i++)
        for (size_t k = z.row_starts[first + i]; k < z.row_starts[first + i + 1]; k++)
            sums[z.indices[k] * step] += (double)z.sparse_values[k] * scores[i];
}

#endif
