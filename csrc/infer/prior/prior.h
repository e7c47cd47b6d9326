/* Priors, and the posterior that they make of a likelihood. */
#ifndef GS_INFER_PRIOR_H
#define GS_INFER_PRIOR_H

#include "infer/prior/support.h"
#include "infer/target.h"
#include "linalg/host/sparse.h"

typedef enum { GS_PRIOR_FLAT, GS_PRIOR_NORMAL, GS_PRIOR_STUDENT, GS_PRIOR_GAMMA } gs_prior_kind;

typedef struct {
    gs_prior_kind kind;
    bool is_positive; /* it is truncated at 0 */
    double location, scale;
    double shape; /* Student's degrees of freedom, or the gamma's shape */
} gs_prior;

/* `quantities` and `reported` are linear maps of the likelihood's parameters. Everything here must
 * outlast the target. */
typedef struct {
    const gs_prior *priors;      /* one for each output of `quantities` */
    const gs_sparse *quantities; /* what the priors are placed on */
    const gs_support *supports;  /* one for each of the likelihood's parameters */
    const gs_sparse *reported;   /* what a sampler records */
} gs_priors;

/* Makes the posterior's target, whose parameters are the unconstrained ones of
 * infer/prior/support.h. Its value includes their Jacobian, and omits the priors' constants. The
 * target is for one thread at a time, evaluates up to `max_points` points at once, and lives in
 * `arena`. */
gs_status gs_posterior_target(const gs_target *likelihood, const gs_priors *priors,
                              size_t max_points, gs_arena *arena, gs_target *target, gs_call *call);

#endif
