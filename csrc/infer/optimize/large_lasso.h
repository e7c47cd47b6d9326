/* The step of lasso.h, for a curvature that is too large to form. */
#ifndef GS_INFER_LARGE_LASSO_H
#define GS_INFER_LARGE_LASSO_H

#include "infer/optimize/operator.h"

typedef struct {
    gs_operator curvature; /* without the ridge */
    const double *ridge, *gradient, *point, *penalties;
    /* This multiple of the diagonal is added to the curvature, so that rounding cannot send the
     * step far along a flat direction. */
    double damping;
    /* How far each parameter may be expected to move, or infinity. A line search cannot protect one
     * parameter among thousands from overshooting to where its curvature vanishes, so one that
     * would go further gets more curvature. `limits` is the state of that rule, and starts as
     * zeros. */
    const double *first_limits;
    double *limits;
    /* A residual is the d'Hd that a step would have if H were diagonal. The step is found when its
     * residual is below `negligible`, or has fallen as far as Newton's method can use. That depends
     * on `*max_residual`, the largest so far, which is updated. */
    double negligible, *max_residual;
} gs_large_lasso;

/* `is_solved` is false if the step, though it gains, is not as accurate as was asked. */
gs_status gs_large_lasso_step(const gs_large_lasso *lasso, double *step, bool *is_solved,
                              gs_call *call);

#endif
