/* Priors, and the posterior that they make of a likelihood. */
#ifndef GS_INFER_PRIOR_H
#define GS_INFER_PRIOR_H

#include "infer/prior/density.h"
#include "infer/prior/horseshoe.h"
#include "infer/prior/support.h"
#include "infer/target.h"
#include "linalg/host/sparse.h"

/* `quantities` and `reported` are linear maps of the likelihood's parameters. Everything here must
 * outlast the target. */
typedef struct {
    const gs_prior *priors;      /* one for each output of `quantities` */
    const gs_sparse *quantities; /* what the priors are placed on */
    const gs_support *supports;  /* one for each of the likelihood's parameters */
    const gs_sparse *reported;   /* what a sampler records */
    gs_horseshoe *horseshoe;     /* or NULL; gs_posterior_adapt changes it */
} gs_priors;

/* Makes the posterior's target. A point has the unconstrained form of each of the likelihood's
 * parameters (support.h), and then any horseshoe's scales. The value includes the Jacobian, and
 * omits the priors' constants. `report` writes the outputs of `reported`, and then any horseshoe's
 * tau and c. The matrix that `curvature` is given must also have the room that the likelihood's
 * needs.
 *
 * The target is for one thread at a time, evaluates up to `max_points` points at once, and lives in
 * `arena`. */
gs_status gs_posterior_target(const gs_target *likelihood, const gs_priors *priors,
                              size_t max_points, gs_arena *arena, gs_target *target, gs_call *call);

/* Writes the likelihood's parameters at a point of such a target. */
void gs_posterior_parameters(const gs_target *target, const double *point, double *parameters);

/* The inverse: changes the start of `point` so that it has these parameters, given its scales. */
void gs_posterior_point(const gs_target *target, const double *parameters, double *point);

/* Suits any horseshoe's coordinates to the likelihood's curvature at a point, and changes the point
 * so that it keeps its meaning. Other points lose theirs. `matrix` is as for `curvature`. */
gs_status gs_posterior_adapt(const gs_target *target, double *point, double *matrix, gs_call *call);

#endif
