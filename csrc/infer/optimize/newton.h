/* Newton's method with a line search. It stores only vectors, and leaves the curvature to a
 * gs_factor. */
#ifndef GS_INFER_NEWTON_H
#define GS_INFER_NEWTON_H

#include "base/arena.h"
#include "infer/optimize/factor.h"
#include "infer/optimize/search.h"
#include "infer/target.h"

/* Call gs_arena_check, and then set the maximum's `point` to the starting point. */
gs_maximum gs_maximum_alloc(gs_arena *arena, size_t size);

/* Starts from the maximum's point, which may be the result of a search of a similar target. If that
 * search ended as GS_UNBOUNDED then so does this one, because it starts too far out to detect that
 * itself. If the log density at the start is not finite, the maximum's `value` holds it, and the
 * status is GS_ERROR_VALUE.
 *
 * Afterwards the factor is that of the curvature at the maximum. */
gs_status gs_maximise(const gs_target *target, const gs_newton_options *options, gs_factor *factor,
                      gs_maximum *maximum, gs_call *call);

#endif
