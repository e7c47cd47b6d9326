/* Moving the transport's *anchor*: the point of the posterior at which it is frozen. */
#ifndef GS_MODELS_GLMM_SAMPLE_ANCHOR_H
#define GS_MODELS_GLMM_SAMPLE_ANCHOR_H

#include "models/glmm/sample/posterior.h"

/* A transport that was frozen further than this from a point suits it less well. */
static const double gs_stale_distance = 0.1;

/* The largest change between two points of theta, of a cutpoint, of the log of a sigma or shape, or
 * of what one column adds to the predictor, in the link's units. A linear model's transport does
 * not depend on its coefficients, so those do not count. It calls gs_locate_point. */
double gs_point_distance(const gs_mixed_posterior *posterior, const double *a, const double *b);

/* Completes a transport that has been frozen and coupled near this point. It drops the couplings
 * that are not worth their cost, and sets the latent part's metric. */
gs_status gs_settle_anchor(gs_mixed_posterior *posterior, gs_freezer *freezer, const double *point,
                           gs_call *call);

/* The `reanchor` of infer/mcmc/latent.h. Laplace's approximation can put the mode far from the
 * posterior's mean, as when levels have few binary outcomes. */
gs_status gs_reanchor(void *posterior, const double *point, gs_call *call);

#endif
