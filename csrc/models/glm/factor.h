/* Factors of an information matrix. Forming the matrix squares the design's condition number, so
 * where that would cost too many digits they come from a QR of the weighted rows instead. */
#ifndef GS_MODELS_GLM_FACTOR_H
#define GS_MODELS_GLM_FACTOR_H

#include "models/glm/ask.h"

/* The upper triangular R whose R'R is the matrix, by a QR on the host, a block of rows at a time.
 * A row's weight that is negative counts as 0. */
gs_status gs_glm_r_factor(const gs_glm *model, const gs_query *query, double *r, gs_call *call);

/* The same through a map to stored vectors, as a lower triangular L. */
gs_status gs_glm_precise_factor(const gs_glm *model, const gs_query *query,
                                const gs_sparse *to_standardized, double *l, gs_call *call);

/* Whether Cholesky's factor is good enough for standard errors, at that amplification. */
bool gs_glm_trusts_cholesky(const gs_glm_design *design, double amplification);

/* L by whichever way is good enough, and its inverse root U. */
gs_status gs_glm_factor(const gs_glm *model, const gs_query *query,
                        const gs_sparse *to_standardized, double *l, double *u, gs_call *call);

#endif
