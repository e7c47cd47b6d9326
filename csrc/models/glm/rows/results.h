/* Results that have a value for each row. */
#ifndef GS_MODELS_GLM_ROWS_RESULTS_H
#define GS_MODELS_GLM_ROWS_RESULTS_H

#include "models/glm/query.h"
#include "models/glm/rows/rows.h"

typedef enum {
    GS_ROW_PREDICTORS,
    GS_ROW_SCORES, /* the derivative of the log-likelihood by each predictor */
    /* With constants, weights and frequencies, so that the rows sum to the log-likelihood. */
    GS_ROW_LIKELIHOOD,
    /* Residuals include the variance weights, but not the frequencies or the dispersion. A family
     * with classes has only deviance residuals, which are then never negative. An inactive row gets
     * 0 if its deviance or Pearson residual is undefined. */
    GS_ROW_DEVIANCE_RESIDUAL,
    GS_ROW_PEARSON_RESIDUAL,
    GS_ROW_WORKING_RESIDUAL,
    GS_ROW_RESULT_COUNT
} gs_row_result;

extern const char *const gs_row_result_names[GS_ROW_RESULT_COUNT];

/* Computes the result at each of `count` user vectors, and writes them consecutively. */
gs_status gs_glm_row_results(const gs_glm *model, gs_row_result result, size_t count,
                             const double *parameters, double *values, gs_call *call);

/* The residual of the given kind, for row i of a tile. */
double gs_residual(gs_row_result result, const gs_glm_tile *tile, size_t i);

/* Computes each row's leverage. The family must not have classes. */
gs_status gs_glm_leverage(const gs_glm_rows *rows, gs_hat hat, double *leverage, gs_call *call);

#endif
