/* Supplies a track's search with its curvature, and decides which kind, and when to renew it.
 *
 * A track starts with the diagonal. Once its steps under one penalty have cost as much as a matrix
 * would, it forms one. The matrix covers a working set: the columns that pass the strong rule, and
 * those that come nearest. Each pass gives the whole gradient, and so checks the optimality
 * conditions of the columns outside the set. If one fails, the set is chosen again.
 *
 * The costs are counts of operations, never times, so that results repeat. */
#ifndef GS_MODELS_GLM_PATH_CURVATURE_H
#define GS_MODELS_GLM_PATH_CURVATURE_H

#include "models/glm/path/track.h"

/* Readies the search for gs_path_plan. `track_count` tracks share each pass. */
gs_status gs_track_prepare(gs_track *track, size_t track_count, gs_call *call);

/* Computes the present kind of curvature at the search's point. */
gs_status gs_track_renew(gs_track *track, size_t track_count, gs_call *call);

#endif
