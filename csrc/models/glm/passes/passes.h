/* The passes over a design. They take stored vectors (data/design.h), and give minus half the
 * deviance and its derivatives, with the design's weights and a dispersion of 1. */
#ifndef GS_MODELS_GLM_PASSES_PASSES_H
#define GS_MODELS_GLM_PASSES_PASSES_H

#include "models/glm/data/design.h"

/* A stored vector's settings, as in kernels/glm/layout.h, with `shift` taken off the cutpoints. */
void gs_glm_row_parameters(const gs_glm_design *design, const double *standardized, double shift,
                           double *row_parameters);

/* The value and gradient of `count` vectors: gs_glm_total_count totals for each. */
gs_status gs_glm_totals(const gs_glm_design *design, size_t count, const double *standardized,
                        double *totals, gs_call *call);

/* X times `count` blocks of coefficients, in tiles with the padding. With `wants_squares`, each
 * row's sum of the squares of those instead. */
gs_status gs_glm_products(const gs_glm_design *design, size_t count, const double *coef_blocks,
                          bool wants_squares, double *result, gs_call *call);

/* Each row's weight, for a family with one predictor. The caller releases `weights`, whatever the
 * status. */
gs_status gs_glm_row_weights(const gs_glm_design *design, const double *standardized,
                             bool wants_expected, gs_buffer *weights, gs_call *call);

/* X'WX, with the constant as column 0, into rows that lie `step` apart. */
gs_status gs_glm_gram(const gs_glm_design *design, const gs_buffer *weights, double *matrix,
                      size_t step, gs_call *call);

/* V'X for `count` vectors: a block of columns + 1 totals for each. */
gs_status gs_glm_project(const gs_glm_design *design, const gs_buffer *vectors, size_t count,
                         double *coef_blocks, gs_call *call);

#endif
