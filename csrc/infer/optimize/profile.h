/* The ends of profile-likelihood intervals, many at a time.
 *
 * The profile of a combination a'x is the target's maximum with a'x held fixed. At an end, the
 * value is `drop` below the overall maximum, and the gradient is a multiple of a. Venzon and
 * Moolgavkar's method solves those equations directly. Here it needs only gradients, so the ends
 * share their passes over the data, and the curvature at the maximum serves for them all. */
#ifndef GS_INFER_PROFILE_H
#define GS_INFER_PROFILE_H

#include "infer/optimize/newton.h"

typedef struct {
    gs_sparse_run combination;
    /* Where a'x starts, relative to the maximum: on the side that `sign` gives, and at this
     * `distance`, or with 0 at that of a Wald interval. */
    double sign, distance;
    double *bound; /* receives a'x, or NaN if the method does not converge */
} gs_profile_end;

/* Only the factor's `solve` is used. */
gs_status gs_find_profile_ends(const gs_target *target, const gs_factor *factor,
                               const double *maximum, double drop, const gs_profile_end *ends,
                               size_t count, gs_call *call);

#endif
