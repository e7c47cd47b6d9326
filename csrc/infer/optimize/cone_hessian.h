/* The Hessian of a function with cones (cones.h), by differences of its gradient. It covers the
 * directions that keep each matrix's rank, so a variance of 0 is held there. */
#ifndef GS_INFER_OPTIMIZE_CONE_HESSIAN_H
#define GS_INFER_OPTIMIZE_CONE_HESSIAN_H

#include "infer/optimize/cone_step.h"

typedef struct {
    size_t count;
    /* A row for each direction. The free coordinates' come first, and direction j of them moves no
     * coordinate after the j-th. */
    double *directions;
    /* An upper triangle R, for which R R' inverts minus the Hessian along the directions. A column
     * is 0 if the function is flat there. */
    double *root;
    /* The part of minus the Hessian that comes from the bend of the cones' boundaries. It has a row
     * and a column for each direction after the free ones. */
    double *bend;
    bool *is_identified; /* for each cone: none of its directions is flat */
    /* The function is not at a maximum, as it is convex in some direction or flat in a free one, or
     * as a difference was not possible. `root` is then that of a matrix that stands in. */
    bool is_approximate;
} gs_cone_hessian;

gs_cone_hessian gs_cone_hessian_new(const gs_cone_space *space, gs_arena *arena);

/* Writes minus the gradient's derivative along a direction, given the point `moved` by `step` along
 * it from the base. Nothing is written if that point is not possible. */
gs_status gs_gradient_difference(const gs_cone_target *target, const double *base_gradient,
                                 const double *moved, double step, double *change,
                                 bool *is_possible, gs_call *call);

/* `step` must have been found at `base`, which must be the point of the target's last gradient. */
gs_status gs_find_cone_hessian(gs_cone_hessian *hessian, const gs_cone_target *target,
                               const gs_cone_point *base, const gs_cone_step *step,
                               const double *curvature, gs_call *call);

/* Finds Newton's step along the directions, and returns its length in standard errors. `travelled`
 * is the sum of the earlier steps from the base, and `scratch` has room for another. */
double gs_cone_newton_step(const gs_cone_hessian *hessian, const gs_cone_space *space,
                           const double *gradient, const double *travelled, double *step,
                           double *scratch);

#endif
