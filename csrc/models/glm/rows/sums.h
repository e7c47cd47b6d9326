/* A row chunk's answers to GS_FIRTH, GS_RESIDUAL_PRODUCT, GS_AUX_DERIVATIVES, GS_PEARSON and
 * GS_EVENT_COUNTS (query.h). */
#ifndef GS_MODELS_GLM_ROWS_SUMS_H
#define GS_MODELS_GLM_ROWS_SUMS_H

#include "models/glm/rows/information.h"

gs_chunk_answer gs_chunk_firth, gs_chunk_residual_product, gs_chunk_aux_derivatives,
    gs_chunk_pearson, gs_chunk_event_counts;

/* Answers GS_AUX_DERIVATIVES at any value of `aux`, from linear predictors that are already
 * computed. */
gs_status gs_sum_aux_derivatives(const gs_glm_rows *rows, double aux, double *answer,
                                 gs_call *call);

#endif
