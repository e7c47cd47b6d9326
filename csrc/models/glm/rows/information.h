/* Information matrices: X'WX, and its like for rows with several channels (rows.h).
 *
 * Each row has a weight for each pair of its channels. A pair of predictors gives a block X'WX, and
 * a predictor with an extra gives X'w. They are in stored coordinates, with the design's weights
 * and a dispersion of 1. */
#ifndef GS_MODELS_GLM_ROWS_INFORMATION_H
#define GS_MODELS_GLM_ROWS_INFORMATION_H

#include "models/glm/query.h"
#include "models/glm/rows/rows.h"

/* A query for such a matrix. GS_GEOMETRY has no vector. */
static inline gs_query gs_information_at(gs_information_kind kind, const double *stored) {
    return (gs_query){
        .kind = GS_MATRIX, .count = stored != NULL, .stored = stored, .information = kind};
}

/* The matrix, pulled through a map to stored vectors. */
gs_status gs_glm_information(const gs_glm *model, const gs_query *query, const gs_sparse *to_stored,
                             double *matrix, gs_call *call);

/* A block's work on such a query. */
typedef struct {
    gs_information_kind kind;
    const double *stored;
    size_t size, channels; /* the rows of the matrix, and the channels that take part */
    gs_glm_rows rows;
    /* For GS_OUTER: each row's weight, in place of the design's. The scores are then in units of
     * y_scale, since their squares may have to fit float32. */
    const double *emphasis;
    double *probed; /* for GS_GEOMETRY: NULL, or the residuals of probe.h */
} gs_information;

gs_status gs_information_init(gs_information *wanted, const gs_glm *block, const gs_query *query,
                              gs_arena *arena, gs_call *call);

/* What a row's matrix is multiplied by. */
double gs_information_weight(const gs_information *wanted, const gs_glm_tile *tile, size_t i);

/* A block's answer to a query, with an arena for its scratch. */
typedef gs_status gs_block_answer(const gs_glm *block, const gs_query *query, double *answer,
                                  gs_arena *arena, gs_call *call);
gs_block_answer gs_block_matrix;

#endif
