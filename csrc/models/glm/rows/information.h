/* Information matrices: X'WX, and its like for rows with several channels (rows.h).
 *
 * Each row has a weight for each pair of its channels. A pair of predictors gives a block X'WX, and
 * a predictor with an extra gives X'w. They are in stored coordinates, with the design's weights
 * and a dispersion of 1. */
#ifndef GS_MODELS_GLM_ROWS_INFORMATION_H
#define GS_MODELS_GLM_ROWS_INFORMATION_H

#include "models/glm/query.h"
#include "models/glm/rows/rows.h"

/* A block's work on such a query. */
typedef struct {
    gs_information_kind kind;
    const double *standardized;
    size_t size, components; /* the rows of the matrix, and the channels that take part */
    gs_glm_rows rows;
    /* For GS_SCORE_PRODUCTS: each row's weight, in place of the design's. The scores are then in
     * units of y_scale, since their squares may have to fit float32. */
    const double *sandwich_weights;
    double *probe_residuals; /* for GS_GRAM: NULL, or the residuals of probe.h */
} gs_information;

gs_status gs_information_init(gs_information *information, const gs_glm *chunk,
                              const gs_query *query, gs_arena *arena, gs_call *call);

/* What a row's matrix is multiplied by. */
double gs_information_weight(const gs_information *information, const gs_glm_tile *tile, size_t i);

/* A block's answer to a query, with an arena for its scratch. */
typedef gs_status gs_chunk_answer(const gs_glm *chunk, const gs_query *query, double *answer,
                                  gs_arena *arena, gs_call *call);
gs_chunk_answer gs_chunk_information;

#endif
