/* The results of a family's row function (kernels/math/glm/row.h) for one tile, on the host. The
 * including file decides the type `real`. */
#ifndef GS_MODELS_GLM_PASSES_TERMS_H
#define GS_MODELS_GLM_PASSES_TERMS_H

#include <string.h>

#include "backend/cpu/simd.h"
#include "kernels/math/real.h"
#include "models/glm/data/design.h"

typedef struct {
    const real *y, *trials; /* trials may be NULL */
    const real *eta;        /* a tile for each predictor */
    const real *row_parameters;
    /* Bytes to prefetch, a few at a time, because memory would otherwise be idle. */
    const char *ahead;
    size_t ahead_bytes;
} gs_tile_input;

/* The fields of gs_row for each row of the tile, not yet weighted. */
typedef struct {
    real value[GS_TILE_ROWS], score[GS_TILE_ROWS], weight[GS_TILE_ROWS], expected[GS_TILE_ROWS];
    real aux_score[GS_TILE_ROWS], cross_weight[GS_TILE_ROWS], aux_weight[GS_TILE_ROWS];
    real weight_d1[GS_TILE_ROWS], weight_by_aux[GS_TILE_ROWS]; /* only from `find_third` */
    /* The fields of gs_softmax, for GS_SOFTMAX_ROW. */
    real max_eta[GS_TILE_ROWS], other_odds[GS_TILE_ROWS];
} gs_tile_terms;

typedef struct {
    /* Computes the terms. For GS_SOFTMAX_ROW, it computes only `value`, `max_eta` and
     * `other_odds`. */
    void (*find)(const gs_glm_design *design, const gs_tile_input *input, gs_tile_terms *terms);

    /* Computes what `find` does, and also `weight_d1` and, with the other aux fields,
     * `weight_by_aux`. It is NULL in single precision, and does not take a GS_SOFTMAX_ROW. */
    void (*find_third)(const gs_glm_design *design, const gs_tile_input *input,
                       gs_tile_terms *terms);

    /* For GS_SOFTMAX_ROW, after `find`: computes the probabilities and scores of one predictor's
     * class. */
    void (*find_class)(const gs_tile_input *input, const gs_tile_terms *terms, size_t predictor,
                       real *probabilities, real *scores);
} gs_terms_loops;

/* Fills a tile with `count` of the source's values from `first` on, and then with `absent`. The
 * source may be NULL. */
GS_INLINE void gs_load_tile(const real *source, size_t first, size_t count, real absent,
                            real *tile) {
    if (source && count == GS_TILE_ROWS) {
        memcpy(tile, source + first, GS_TILE_ROWS * sizeof *tile);
        return;
    }
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        tile[i] = absent;
    if (source)
        memcpy(tile, source + first, count * sizeof *tile);
}

/* The loops for the including file's instruction set and compute type. */
#ifdef GS_SIMD_VARIANT
extern const gs_terms_loops GS_SIMD_SYMBOL(gs_terms_loops);
#endif

#endif
