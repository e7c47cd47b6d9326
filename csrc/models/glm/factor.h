/* Factors of an information matrix. Forming the matrix squares the condition number of X. Where
 * that would lose too many digits, the factor comes from a QR decomposition of the weighted rows
 * instead. */
#ifndef GS_MODELS_GLM_FACTOR_H
#define GS_MODELS_GLM_FACTOR_H

#include "models/glm/ask.h"

/* Computes the upper triangular R for which R'R is the query's matrix, by QR on the host. A
 * negative weight is taken as 0. */
gs_status gs_glm_r_factor(const gs_glm *model, const gs_query *query, double *r, gs_call *call);

/* Computes by QR the lower triangular L for which L L' is the query's matrix, in the coordinates
 * that `to_standardized` maps from. */
gs_status gs_glm_precise_factor(const gs_glm *model, const gs_query *query,
                                const gs_sparse *to_standardized, double *l, gs_call *call);

/* Whether a Cholesky factor is accurate enough for standard errors, given its
 * gs_error_amplification. */
bool gs_glm_trusts_cholesky(const gs_glm_design *design, double amplification);

/* Computes L by Cholesky's method if that is accurate enough, and otherwise by QR. Also computes U,
 * for which U U' is the inverse of L L'. */
gs_status gs_glm_factor(const gs_glm *model, const gs_query *query,
                        const gs_sparse *to_standardized, double *l, double *u, gs_call *call);

#endif
