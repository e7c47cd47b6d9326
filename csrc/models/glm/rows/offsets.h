/* The totals of a batch of vectors that each have their own offset. */
#ifndef GS_MODELS_GLM_ROWS_OFFSETS_H
#define GS_MODELS_GLM_ROWS_OFFSETS_H

#include "models/glm/model.h"

/* Each array has, for each vector in turn, a number for each row and linear predictor. */
typedef struct {
    const double *values; /* they replace the model's offset, and need not be finite */
    double *scores;       /* receives the derivatives of the vectors' values by them */
} gs_offsets;

/* As gs_glm_ask_totals, for a model that holds its rows. The vectors share two passes over X: one
 * for the linear predictors, and one for X' times the scores. */
gs_status gs_glm_offset_totals(const gs_glm *model, size_t count, const double *standardized,
                               gs_offsets offsets, double *totals, gs_call *call);

#endif
