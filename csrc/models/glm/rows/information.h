/* A row chunk's information matrix: X'WX, generalised to rows with several components (rows.h).
 *
 * Each row has a weight for each pair of its components. Two linear predictors give a submatrix
 * X'WX. A linear predictor and an auxiliary parameter give a vector X'w. The matrix is in
 * standardized coordinates, with the scaled weights and a dispersion of 1. */
#ifndef GS_MODELS_GLM_ROWS_INFORMATION_H
#define GS_MODELS_GLM_ROWS_INFORMATION_H

#include "models/glm/query.h"
#include "models/glm/rows/rows.h"

/* What a row chunk needs to compute such a matrix, or its R factor. */
typedef struct {
    gs_information_kind kind;
    const double *standardized;
    /* The matrix's dimension, and the number of components that take part. */
    size_t size, components;
    gs_glm_rows rows;
    /* For GS_SCORE_PRODUCTS: a weight for each row, which replaces its scaled weight. It includes a
     * factor 1 / y_scale^2, because the squared scores may have to fit in float32. */
    const double *sandwich_weights;
    double *probe_residuals; /* for GS_GRAM: NULL, or the residuals of probe.h */
} gs_information;

gs_status gs_information_init(gs_information *information, const gs_glm *chunk,
                              const gs_query *query, gs_arena *arena, gs_call *call);

/* The weight that multiplies the contribution of row i of the tile. */
double gs_information_weight(const gs_information *information, const gs_glm_tile *tile, size_t i);

/* Computes a row chunk's answer to a query. The arena is for temporaries. */
typedef gs_status gs_chunk_answer(const gs_glm *chunk, const gs_query *query, double *answer,
                                  gs_arena *arena, gs_call *call);
gs_chunk_answer gs_chunk_information;

#endif
