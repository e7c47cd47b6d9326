/* Newton's method with some linear combinations of the parameters held at given values. */
#ifndef GS_INFER_CONSTRAINTS_H
#define GS_INFER_CONSTRAINTS_H

#include "infer/optimize/newton.h"

/* A x = values. The rows of A must be independent, and there may be none. */
typedef struct {
    gs_sparse map;
    const double *values;
    bool are_met; /* by the maximum's point */
} gs_constraints;

/* As gs_maximise. `constraints` may be NULL. If there are any, there must be no L1 penalty and no
 * `max_moves`, and a start that does not meet them is first moved there. If no such point has a
 * finite value, the result is as for such a start. */
gs_status gs_maximise_constrained(const gs_target *target, const gs_newton_options *options,
                                  gs_factor *factor, gs_constraints *constraints,
                                  gs_maximum *maximum, gs_call *call);

#endif
