/* The curvature of the Laplace approximation in the coefficients, without differences of its
 * gradient. Both functions need the results of the last gradient. */
#ifndef GS_MODELS_GLMM_COEFFICIENTS_H
#define GS_MODELS_GLMM_COEFFICIENTS_H

#include "models/glmm/mode.h"

/* Sets the system's `schur` to that curvature with the determinant left out. */
gs_status gs_rough_curvature(gs_mixed_problem *problem, gs_call *call);

/* Writes the sparse coefficients' curvature with the determinant's part. It is exact for one random
 * intercept. Otherwise one small term has the correlation of two rows' predictors in place of its
 * square. `adjoint` is the vector of the last adjoint pass. */
gs_status gs_sparse_curvature(const gs_mode_search *search, const double *adjoint, double *matrix,
                              gs_call *call);

#endif
