/* What turns minus half a deviance into a log-likelihood:
 *
 *     log-likelihood = precision(shape) * -deviance / 2 + saturated(shape) + constant
 *
 * None of it depends on X, so the host computes it, in float64. "Shape" is the last parameter,
 * which for a Gaussian is sigma. */
#ifndef GS_MODELS_GLM_SATURATED_H
#define GS_MODELS_GLM_SATURATED_H

#include "models/glm/data/row_data.h"

/* A row's saturated term depends on its key: a negative binomial's y, or a gamma's weight. Rows
 * with the same key are counted together, and many keys are condensed to a few. */
typedef struct {
    const gs_family *family;
    double constant;
    size_t count;
    double *keys, *totals;
} gs_saturated;

gs_status gs_saturated_init(gs_saturated *saturated, const gs_glm_design *design,
                            const gs_row_data *row_data, gs_arena *arena, gs_call *call);

/* A key, and how often its term counts. */
typedef struct {
    double key, times;
} gs_key_count;
typedef gs_key_count gs_key_reader(const gs_family *family, const void *context, size_t i);

/* Fills in the keys and totals, from `count` keys that may repeat. */
gs_status gs_saturated_count(gs_saturated *saturated, size_t count, gs_key_reader *read,
                             const void *context, gs_arena *arena, gs_call *call);

/* 1 / sigma^2 for a Gaussian, the shape for a gamma, and otherwise 1. */
gs_derivatives gs_precision(const gs_family *family, double aux);

/* Over all the rows, with the constant. */
gs_derivatives gs_saturated_sum(const gs_saturated *saturated, double aux);

/* One row's part of the constant, and of the rest. Both are 0 for a row that does not count. */
double gs_row_constant(const gs_family *family, const gs_row_data *row_data, size_t row);
double gs_row_saturated(const gs_family *family, const gs_row_data *row_data, size_t row,
                        double aux);

#endif
