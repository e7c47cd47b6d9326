/* A Newton step under an L1 penalty. */
#ifndef GS_INFER_LASSO_H
#define GS_INFER_LASSO_H

#include "base/arena.h"

typedef struct {
    size_t size;
    const double *curvature, *gradient, *point, *penalties;
} gs_lasso;

/* The sum of each penalty times |point + length * step|. `step` may be NULL. */
double gs_lasso_cost(const gs_lasso *lasso, const double *step, double length);

/* The d that maximises g'd - d'Hd / 2, less the cost at point + d. An entry that the penalty
 * removes is exactly minus the point's. */
gs_status gs_lasso_step(const gs_lasso *lasso, double *step, gs_call *call);

#endif
