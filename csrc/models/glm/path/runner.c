/* A runner's moves from one problem to the next. */
#include "models/glm/path/runner.h"

#include <math.h>
#include <string.h>

#include "models/glm/barrier.h"
#include "models/glm/fit/scalar_aux.h"
#include "models/glm/path/curvature.h"

/* glmnet's grid for a ridge starts as if it had this share of lasso. */
static const double min_l1_ratio = 1e-3;
/* A longer fall in strength is made in stages, each of which is solved to a loose tolerance. */
static const double max_fall = 4, stage_tolerance = 0.3;

static bool has_shape(const gs_path_run *run) {
    return gs_has_aux_in_deviance(run->model->design.family);
}

static double shape_at(const gs_path_run *run, size_t index) {
    return run->path->parameters[(index + 1) * gs_glm_size(run->model) - 1];
}

double gs_runner_scoring_aux(const gs_path_run *run, const gs_runner *r) {
    return has_shape(run) ? shape_at(run, 0) : r->track.aux;
}

/* Starts a stage of the barrier at the present strength. The first starts well inside the possible
 * means. */
static void enter_stage(const gs_path_run *run, gs_runner *r, int stage) {
    gs_path_search *search = &r->track.search;
    double size = gs_barrier_size(run->model, stage);
    if (stage == 1)
        memcpy(search->best.point, r->interior, run->layout.size * sizeof(double));
    r->stage = stage;
    r->track.model.design.row_parameter = size;
    r->track.has_barrier = true;
    search->options.tolerance = gs_barrier_tolerance(size);
    gs_path_restart(search);
}

/* The strong rule expects a gradient to change no faster than the penalty does. After a long fall
 * it would pass nearly every column, so it has a limit. */
static void fall(const gs_path_run *run, gs_runner *r) {
    double goal = run->path->strengths[r->next], l1_ratio = run->options->penalty.l1_ratio;
    double previous = r->strength;
    r->strength = fmax(goal, previous / max_fall);
    double screening = fmin(fmax(2 - previous / r->strength, 0.75), 1);
    gs_path_set_penalty(&r->track.search, r->strength * l1_ratio, r->strength * (1 - l1_ratio),
                        screening, r->strength > goal ? stage_tolerance : run->options->tolerance);
    r->track.steps = 0;
    r->aux_move = INFINITY;
    if (r->stage)
        enter_stage(run, r, 1);
}

static void start_next(const gs_path_run *run, gs_runner *r) {
    bool follows = has_shape(run) && r != run->runners;
    if (!run->has_strengths || r->unscored || (follows && run->runners->next <= r->next))
        return;
    r->is_waiting = r->has_failed = false;
    r->passes = 0;
    fall(run, r);
    if (follows) {
        r->track.aux = shape_at(run, r->next);
        gs_path_restart(&r->track.search);
    }
}

static void record(const gs_path_run *run, gs_runner *r) {
    const gs_track *t = &r->track;
    gs_path *path = run->path;
    size_t number = (size_t)(r - run->runners), count = run->options->count;
    path->is_converged[number * count + r->next] = !r->has_failed;
    if (number > 0) {
        r->unscored = path->held_out_deviances + (number - 1) * count + r->next;
    } else {
        path->deviances[r->next] = gs_track_deviance(t, t->search.best.value);
        r->unscored = r->stage ? path->deviances + r->next : NULL; /* without the barrier */
        gs_path_standardize(&run->layout, t->search.best.point, t->aux, run->estimate);
        gs_path_to_user(&run->layout, run->estimate, run->scratch,
                        path->parameters + r->next * gs_glm_size(run->model));
    }
    r->next++;
}

static gs_status make_grid(gs_path_run *run, double first, gs_call *call) {
    const gs_path_options *options = run->options;
    bool is_exact = run->runners->track.search.best.value > 1e-12 * run->start_value;
    if (is_exact || !(first > 0 && isfinite(first)))
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "no penalty changes this fit, so there is no path: no column that varies is "
                       "penalised, or the others fit y exactly, or separate it completely");
    for (size_t i = 0; i < options->count; i++)
        run->path->strengths[i] =
            first * pow(options->min_ratio, (double)i / (double)gs_max(options->count - 1, 1));
    run->has_strengths = true;
    return GS_OK;
}

/* The grid's first estimates are recorded as they are, so that their zeros are exact. */
static gs_status leave_null_model(gs_path_run *run, gs_runner *r, gs_call *call) {
    double l1_ratio = run->options->penalty.l1_ratio;
    r->strength = gs_track_max_l1(&r->track) / fmax(l1_ratio, min_l1_ratio);
    if (run->has_strengths || r != run->runners)
        return GS_OK;
    GS_TRY(make_grid(run, r->strength, call));
    if (l1_ratio >= min_l1_ratio)
        record(run, r);
    return GS_OK;
}

/* Restarts the search if the shape has moved by more than the tolerance, and more than rounding. */
static gs_status update_shape(const gs_path_run *run, gs_runner *r, gs_call *call) {
    gs_track *t = &r->track;
    gs_aux_estimate shape;
    gs_path_standardize(&run->layout, t->search.best.point, t->aux, run->estimate);
    GS_TRY(gs_glm_estimate_aux(run->model, run->estimate, 0, &shape, call));
    double previous_move = r->aux_move;
    r->aux_move = gs_aux_move(run->model, t->aux, shape);
    if (!gs_has_aux_settled(r->aux_move, previous_move, t->search.options.tolerance)) {
        t->aux = shape.value;
        gs_path_restart(&t->search);
        t->steps = 0;
    }
    return GS_OK;
}

/* Returns false if the barrier is done with, or not needed. */
static bool lower_barrier(const gs_path_run *run, gs_runner *r) {
    const gs_path_search *search = &r->track.search;
    bool begins = r->has_failed && r->interior && !r->stage;
    if (!begins && (r->has_failed || !r->stage || r->stage == gs_barrier_stages(run->model)))
        return false;
    if (r->stage <= 1)
        memcpy(r->interior, begins ? search->anchor : search->best.point,
               run->layout.size * sizeof(double));
    r->has_failed = false;
    r->passes = 0;
    enter_stage(run, r, r->stage + 1);
    return true;
}

static gs_status arrive(gs_path_run *run, gs_runner *r, gs_call *call) {
    if (lower_barrier(run, r))
        return GS_OK;
    if (has_shape(run) && r == run->runners && !r->has_failed) {
        GS_TRY(update_shape(run, r, call));
        if (r->track.search.stage != GS_PATH_ARRIVED)
            return GS_OK;
    }
    if (isinf(r->strength)) {
        r->is_waiting = true;
        return leave_null_model(run, r, call);
    }
    if (r->strength > run->path->strengths[r->next] && !r->has_failed) {
        fall(run, r);
        return GS_OK;
    }
    r->is_waiting = true;
    record(run, r);
    return GS_OK;
}

gs_status gs_runner_settle(gs_path_run *run, gs_runner *r, gs_call *call) {
    gs_path_search *search = &r->track.search;
    if (gs_runner_is_at(run, r, GS_PATH_STUCK) && r->track.has_moved) {
        search->stage = GS_PATH_PLAN;
        return gs_track_renew(&r->track, run->count, call);
    }
    bool is_overdue =
        gs_runner_is_at(run, r, GS_PATH_EVALUATE) && r->passes >= run->options->max_passes;
    if (gs_runner_is_at(run, r, GS_PATH_STUCK) || is_overdue) {
        search->stage = GS_PATH_ARRIVED;
        r->has_failed = true;
    }
    if (gs_runner_is_at(run, r, GS_PATH_ARRIVED))
        GS_TRY(arrive(run, r, call));
    if (r->is_waiting && r->next < run->options->count)
        start_next(run, r);
    return gs_runner_is_at(run, r, GS_PATH_PLAN) ? gs_track_prepare(&r->track, run->count, call)
                                                 : GS_OK;
}
