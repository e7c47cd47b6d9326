/* Telling a maximum from a density that rises for ever, as a likelihood does under separation.
 *
 * Near a maximum a step's decrement and its reference length both vanish. On the way to infinity
 * the decrement vanishes, while the reference length does not. newton_state.h defines both
 * measures. */
#ifndef GS_INFER_CONVERGENCE_H
#define GS_INFER_CONVERGENCE_H

#include "infer/optimize/newton_state.h"

/* A far outlier looks like separation for a while, so GS_UNBOUNDED needs a decrement below this. */
#define GS_VANISHED_DECREMENT 1e-18

/* Sets the maximum's `convergence`, if the proposed step, s->step, decides it. That step must come
 * from the curvature at the current point. */
gs_status gs_check_convergence(gs_newton_state *s, gs_call *call);

/* Sets `is_unbounded`, once `convergence` is GS_UNBOUNDED. */
void gs_mark_unbounded(gs_newton_state *s);

#endif
