/* A Newton step under an L1 penalty. */
#ifndef GS_INFER_LASSO_H
#define GS_INFER_LASSO_H

#include "base/arena.h"

typedef struct {
    size_t size;
    const double *curvature, *gradient, *point, *penalties;
} gs_lasso;

/* Finds the d that maximises g'd - d'Hd / 2 - sum(penalties * |point + d|). Where the penalty sets
 * a parameter to 0, its entry of d is exactly minus the point's. */
gs_status gs_lasso_step(const gs_lasso *lasso, double *step, gs_call *call);

#endif
