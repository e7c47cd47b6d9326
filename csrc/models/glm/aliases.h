/* Finding the columns that earlier ones already explain. */
#ifndef GS_MODELS_GLM_ALIASES_H
#define GS_MODELS_GLM_ALIASES_H

#include "models/glm/model.h"

/* What became of a natural parameter. */
typedef enum {
    GS_ESTIMATED,
    GS_COEF_ALIASED,   /* its column is a combination of earlier ones */
    GS_COEF_SEPARATED, /* it moves along a direction in which the likelihood rises for ever */
} gs_coef_status;

/* The matrix of GS_GRAM in query.h, in `arena`, or its estimate from the sample. */
gs_status gs_glm_unweighted_gram(const gs_glm *model, bool uses_subsample, gs_arena *arena,
                                 double **gram, gs_call *call);

/* Whether that matrix alone shows that no column that varies is aliased. `ignored` is as below. */
gs_status gs_glm_test_full_rank(const gs_glm *model, const double *gram, const bool *ignored,
                                bool *has_full_rank, gs_call *call);

/* Both arrays are for the parameters of a natural block. Those that are `ignored`, which may be
 * NULL, take no part. With `has_constant`, a column of ones goes before them all. Weights do not
 * matter, unless they are 0.
 *
 * `witness` is NULL, or comes zeroed with a place for a constant and each column of X. Its product
 * with a row is within 1 of 0 if the row's aliased columns are what the others explain. */
gs_status gs_glm_find_aliases(const gs_glm *model, const double *gram, const bool *ignored,
                              bool has_constant, bool *aliased, double *null_vector, gs_call *call);

#endif
