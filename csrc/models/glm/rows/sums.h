/* A block's answers to the lesser queries of query.h. */
#ifndef GS_MODELS_GLM_ROWS_SUMS_H
#define GS_MODELS_GLM_ROWS_SUMS_H

#include "models/glm/rows/information.h"

gs_block_answer gs_block_firth, gs_block_excess, gs_block_shape, gs_block_pearson;

/* GS_SHAPE for rows that have been evaluated, at any shape. */
gs_status gs_sum_by_shape(const gs_glm_rows *rows, double shape, double *answer, gs_call *call);

#endif
