/* Factors of an information matrix. Forming the matrix squares the condition number of X. Where
 * that would lose too many digits, the factor is computed from the rows instead: by a QR
 * decomposition of them all, or by products with them (linalg/host/completion.h). */
#ifndef GS_MODELS_GLM_FACTOR_H
#define GS_MODELS_GLM_FACTOR_H

#include "linalg/host/completion.h"
#include "models/glm/ask.h"

/* An information matrix, in the coordinates that `to_standardized` maps from. */
typedef struct {
    const gs_glm *model;
    gs_query query;
    const gs_sparse *to_standardized;
    double *matrix; /* a workspace */
} gs_information_matrix;

/* A workspace holds any one of a model's matrices, in standardized coordinates or in fewer. */
static inline double *gs_glm_workspace(const gs_glm_design *design, gs_arena *arena) {
    size_t n = gs_glm_standardized_size(design);
    return gs_arena_alloc_raw(arena, gs_size_product(n, n), sizeof(double));
}

gs_status gs_glm_form_information(const gs_information_matrix *h, gs_call *call);

/* Whether a QR of the rows would take far longer than the rest of a fit. It cannot use the zeros in
 * the columns of terms. */
bool gs_glm_avoids_qr(const gs_glm *model);

/* Computes the upper triangular R for which R'R is the query's matrix, by QR on the host. A
 * negative weight is taken as 0. */
gs_status gs_glm_r_factor(const gs_glm *model, const gs_query *query, double *r, gs_call *call);

/* Whether a Cholesky factor is accurate enough for standard errors, given its amplification. */
bool gs_glm_trusts_cholesky(const gs_glm_design *design, double amplification);

/* Past this amplification, Cholesky's method cannot tell a column's residual from rounding. */
double gs_glm_max_amplification(const gs_glm_design *design);

/* Makes the source that multiplies by the formed matrix through the rows. If `to_standardized` is
 * NULL, the matrix is as the query answers it. Call gs_glm_close_source if this succeeds. */
gs_status gs_glm_open_source(const gs_information_matrix *h, gs_gram_source *source,
                             gs_arena *arena, gs_call *call);
void gs_glm_close_source(const gs_gram_source *source);

/* Replaces the factorisation of the formed matrix by a more accurate one, from the rows. */
gs_status gs_glm_improve_factor(const gs_information_matrix *h, gs_factorisation *f, gs_call *call);

/* Forms the matrix and factors it, accurately enough for standard errors. */
gs_status gs_glm_factor(const gs_information_matrix *h, gs_factorisation *f, gs_call *call);

/* Writes the coefficient blocks of a gs_hat, from a root of the inverse of the expected
 * information. There is at most one for each of the root's columns. */
gs_status gs_glm_hat(const gs_glm *model, const gs_sparse *to_standardized, const gs_root *root,
                     double *coef_blocks, size_t *count, gs_call *call);

#endif
