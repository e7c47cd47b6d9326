/* Shortens a long weighted sum of a smooth function, whatever that function turns out to be. */
#ifndef GS_MODELS_GLM_CONDENSE_H
#define GS_MODELS_GLM_CONDENSE_H

#include <stddef.h>

#include "base/call.h"

/* Rewrites keys of 0 or more, and their totals, as fewer that give the same sum of total * f(key),
 * to rounding, for any f that is analytic off the negative axis. A short list is left as it is. */
gs_status gs_condense(double *keys, double *totals, size_t *count, gs_call *call);

#endif
