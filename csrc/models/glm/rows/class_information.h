/* The information matrix of a multinomial model, and the meat of its sandwich.
 *
 * Each has a submatrix X' diag(u_a u_b) X for each pair of classes. For the meat, u_a is the root
 * of the row's weight times its score. For the information, it is that root times the class's
 * probability, and the submatrix is negated. The probabilities sum to 1, so a submatrix on the
 * diagonal is then the sum of the class's cross-products with all the others, the reference class
 * included. Nothing cancels in that sum. */
#ifndef GS_MODELS_GLM_ROWS_CLASS_INFORMATION_H
#define GS_MODELS_GLM_ROWS_CLASS_INFORMATION_H

#include "models/glm/rows/rows.h"

/* Adds a row chunk's matrix to `matrix`. `sandwich_weights` has a weight for each row of the meat,
 * and is NULL for the information. */
gs_status gs_add_class_information(const gs_glm_rows *rows, const double *sandwich_weights,
                                   double *matrix, gs_arena *arena, gs_call *call);

#endif
