/* Maximum likelihood for a GLM with absorbed effects. docs/internals/absorbed-method.md derives the
 * method. */
#ifndef GS_MODELS_GLM_ABSORB_FIT_H
#define GS_MODELS_GLM_ABSORB_FIT_H

#include "models/glm/absorb/sandwich.h"
#include "models/glm/aliases.h"
#include "models/glm/fit/refit.h"

typedef struct {
    const gs_coded *factors; /* their codes are checked as in design/levels/codes.h */
    size_t factor_count;
    double tolerance; /* as in gs_newton_options */
    size_t max_steps;
    double known_aux;      /* the parameter of a GS_AUX_ROW, or 0 to estimate it */
    const gs_refit *refit; /* NULL, or what to drop, hold or profile; no errors are then reported */
} gs_absorbed_options;

/* The caller supplies the arrays, zeroed. Unless a comment says otherwise, a field is as in
 * gs_glm_estimate. The effects carry the constant, so the first cutpoint is held at 0. */
typedef struct {
    gs_fit_outcome outcome;
    size_t steps, solver_iterations;
    double log_likelihood, deviance, aux_error, rounding;
    double edf;              /* with the rank of the effects */
    double pearson;          /* NaN with cutpoints */
    double within_deviance;  /* for least squares, the deviance without the slopes; else NaN */
    size_t rank, components; /* as in gs_null_space */
    bool is_rank_exact;

    double *parameters, *errors, *root; /* the covariance is the model-based one */
    gs_coef_status *coef_status;
    bool *is_absorbed; /* for each parameter: the effects alone explain its column */
    double *null_vector;

    /* For each factor, an array by level. `effects` are NaN for a level with no rows, and are
     * normalised by gs_normalise_effects. `null_effects` complete `null_vector`. */
    double *effects[GS_MAX_CROSSED_FACTORS], *null_effects[GS_MAX_CROSSED_FACTORS];
    int64_t *signatures[GS_MAX_CROSSED_FACTORS];
} gs_absorbed_estimate;

/* The model must have local rows, one linear predictor and no intercept. `scores` must be zeroed.
 * Release its rows even if this fails. */
gs_status gs_fit_absorbed(const gs_glm *model, const gs_absorbed_options *options,
                          gs_absorbed_estimate *estimate, gs_absorbed_scores *scores,
                          gs_call *call);

#endif
