/* A family's terms for one tile of rows, on the host. `real` is the includer's. */
#ifndef GS_MODELS_GLM_PASSES_TERMS_H
#define GS_MODELS_GLM_PASSES_TERMS_H

#include "backend/cpu/simd.h"
#include "kernels/math/real.h"
#include "models/glm/data/design.h"

typedef struct {
    const real *y, *trials; /* trials may be NULL */
    const real *eta;        /* a tile for each predictor */
    const real *row_parameters;
    /* Memory would be idle meanwhile, so these bytes are asked for, a few at a time. */
    const char *ahead;
    size_t ahead_bytes;
} gs_tile_input;

/* As gs_row, and not yet weighted. */
typedef struct {
    real value[GS_TILE_ROWS], score[GS_TILE_ROWS], weight[GS_TILE_ROWS], expected[GS_TILE_ROWS];
    real aux_score[GS_TILE_ROWS], cross_weight[GS_TILE_ROWS], aux_weight[GS_TILE_ROWS];
    real max_eta[GS_TILE_ROWS], other_odds[GS_TILE_ROWS]; /* a multinomial's gs_softmax */
} gs_tile_terms;

typedef struct {
    /* For a multinomial, only the value and the softmax. */
    void (*find)(const gs_glm_design *design, const gs_tile_input *input, gs_tile_terms *terms);

    /* After that, a multinomial's chances and scores for one predictor. */
    void (*find_class)(const gs_tile_input *input, const gs_tile_terms *terms, size_t predictor,
                       real *probabilities, real *scores);
} gs_terms_loops;

/* Those for the compute type that `real` is in the includer. */
#ifdef GS_SIMD_VARIANT
extern const gs_terms_loops GS_SIMD_SYMBOL(gs_terms_loops);
#endif

#endif
