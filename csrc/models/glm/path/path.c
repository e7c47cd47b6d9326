/* Runs a track for all the rows, and one without each fold. Each goes along the path at its own
 * pace, and one pass evaluates the trial points of them all.
 *
 * If the deviance depends on a shape, the first track estimates it at each strength, and the others
 * follow behind and use that. Deviances at different shapes cannot be compared, so held-out rows are
 * always scored at the first strength's shape. */
#include "models/glm/path/path.h"

#include <float.h>
#include <math.h>

#include "backend/cpu/threads.h"
#include "linalg/host/dense.h"
#include "models/glm/ask.h"
#include "models/glm/fit/scalar_aux.h"
#include "models/glm/path/curvature.h"

/* glmnet's grid for a ridge starts as if it had this share of lasso. */
static const double min_l1_ratio = 1e-3;
/* A longer fall in strength is made in stages, each of which is solved to a loose tolerance. */
static const double max_fall = 4, stage_tolerance = 0.3;

typedef struct {
    gs_track track;
    size_t next;     /* the strength that it works towards; `count` at the end */
    double strength; /* the present one; infinite while it fits the unpenalised parameters */
    size_t passes;   /* for the next strength */
    bool is_waiting; /* to start on the next strength */
    bool has_failed; /* to converge at the present one */
    double aux_move; /* the shape's last change, in standard errors */
    size_t vector;   /* its trial's place in the batch */
    /* NULL, or where the deviance of the fold at the last estimates is yet to be written. */
    double *unscored;
} runner;

typedef struct {
    const gs_glm *model;
    const gs_path_options *options;
    gs_path *path;
    gs_path_layout layout;
    size_t count, size; /* of runners, and of a standardized vector */
    runner *runners;
    bool has_strengths;
    double *vectors, *subsets, *totals; /* the batch, with at most one vector for each runner */
    double *estimate, *scratch;
} path_run;

static bool has_shape(const path_run *run) {
    return gs_has_aux_in_deviance(run->model->design.family);
}

static double shape_at(const path_run *run, size_t index) {
    return run->path->parameters[(index + 1) * gs_glm_size(run->model) - 1];
}

static bool is_at(const path_run *run, const runner *r, gs_path_stage stage) {
    return r->next < run->options->count && !r->is_waiting && r->track.search.stage == stage;
}

/* The strong rule expects a gradient to change no faster than the penalty does. After a long fall
 * it would pass nearly every column, so it has a limit. */
static void fall(const path_run *run, runner *r) {
    double goal = run->path->strengths[r->next], l1_ratio = run->options->penalty.l1_ratio;
    double previous = r->strength;
    r->strength = fmax(goal, previous / max_fall);
    double screening = fmin(fmax(2 - previous / r->strength, 0.75), 1);
    gs_path_set_penalty(&r->track.search, r->strength * l1_ratio, r->strength * (1 - l1_ratio), screening,
                        r->strength > goal ? stage_tolerance : run->options->tolerance);
    r->track.steps = 0;
    r->aux_move = INFINITY;
}

static void start_next(const path_run *run, runner *r) {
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

static void record(const path_run *run, runner *r) {
    const gs_track *t = &r->track;
    const gs_newton_state *s = &t->search.state;
    gs_path *path = run->path;
    size_t number = (size_t)(r - run->runners), count = run->options->count;
    path->is_converged[number * count + r->next] = !r->has_failed;
    if (number > 0) {
        r->unscored = path->held_out_deviances + (number - 1) * count + r->next;
    } else {
        double value = s->best->value + gs_dot(s->gradient, s->step, s->n);
        path->deviances[r->next] = 2 * fmax(-value * run->model->row_data.weight_unit, 0);
        gs_path_standardize(&run->layout, s->trial, t->aux, run->estimate);
        gs_path_to_user(&run->layout, run->estimate, run->scratch,
                        path->parameters + r->next * gs_glm_size(run->model));
    }
    r->next++;
}

static gs_status make_grid(path_run *run, double first, gs_call *call) {
    const gs_path_options *options = run->options;
    if (!(first > 0 && isfinite(first)))
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "no penalty changes this fit, so there is no path: no column that varies is "
                       "penalised, or the others fit y exactly");
    for (size_t i = 0; i < options->count; i++)
        run->path->strengths[i] =
            first * pow(options->min_ratio, (double)i / (double)gs_max(options->count - 1, 1));
    run->has_strengths = true;
    return GS_OK;
}

/* The grid's first estimates are recorded as they are, so that their zeros are exact. */
static gs_status leave_null_model(path_run *run, runner *r, gs_call *call) {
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
static gs_status update_shape(const path_run *run, runner *r, gs_call *call) {
    gs_track *t = &r->track;
    gs_aux_estimate shape;
    gs_path_standardize(&run->layout, t->search.state.trial, t->aux, run->estimate);
    GS_TRY(gs_glm_estimate_aux(run->model, run->estimate, 0, &shape, call));
    double previous_move = r->aux_move;
    r->aux_move = gs_aux_move(run->model, t->aux, shape);
    t->aux = shape.value;
    if (!gs_has_aux_settled(r->aux_move, previous_move, t->search.options.tolerance)) {
        gs_path_restart(&t->search);
        t->steps = 0;
    }
    return GS_OK;
}

static gs_status arrive(path_run *run, runner *r, gs_call *call) {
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

/* Takes a runner as far as it goes without a step or a pass. */
static gs_status settle(path_run *run, runner *r, gs_call *call) {
    gs_path_search *search = &r->track.search;
    if (is_at(run, r, GS_PATH_STUCK) && r->track.has_moved) {
        search->stage = GS_PATH_PLAN;
        return gs_track_renew(&r->track, run->count, call);
    }
    bool is_overdue = is_at(run, r, GS_PATH_EVALUATE) && r->passes >= run->options->max_passes;
    if (is_at(run, r, GS_PATH_STUCK) || is_overdue) {
        gs_path_give_up(search);
        r->has_failed = true;
    }
    if (is_at(run, r, GS_PATH_ARRIVED))
        GS_TRY(arrive(run, r, call));
    if (r->is_waiting && r->next < run->options->count)
        start_next(run, r);
    return is_at(run, r, GS_PATH_PLAN) ? gs_track_prepare(&r->track, run->count, call) : GS_OK;
}

static void plan_on_face(void *context, size_t number, size_t worker) {
    (void)worker;
    const path_run *run = context;
    runner *r = &run->runners[number];
    if (is_at(run, r, GS_PATH_PLAN) && !r->track.search.set.count)
        (void)gs_path_plan(&r->track.search, NULL);
}

/* Ends when each runner has a trial, or waits. A step with a matrix uses the threads itself. */
static gs_status plan(path_run *run, gs_call *call) {
    for (bool has_planned = true; has_planned;) {
        has_planned = false;
        for (runner *r = run->runners; r < run->runners + run->count; r++) {
            GS_TRY(settle(run, r, call));
            has_planned |= is_at(run, r, GS_PATH_PLAN);
            if (is_at(run, r, GS_PATH_PLAN) && r->track.search.set.count)
                GS_TRY(gs_path_plan(&r->track.search, call));
        }
        if (has_planned)
            GS_TRY(gs_parallel(run->count, plan_on_face, run, call));
    }
    return GS_OK;
}

/* A runner that waits for its score still has its estimates as its trial. */
static size_t fill_batch(const path_run *run) {
    size_t count = 0;
    for (runner *r = run->runners; r < run->runners + run->count; r++) {
        if (!r->unscored && !is_at(run, r, GS_PATH_EVALUATE))
            continue;
        const gs_track *t = &r->track;
        double aux = r->unscored && has_shape(run) ? shape_at(run, 0) : t->aux;
        gs_path_standardize(&run->layout, t->search.state.trial, aux, run->vectors + count * run->size);
        run->subsets[count] = r->unscored ? -t->subset : t->subset;
        r->vector = count++;
    }
    return count;
}

static void receive(void *context, size_t number, size_t worker) {
    (void)worker;
    const path_run *run = context;
    runner *r = &run->runners[number];
    gs_track *t = &r->track;
    const double *totals = run->totals + r->vector * (run->size + GS_CONSTANT_TOTAL);
    double value = totals[GS_VALUE_TOTAL];
    if (r->unscored) {
        *r->unscored = isfinite(value) ? 2 * fmax(-value * run->model->row_data.weight_unit, 0) : INFINITY;
        r->unscored = NULL;
    } else if (is_at(run, r, GS_PATH_EVALUATE)) {
        gs_sparse_apply_transposed(&run->layout.to_standardized, totals + GS_CONSTANT_TOTAL,
                                   t->search.state.trial_gradient);
        gs_path_receive(&t->search, value);
        t->has_moved |= t->search.stage == GS_PATH_PLAN;
        t->steps++;
        r->passes++;
    }
}

/* Sets `is_done` if there was nothing to evaluate. */
static gs_status evaluate(path_run *run, bool *is_done, gs_call *call) {
    gs_query query = {.kind = GS_TOTALS, .count = fill_batch(run), .standardized = run->vectors};
    query.subsets = run->count > 1 ? run->subsets : NULL;
    *is_done = query.count == 0;
    if (*is_done)
        return GS_OK;
    run->path->passes++;
    GS_TRY(gs_glm_ask(run->model, &query, run->totals, call));
    return gs_parallel(run->count, receive, run, call);
}

static gs_status make_runner(path_run *run, size_t number, gs_arena *arena, gs_call *call) {
    const gs_glm *model = run->model;
    gs_path *path = run->path;
    gs_weighted_moments moments;
    GS_TRY(gs_glm_column_moments(model, (double)number, &moments, arena, call));
    if (!(moments.weight > 0))
        return GS_FAIL(call, GS_ERROR_VALUE, "every row that has a weight is in the same fold");
    if (number == 0)
        GS_TRY(gs_path_layout_init(&run->layout, model, moments.means, arena, call));
    path->total_weight = model->summary.total_weight * model->row_data.weight_unit;
    if (number > 0)
        path->fold_weights[number - 1] =
            fmax(run->runners->track.weight - moments.weight, 0) * model->row_data.weight_unit;
    runner *r = &run->runners[number];
    r->strength = r->aux_move = INFINITY;
    GS_TRY(gs_track_init(&r->track, &run->layout, run->options->penalty, (double)number, &moments,
                         arena, call));
    gs_path_restart(&r->track.search);
    return GS_OK;
}

static gs_status follow_path(path_run *run, gs_arena *arena, gs_call *call) {
    for (size_t number = 0; number < run->count; number++)
        GS_TRY(make_runner(run, number, arena, call));
    bool is_done;
    GS_TRY(evaluate(run, &is_done, call));
    for (runner *r = run->runners; r < run->runners + run->count; r++) {
        if (!isfinite(r->track.search.best.value))
            return GS_FAIL(call, GS_ERROR_VALUE,
                           "with every coefficient at 0, some row's mean is impossible, so the path "
                           "has no start; check the offset, or add an intercept");
        /* The grid comes from this fit, which is therefore made as exactly as it can be. */
        gs_path_set_penalty(&r->track.search, DBL_MAX, 0, 1, fmin(run->options->tolerance, 1e-9));
        GS_TRY(gs_track_renew(&r->track, run->count, call));
    }
    while (!is_done) {
        GS_TRY(plan(run, call));
        GS_TRY(evaluate(run, &is_done, call));
    }
    return GS_OK;
}

gs_status gs_glm_fit_path(const gs_glm *model, const gs_path_options *options, gs_path *path,
                          gs_call *call) {
    gs_arena arena = {0};
    path_run run = {model, options, path, .count = options->folds + 1};
    run.size = gs_glm_standardized_size(&model->design);
    run.has_strengths = options->min_ratio == 0;
    run.runners = gs_arena_alloc(&arena, run.count, sizeof *run.runners);
    run.vectors = gs_arena_doubles(&arena, run.count * run.size);
    run.subsets = gs_arena_doubles(&arena, run.count);
    run.totals = gs_arena_doubles(&arena, run.count * gs_glm_total_count(&model->design));
    run.estimate = gs_arena_doubles(&arena, run.size);
    run.scratch = gs_arena_doubles(&arena, run.size);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = follow_path(&run, &arena, call);
    for (size_t number = 0; run.runners && number < run.count; number++)
        gs_arena_free(&run.runners[number].track.set_memory);
    gs_arena_free(&arena);
    return status;
}
