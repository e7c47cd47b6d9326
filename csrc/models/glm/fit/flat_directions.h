/* Directions that move only the rows of levels with no events (no_events.h), such as the slope
 * within such a level. Once those levels have moved, the likelihood is flat along them, and
 * Newton's steps there would be rounding error. */
#ifndef GS_MODELS_GLM_FIT_FLAT_DIRECTIONS_H
#define GS_MODELS_GLM_FIT_FLAT_DIRECTIONS_H

#include "models/glm/fit/no_events.h"
#include "models/glm/fit/search.h"

/* Adds each such direction to `levels`, and marks one of its parameters in `left_out`. The search
 * must be ready to start. If `*has_found` is set, it must be made again without those parameters.
 * Otherwise it now has the curvature at its start. */
gs_status gs_find_flat_directions(gs_glm_search *search, gs_no_events *levels, bool *left_out,
                                  bool *has_found, gs_call *call);

#endif
