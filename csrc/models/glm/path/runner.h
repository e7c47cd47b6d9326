/* A runner takes a track along the path. It decides which problem the track solves next, and
 * records the results.
 *
 * If the deviance depends on a shape, the first runner estimates it at each strength, and the
 * others follow behind and use that. Deviances at different shapes cannot be compared, so held-out
 * rows are always scored at the first strength's shape.
 *
 * Once a search fails against a boundary of the possible means, that runner solves each strength
 * through the stages of a barrier (barrier.h). */
#ifndef GS_MODELS_GLM_PATH_RUNNER_H
#define GS_MODELS_GLM_PATH_RUNNER_H

#include "models/glm/path/request.h"
#include "models/glm/path/track.h"

typedef struct {
    gs_track track;
    size_t next;      /* the strength that it works towards; the options' `count` at the end */
    double strength;  /* the present one; infinite while it fits the unpenalised parameters */
    size_t passes;    /* for the next strength */
    bool is_waiting;  /* to start on the next strength */
    bool has_failed;  /* to converge at the present one */
    double aux_move;  /* the shape's last change, in standard errors */
    int stage;        /* of the barrier, or 0 */
    double *interior; /* the last maximum under the barrier's first stage */
    /* NULL, or where to write the deviance at the search's point, of the rows that the track leaves
     * out. The first track is scored on all the rows. */
    double *unscored;
    size_t vector;    /* its place in the batch */
    gs_status status; /* of its step, if that ran as a task */
    gs_call call;
} gs_runner;

typedef struct {
    const gs_glm *model;
    const gs_path_options *options;
    gs_path *path;
    gs_path_layout layout;
    size_t count;
    gs_runner *runners; /* for all the rows, and then without each fold */
    bool has_strengths;
    double start_value;         /* of the first track, with only the constants */
    double *estimate, *scratch; /* standardized vectors */
} gs_path_run;

static inline bool gs_runner_is_at(const gs_path_run *run, const gs_runner *r,
                                   gs_path_stage stage) {
    return r->next < run->options->count && !r->is_waiting && r->track.search.stage == stage;
}

/* The scalar auxiliary parameter at which `unscored` is computed. */
double gs_runner_scoring_aux(const gs_path_run *run, const gs_runner *runner);

/* Takes a runner as far as it goes without a step or a pass. */
gs_status gs_runner_settle(gs_path_run *run, gs_runner *runner, gs_call *call);

#endif
