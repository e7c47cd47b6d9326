/* Maximum likelihood, plain or penalised. */
#ifndef GS_MODELS_GLM_FIT_FIT_H
#define GS_MODELS_GLM_FIT_FIT_H

#include "models/glm/aliases.h"
#include "models/glm/fit/outcome.h"
#include "models/glm/fit/penalty.h"
#include "models/glm/fit/refit.h"
#include "models/glm/fit/sandwich.h"

/* The caller must check that the options are compatible with each other and with the family. */
typedef struct {
    double tolerance; /* as in gs_newton_options */
    size_t max_steps;
    gs_penalty_options penalty;
    /* Only with a lasso: form no matrix. The estimate's `root`, `hat` and errors are not written.
     */
    bool is_matrix_free;
    bool firth;
    const gs_sandwich *sandwich; /* or NULL */
    double known_aux;            /* the scalar auxiliary parameter, or 0 to estimate it */
    const double *start;         /* NULL, or a user vector near the maximum */
    /* If true, a start at which some row's mean is impossible is not an error. The deviance is then
     * reported as infinite, and nothing else is reported. */
    bool may_be_impossible;
    /* NULL, or with no penalty, what to drop, hold or profile. `start` is then the full model's
     * estimates. No errors are reported, and the deviance includes any Firth's term. */
    const gs_refit *refit;
} gs_fit_options;

/* The caller supplies the arrays, zeroed and sized for the p user parameters. The entries of an
 * aliased parameter stay 0. */
typedef struct {
    gs_fit_outcome outcome;
    size_t steps;
    double log_likelihood, deviance;
    /* Effective degrees of freedom; with no penalty, the number of estimated coefficients and
     * cutpoints. */
    double edf;
    double aux_error; /* the standard error of the scalar auxiliary parameter */
    double rounding;  /* as in rounding.h, in standard errors at a dispersion of 1 */
    double min_ratio; /* as in gs_glm_sandwich */
    double *parameters;
    gs_coef_status *coef_status;
    /* `root` is a p by p matrix C, where C C' is the covariance of the coefficients and cutpoints.
     * That is the sandwich estimate if one was asked for, and otherwise the model-based one at a
     * dispersion of 1. `errors` are the standard errors: the norms of the rows of C. */
    double *root, *errors;
    /* The last `unbounded_count` of the first `edf` columns of `root` are the directions of levels
     * with no events, whose variance is all but infinite. */
    size_t unbounded_count;
    bool has_run_off; /* the search found separation that the counts of events did not show */
    /* NULL, or in a fit with a sandwich, the model-based standard errors. */
    double *plain_errors;
    /* Room for p coefficient blocks of a gs_hat, or NULL for a family with classes. */
    double *hat;
    size_t hat_count;
    double *null_vector; /* as in gs_glm_find_aliases */
} gs_glm_estimate;

gs_status gs_glm_fit(const gs_glm *model, const gs_fit_options *options, gs_glm_estimate *estimate,
                     gs_call *call);

#endif
