/* Maximising a log-likelihood over free parameters and covariance matrices (cones.h).
 *
 * Quasi-Newton steps, which stay within the cones, find the ranks and come near the maximum. The
 * Hessian is then computed once. Newton's steps finish the search, and it gives the errors. */
#ifndef GS_INFER_OPTIMIZE_CONE_SEARCH_H
#define GS_INFER_OPTIMIZE_CONE_SEARCH_H

#include "infer/optimize/cone_hessian.h"

typedef enum { GS_CONES_CONVERGED, GS_CONES_MAX_STEPS, GS_CONES_STALLED } gs_cone_outcome;

typedef struct {
    gs_cone_point at; /* the caller sets its point, at which the value must be finite */
    gs_cone_hessian hessian;
    gs_cone_step step; /* from the approximate curvature, where the Hessian was computed */
    double *curvature; /* the target's last */
    size_t steps;
    double distance; /* from the maximum, in standard errors */
    gs_cone_outcome outcome;
} gs_cone_search;

gs_cone_search gs_cone_search_new(const gs_cone_space *space, gs_arena *arena);

/* `at.value` must be the target's last value. On return, its last gradient was at `at`. `tolerance`
 * is in standard errors. */
gs_status gs_search_cones(gs_cone_search *search, const gs_cone_target *target, double tolerance,
                          size_t max_steps, gs_call *call);

#endif
