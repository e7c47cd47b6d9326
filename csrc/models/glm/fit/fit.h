/* Maximum likelihood, plain or penalised. */
#ifndef GS_MODELS_GLM_FIT_FIT_H
#define GS_MODELS_GLM_FIT_FIT_H

#include "models/glm/aliases.h"
#include "models/glm/fit/outcome.h"
#include "models/glm/fit/penalty.h"
#include "models/glm/fit/sandwich.h"

/* The caller sees to it that they make sense together, and for the family. */
typedef struct {
    double tolerance; /* as in gs_newton_options */
    size_t max_steps;
    gs_penalty_options penalty;
    bool firth;
    const gs_sandwich *sandwich; /* or NULL */
    double known_aux;            /* or 0, to estimate it */
    const double *start;         /* NULL, or a natural vector that is near the maximum */
    /* A start at which some row is impossible is then no error: the deviance is infinite, and
     * nothing else is reported. */
    bool may_be_impossible;
} gs_fit_options;

/* The caller supplies the arrays, zeroed, for p natural parameters. An aliased one's entries stay
 * 0. */
typedef struct {
    gs_fit_outcome outcome;
    size_t steps;
    double log_likelihood, deviance;
    double edf; /* the estimated coefficients and cutpoints, or their effective number */
    double aux_error;
    double rounding;  /* as in rounding.h, in standard errors at a dispersion of 1 */
    double min_ratio; /* as in gs_glm_sandwich */
    double *parameters;
    gs_coef_status *coef_status;
    /* p by p, with root root' the covariance of the coefficients and cutpoints: at a dispersion of
     * 1, or the sandwich's. `errors` are the lengths of its rows. */
    double *root, *errors;
    double *plain_errors; /* NULL, or with a sandwich the errors without it */
    double *hat;          /* p blocks for gs_glm_leverage; NULL for a family with classes */
    double *null_vector;  /* as in gs_glm_find_aliases */
} gs_glm_estimate;

gs_status gs_glm_fit(const gs_glm *model, const gs_fit_options *options, gs_glm_estimate *estimate,
                     gs_call *call);

#endif
