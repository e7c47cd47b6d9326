/* What a model says of each row. */
#ifndef GS_MODELS_GLM_ROWS_RESULTS_H
#define GS_MODELS_GLM_ROWS_RESULTS_H

#include "models/glm/query.h"
#include "models/glm/rows/rows.h"

typedef enum {
    GS_ROW_PREDICTORS,
    GS_ROW_SCORES,     /* of the log-likelihood, by each predictor */
    GS_ROW_LIKELIHOOD, /* with constants, weights and frequencies, so that they sum to the whole */
    /* Residuals have variance weights, and no frequencies or dispersion. A family with classes has
     * only deviance residuals, which then have no sign. A row that does not count gets 0 where it
     * has no deviance or Pearson residual. */
    GS_ROW_DEVIANCE_RESIDUAL,
    GS_ROW_PEARSON_RESIDUAL,
    GS_ROW_WORKING_RESIDUAL,
    GS_ROW_RESULT_COUNT
} gs_row_result;

extern const char *const gs_row_result_names[GS_ROW_RESULT_COUNT];

/* For `count` natural vectors, one result after another. */
gs_status gs_glm_row_results(const gs_glm *model, gs_row_result result, size_t count,
                             const double *parameters, double *values, gs_call *call);

/* One of the residuals, for a row of a tile. */
double gs_residual(gs_row_result result, const gs_glm_tile *tile, size_t i);

/* For a family with one predictor and no cutpoints. */
gs_status gs_glm_leverage(const gs_glm_rows *rows, gs_hat hat, double *leverage, gs_call *call);

#endif
