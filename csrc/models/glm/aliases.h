/* Finding aliased columns: those that are linear combinations of earlier columns. */
#ifndef GS_MODELS_GLM_ALIASES_H
#define GS_MODELS_GLM_ALIASES_H

#include "linalg/host/factorisation.h"
#include "models/glm/model.h"

/* Whether a parameter could be estimated, and if not, why. */
typedef enum {
    GS_ESTIMATED,
    GS_COEF_ALIASED,   /* its column is a combination of earlier ones */
    GS_COEF_SEPARATED, /* it changes along a direction in which the likelihood rises for ever */
} gs_coef_status;

/* Computes X'X over the active rows (GS_GRAM in query.h), or estimates it from the subsample. */
gs_status gs_glm_unweighted_gram(const gs_glm *model, bool uses_subsample, double *gram,
                                 gs_call *call);

/* Tests whether X'X alone shows that no non-constant column is aliased. `ignored` is as in
 * gs_glm_find_aliases. */
gs_status gs_glm_test_full_rank(const gs_glm *model, const double *gram, const bool *ignored,
                                bool *has_full_rank, gs_call *call);

/* Marks the aliased columns. `gram` comes from gs_glm_unweighted_gram. `ignored` and `aliased` have
 * an entry for each parameter of a user's coefficient block (model.h). Ignored parameters take no
 * part, and `ignored` may be NULL. With `has_constant`, a column of ones is put before all the
 * others. Weights do not matter, unless they are 0.
 *
 * `null_vector` is NULL, or is zeroed and has an entry for a constant and for each column of X. It
 * receives a vector that tests new rows: its product with a row lies in [-1, 1] if the row's
 * aliased columns are the same combinations of the others as in the data.
 *
 * `f` must have the size of X'X. If it is left with no dropped column, it is the factorisation of
 * X'X. */
gs_status gs_glm_find_aliases(const gs_glm *model, const double *gram, const bool *ignored,
                              bool has_constant, bool *aliased, double *null_vector,
                              gs_factorisation *f, gs_call *call);

/* The norm of a column's rounding error, from its lengths with and without its centre subtracted.
 */
double gs_column_noise(gs_dtype storage, double centred_length, double length);

/* Whether a column is aliased, if its residual on the others has the norm `remainder`. `noise` is
 * that of all the columns involved. */
bool gs_is_explained(double remainder, double centred_length, double noise);

/* The multiple of an aliased stored column's relation that goes into the null vector. */
double gs_null_vector_weight(const gs_glm_design *design, size_t column);

#endif
