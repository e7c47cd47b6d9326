/* A mixed model's posterior, as a sampler's target with a latent part.
 *
 * A point has the fixed part's point (models/glm/posterior.h), before the funnel widens it, and
 * then theta (roots.h). A draw has the fixed part's, and then each block's sds and correlations. */
#ifndef GS_MODELS_GLMM_SAMPLE_POSTERIOR_H
#define GS_MODELS_GLMM_SAMPLE_POSTERIOR_H

#include "models/glm/posterior.h"
#include "models/glmm/sample/freezing.h"
#include "models/glmm/sample/funnel.h"
#include "models/glmm/sample/roots.h"

/* The model must be in float64, and have its own rows, a likelihood and one linear predictor. The
 * model and the priors must outlive the posterior. */
typedef struct {
    const gs_glm *model;
    const gs_group_input *groups;
    size_t group_count, chains;
    gs_glm_priors priors;
    const gs_covariance_prior *block_priors; /* group by group */
} gs_posterior_input;

/* A zeroed struct may be released. It must not be moved. */
typedef struct {
    gs_arena arena;
    gs_glm model; /* a copy that shares the data, in which the start may set a barrier */
    gs_mixed_density density;
    gs_glm_posterior plain; /* of the model without the effects */
    gs_group_roots roots;
    gs_funnel funnel;
    gs_target fixed, target; /* `fixed` is of the fixed part's point, given `root_entries` */
    const double *centre;    /* of the sampler's metric */
    gs_freezer *freezer;     /* set only until the sampler starts; `fixed.curvature` needs it */

    double *anchor;  /* the point at which the transport is frozen */
    double *margins; /* how far below that each coordinate is taken for the latent part's metric */
    double *located_parameters, *located_roots, *standardized; /* scratch */

    /* A row for each point of an evaluation. */
    double *root_entries, *by_roots, *fixed_points, *fixed_gradients, *log_priors;
} gs_mixed_posterior;

/* If the posterior is improper, `plain.mode` is NULL, and `coef_status`, which must be zeroed,
 * marks the cause. Otherwise the transport is not yet frozen. Release the posterior even if this
 * fails. */
gs_status gs_mixed_posterior_init(gs_mixed_posterior *posterior, const gs_posterior_input *input,
                                  gs_coef_status *coef_status, gs_call *call);
void gs_mixed_posterior_release(gs_mixed_posterior *posterior);

/* The result is valid until the next call. */
gs_mixed_point gs_locate_point(const gs_mixed_posterior *posterior, const double *point);

#endif
