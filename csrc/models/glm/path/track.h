/* A track: one subset of the rows, with its own search along the path. */
#ifndef GS_MODELS_GLM_PATH_TRACK_H
#define GS_MODELS_GLM_PATH_TRACK_H

#include "infer/optimize/path/search.h"
#include "models/glm/fit/penalty.h"
#include "models/glm/path/layout.h"

typedef struct {
    gs_path_search search;
    const gs_path_layout *layout;
    gs_glm model; /* a copy that shares the data, with the track's own barrier */
    bool has_barrier;
    double subset; /* as in kernels/glm/layout.h */
    double weight; /* its rows' total of scaled weights times trials */
    double aux;
    bool *is_fixed; /* for each parameter: it stays 0, as the rows say nothing of it */

    /* See curvature.h. */
    size_t steps;        /* under the present penalty */
    size_t stale_steps;  /* that count against the present curvature */
    size_t slow_steps;   /* that it had taken with the diagonal, when it last gave that up */
    size_t lifetime;     /* of the diagonal, in steps */
    bool has_jumped;     /* at the last renewal, some entry of the diagonal doubled or halved */
    bool has_moved;      /* since the curvature was computed */
    gs_arena set_memory; /* of the search's working set */
} gs_track;

/* Sets the penalty's weights and the start. Free `set_memory` even if this fails. */
gs_status gs_track_init(gs_track *track, const gs_path_layout *layout, gs_penalty_options penalty,
                        double subset, const gs_weighted_moments *moments, gs_arena *arena,
                        gs_call *call);

/* The least product of strength and l1_ratio that keeps the penalised parameters at 0. The search
 * must be at the maximum over the others. */
double gs_track_max_l1(const gs_track *track);

/* The deviance, with the user's weights, from the value of a pass. */
double gs_track_deviance(const gs_track *track, double value);

#endif
