/* Shortens a long weighted sum of f(key), for a smooth function f that is not yet known. */
#ifndef GS_MODELS_GLM_CONDENSE_H
#define GS_MODELS_GLM_CONDENSE_H

#include <stddef.h>

#include "base/call.h"

/* Replaces the keys, which must be 0 or more, and their totals by a shorter list. The sum of f(key)
 * times its total stays the same, to rounding, for any f that is analytic off the negative axis. A
 * short list is left as it is. */
gs_status gs_condense(double *keys, double *totals, size_t *count, gs_call *call);

#endif
