/* The step that maximises a quadratic model of a function within its cones (cones.h). */
#ifndef GS_INFER_OPTIMIZE_CONE_STEP_H
#define GS_INFER_OPTIMIZE_CONE_STEP_H

#include "infer/optimize/cone_target.h"

typedef struct {
    gs_local_frame frame;
    gs_cone_spectrum scratch;
    double *factor; /* the curvature's Cholesky factor, with the cones in local coordinates */
    double *step;
    double distance;  /* its length in standard errors */
    double max_local; /* its largest local coordinate */
    bool is_damped;   /* the curvature was not positive definite, so its diagonal was raised */
} gs_cone_step;

gs_cone_step gs_cone_step_new(const gs_cone_space *space, gs_arena *arena);

gs_status gs_find_cone_step(gs_cone_step *step, const gs_cone_target *target,
                            const gs_cone_point *from, const double *curvature, gs_call *call);

/* After that, writes a square root of the inverse curvature's block for the cones. */
gs_status gs_cone_error_root(const gs_cone_step *step, const gs_cone_space *space, double *root,
                             gs_call *call);

#define GS_MIN_DAMPING 1e-3

/* Factors a symmetric matrix, after adding `damping` times (|diagonal| + `scales`) to its diagonal.
 * The damping is raised from its value on entry until the sum is safely positive definite. */
gs_status gs_factor_damped(const double *matrix, size_t n, const double *scales, double *factor,
                           double *damping, gs_call *call);

#endif
