/* A gs_factor for a lasso fit that forms no matrix. It reaches the curvature through products with
 * vectors, each of which is a pass over the rows. */
#ifndef GS_MODELS_GLM_FIT_MATRIX_FREE_H
#define GS_MODELS_GLM_FIT_MATRIX_FREE_H

#include "infer/optimize/large_lasso.h"
#include "models/glm/fit/penalty.h"
#include "models/glm/rows/curvature.h"

typedef struct {
    gs_factor base;
    gs_objective *objective;
    /* NULL, or the map to optimizer coordinates from the search's, as in symmetric_lasso.h. */
    const gs_sparse *contrasts;
    gs_ties ties;
    size_t size; /* of the search's vectors */
    const double *penalties;
    double *ridge, *diagonal;
    double *first_limits, *limits; /* as in gs_large_lasso */
    /* In optimizer coordinates: each column's weighted mean, if its block has an intercept or there
     * are cutpoints. The operator's columns are centred by these, which keeps them from all being
     * correlated with the constant. */
    double *means;
    double epsilon, rank_tolerance, max_residual;
    bool is_solved; /* the last step was as accurate as it should be */
    gs_query query;
    gs_row_curvature kept;
    double *standardized, *answer, *moments, *optimizer, *scratch, *gradient;
} gs_matrix_free;

/* The objective and the penalty must outlive the factor. Release it even if this fails. */
gs_status gs_matrix_free_init(gs_matrix_free *factor, gs_objective *objective,
                              const gs_sparse *contrasts, const gs_penalty *penalty,
                              gs_arena *arena, gs_call *call);
void gs_matrix_free_release(gs_matrix_free *factor);

/* The effective degrees of freedom at a point, as gs_effective_size gives them for the parameters
 * that the lasso has not set to 0. */
gs_status gs_matrix_free_edf(gs_matrix_free *factor, const double *point, double *edf,
                             gs_call *call);

/* Replaces X'z, in optimizer coordinates, by the rough least-squares coefficients of z. */
gs_status gs_matrix_free_regress(gs_matrix_free *factor, double *products, gs_call *call);

#endif
