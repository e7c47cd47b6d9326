/* Priors, and the posterior that they make of a likelihood. */
#ifndef GS_INFER_PRIOR_H
#define GS_INFER_PRIOR_H

#include "infer/target.h"
#include "linalg/map.h"

typedef enum { GS_PRIOR_FLAT, GS_PRIOR_NORMAL } gs_prior_kind;

typedef struct {
    gs_prior_kind kind;
    double location, scale;
} gs_prior;

/* Prior i holds for output i of `quantities`, a square map of the likelihood's parameters. The
 * target's value omits the priors' constants. It is for one thread at a time, and lives in `arena`,
 * with its own copies of the priors and the map. */
gs_status gs_posterior_target(const gs_target *likelihood, const gs_prior *priors,
                              const gs_map *quantities, gs_arena *arena, gs_target *target,
                              gs_call *call);

#endif
