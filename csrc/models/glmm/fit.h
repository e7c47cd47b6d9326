/* Fitting a mixed model, and reading its estimates on the user's scale. */
#ifndef GS_MODELS_GLMM_FIT_H
#define GS_MODELS_GLMM_FIT_H

#include "models/glmm/laplace.h"
#include "models/glmm/linear.h"

/* A zeroed struct may be released. It must not be moved. */
typedef struct {
    gs_mixed_problem problem;
    bool is_linear;
    gs_linear_mixed linear;
    gs_laplace laplace;
} gs_mixed_fit;

/* The input must outlive the fit. Release the fit even if this fails. */
gs_status gs_fit_mixed(gs_mixed_fit *fit, const gs_mixed_input *input, gs_call *call);
void gs_mixed_fit_release(gs_mixed_fit *fit);

/* Whether the edge of the possible means is the likely cause, if the fit has not converged. */
static inline bool gs_is_at_edge(const gs_mixed_fit *fit) {
    return fit->laplace.search.has_met_edge && gs_has_edge(fit->problem.rows.design->family);
}

#endif
