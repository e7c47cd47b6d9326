/* The terms that turn minus half a deviance into a log-likelihood:
 *
 *     log-likelihood = precision(aux) * -deviance / 2 + saturated(aux) + constant
 *
 * Here aux is the scalar auxiliary parameter. Only the deviance depends on X, so the host computes
 * the other terms, in float64. */
#ifndef GS_MODELS_GLM_SATURATED_H
#define GS_MODELS_GLM_SATURATED_H

#include "models/glm/data/row_data.h"

/* A row's saturated term depends on the row only through a key, such as y or the weight. Rows with
 * equal keys are counted together, and a long list of keys is condensed to a short one
 * (condense.h). */
typedef struct {
    const gs_family *family;
    double constant;
    size_t count;
    double *keys, *totals;
} gs_saturated;

gs_status gs_saturated_init(gs_saturated *saturated, const gs_glm_design *design,
                            const gs_row_data *row_data, gs_arena *arena, gs_call *call);

/* A key, and the factor by which its term is multiplied in the sum. */
typedef struct {
    double key, times;
} gs_key_count;
typedef gs_key_count gs_key_reader(const gs_family *family, const void *context, size_t i);

/* Fills in the keys and totals, from `count` keys that may repeat. */
gs_status gs_saturated_count(gs_saturated *saturated, size_t count, gs_key_reader *read,
                             const void *context, gs_arena *arena, gs_call *call);

/* 1 / dispersion at this value of the auxiliary parameter, or 1 if the family has no such
 * parameter. */
gs_derivatives gs_precision(const gs_family *family, double aux);

/* saturated(aux) + constant, summed over all the rows. */
gs_derivatives gs_saturated_sum(const gs_saturated *saturated, double aux);

/* One row's part of the constant. It is 0 for an inactive row. */
double gs_row_constant(const gs_family *family, const gs_row_data *row_data, size_t row);

/* One row's part of saturated(aux). It is 0 for an inactive row. */
double gs_row_saturated(const gs_family *family, const gs_row_data *row_data, size_t row,
                        double aux);

#endif
