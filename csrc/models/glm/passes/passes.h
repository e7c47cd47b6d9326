/* The passes over a design's rows. They take standardized vectors (data/design.h). They compute
 * minus half the deviance and its derivatives, with the scaled weights and a dispersion of 1.
 * Weights and other values for each row must be 0 in inactive rows. */
#ifndef GS_MODELS_GLM_PASSES_PASSES_H
#define GS_MODELS_GLM_PASSES_PASSES_H

#include "models/glm/data/design.h"

/* Writes the row parameters of a standardized vector, as in kernels/glm/layout.h. `shift` is
 * subtracted from the cutpoints. */
void gs_glm_row_parameters(const gs_glm_design *design, const double *standardized, double shift,
                           double *row_parameters);

/* Computes minus half the deviance, and its gradient, at `count` standardized vectors:
 * gs_glm_total_count totals for each. */
gs_status gs_glm_totals(const gs_glm_design *design, size_t count, const double *standardized,
                        double *totals, gs_call *call);

/* Computes X times `count` coefficient blocks, in tiles, with the padding rows. With
 * `wants_squares`, it computes each row's sum of the squares of those products instead. */
gs_status gs_glm_products(const gs_glm_design *design, size_t count, const double *coef_blocks,
                          bool wants_squares, double *result, gs_call *call);

/* As gs_glm_products, but leaves the result on the device, in the compute type. The caller releases
 * `result`, whatever the status. */
gs_status gs_glm_device_products(const gs_glm_design *design, size_t count,
                                 const double *coef_blocks, bool wants_squares, gs_buffer *result,
                                 gs_call *call);

/* Computes each row's working weight, for a family with one predictor. The caller releases
 * `weights`, whatever the status. */
gs_status gs_glm_row_weights(const gs_glm_design *design, const double *standardized,
                             bool wants_expected, gs_buffer *weights, gs_call *call);

/* Computes X'WX, with the constant as column 0. The rows of `matrix` are `step` apart. */
gs_status gs_glm_gram(const gs_glm_design *design, const gs_buffer *weights, double *matrix,
                      size_t step, gs_call *call);

/* Computes X'WX times a coefficient block, in one pass and without forming that matrix. */
gs_status gs_glm_multiply_gram(const gs_glm_design *design, const gs_buffer *weights,
                               const double *coef_block, double *result, gs_call *call);

/* Computes the diagonal of X'WX. */
gs_status gs_glm_gram_diagonal(const gs_glm_design *design, const gs_buffer *weights,
                               double *diagonal, gs_call *call);

/* Computes V'X. V is `vectors`: `count` columns that have a value for each row, tiled as X is. Each
 * column of V gives a block of columns + 1 totals. */
gs_status gs_glm_project(const gs_glm_design *design, const gs_buffer *vectors, size_t count,
                         double *coef_blocks, gs_call *call);

#endif
