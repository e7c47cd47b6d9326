/* The step of lasso.h, for a curvature that is too large to form. */
#ifndef GS_INFER_LARGE_LASSO_H
#define GS_INFER_LARGE_LASSO_H

#include "infer/optimize/operator.h"

/* Groups of parameters whose sum has no curvature but the ridge's: adding one number to a whole
 * group leaves the likelihood as it is. A group's members have the same penalties. */
typedef struct {
    size_t count, size;
    const size_t *members; /* `size` for each group */
} gs_ties;

typedef struct {
    gs_operator curvature; /* without the ridge */
    const double *ridge, *gradient, *point, *penalties;
    gs_ties ties;
    /* This multiple of the diagonal is added to the curvature, so that rounding cannot send the
     * step far along a flat direction. */
    double damping;
    /* A residual is the d'Hd that a step would have if H were diagonal. The step is found when its
     * residual is below `negligible`, or has fallen as far as Newton's method can use. That depends
     * on `*max_residual`, the largest so far, which is updated. */
    double negligible, *max_residual;
} gs_large_lasso;

/* `is_solved` is false if the step, though it gains, is not as accurate as was asked. */
gs_status gs_large_lasso_step(const gs_large_lasso *lasso, double *step, bool *is_solved,
                              gs_call *call);

#endif
