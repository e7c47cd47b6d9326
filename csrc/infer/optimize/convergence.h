/* Telling a maximum from a density that rises for ever, as a likelihood does under separation.
 *
 * Near a maximum a step's decrement and its travel both vanish. On the way to infinity the
 * decrement vanishes, while the travel does not. */
#ifndef GS_INFER_VERDICT_H
#define GS_INFER_VERDICT_H

#include "infer/optimize/newton_state.h"

/* Sets the outcome, if the next step settles it. That step must come from a fresh curvature. */
gs_status gs_judge(gs_newton_state *s, gs_call *call);

/* Sets `is_unbounded`, once the outcome is GS_UNBOUNDED. */
void gs_mark_runaways(gs_newton_state *s);

#endif
