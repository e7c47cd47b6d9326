/* Runs a track for all the rows, and one without each fold. Each goes along the path at its own
 * pace, and one pass evaluates the trial points of them all. */
#include "models/glm/path/path.h"

#include <float.h>
#include <math.h>

#include "backend/cpu/threads.h"
#include "models/glm/ask.h"
#include "models/glm/path/curvature.h"
#include "models/glm/path/runner.h"

/* A step with a larger matrix uses all the threads itself, and polls for Ctrl-C. */
static bool is_task(const gs_path_run *run, const gs_runner *r) {
    const size_t max_order = 800;
    return run->count > 1 && r->track.search.set.count <= max_order;
}

static void plan_task(void *context, size_t number, size_t worker) {
    (void)worker;
    const gs_path_run *run = context;
    gs_runner *r = &run->runners[number];
    if (gs_runner_is_at(run, r, GS_PATH_PLAN))
        r->status = gs_path_plan(&r->track.search, &r->call);
}

/* Ends when each runner has a trial, or waits. */
static gs_status plan(gs_path_run *run, gs_call *call) {
    gs_runner *end = run->runners + run->count;
    for (bool has_planned = true; has_planned;) {
        has_planned = false;
        for (gs_runner *r = run->runners; r < end; r++) {
            GS_TRY(gs_runner_settle(run, r, call));
            has_planned |= gs_runner_is_at(run, r, GS_PATH_PLAN);
            if (gs_runner_is_at(run, r, GS_PATH_PLAN) && !is_task(run, r))
                GS_TRY(gs_path_plan(&r->track.search, call));
        }
        GS_TRY(gs_parallel(has_planned ? run->count : 0, plan_task, run, call));
        for (gs_runner *r = run->runners; r < end; r++)
            if (r->status != GS_OK)
                return GS_FAIL(call, r->status, "%s", r->call.message);
    }
    return GS_OK;
}

/* The vectors of one pass, at most one for each runner. */
typedef struct {
    const gs_path_run *run;
    size_t count;
    double row_parameter; /* which they must share */
    double *vectors, *subsets, *totals;
} batch;

static void add_to_batch(batch *b, gs_runner *r) {
    const gs_track *t = &r->track;
    const gs_glm_design *design = &b->run->model->design;
    double row_parameter = (r->unscored ? design : &t->model.design)->row_parameter;
    r->vector = GS_NO_INDEX;
    if ((!r->unscored && !gs_runner_is_at(b->run, r, GS_PATH_EVALUATE)) ||
        (b->count > 0 && row_parameter != b->row_parameter))
        return;
    r->vector = b->count++;
    b->row_parameter = row_parameter;
    b->subsets[r->vector] = r->unscored ? -t->subset : t->subset;
    gs_path_standardize(t->layout, r->unscored ? t->search.best.point : t->search.state.trial,
                        r->unscored ? gs_runner_scoring_aux(b->run, r) : t->aux,
                        b->vectors + r->vector * gs_glm_standardized_size(design));
}

static void receive(void *context, size_t number, size_t worker) {
    (void)worker;
    const batch *b = context;
    gs_runner *r = &b->run->runners[number];
    gs_track *t = &r->track;
    if (r->vector == GS_NO_INDEX)
        return;
    const double *totals = b->totals + r->vector * gs_glm_total_count(&t->model.design);
    if (r->unscored) {
        *r->unscored = gs_track_deviance(t, totals[GS_VALUE_TOTAL]);
        r->unscored = NULL;
        return;
    }
    gs_sparse_apply_transposed(&t->layout->to_standardized, totals + GS_CONSTANT_TOTAL,
                               t->search.state.trial_gradient);
    gs_path_receive(&t->search, totals[GS_VALUE_TOTAL]);
    t->has_moved |= t->search.stage == GS_PATH_PLAN;
    t->steps++;
    r->passes++;
}

/* Leaves the batch empty if there was nothing to evaluate. */
static gs_status evaluate(batch *b, gs_call *call) {
    const gs_path_run *run = b->run;
    b->count = 0;
    for (gs_runner *r = run->runners; r < run->runners + run->count; r++)
        add_to_batch(b, r);
    if (b->count == 0)
        return GS_OK;
    gs_glm model = *run->model;
    model.design.row_parameter = b->row_parameter;
    gs_query query = {GS_TOTALS, b->count, b->vectors,
                      .subsets = run->count > 1 ? b->subsets : NULL};
    run->path->passes++;
    GS_TRY(gs_glm_ask(&model, &query, b->totals, call));
    return gs_parallel(run->count, receive, b, call);
}

static gs_status make_runner(gs_path_run *run, size_t number, gs_arena *arena, gs_call *call) {
    const gs_glm *model = run->model;
    gs_path *path = run->path;
    gs_weighted_moments moments;
    GS_TRY(gs_glm_column_moments(model, (double)number, &moments, arena, call));
    if (!(moments.weight > 0))
        return GS_FAIL(call, GS_ERROR_VALUE, "every row that has a weight is in the same fold");
    if (number == 0)
        GS_TRY(gs_path_layout_init(&run->layout, model, moments.means,
                                   run->options->penalty.weights, arena, call));
    if (number > 0)
        path->fold_weights[number - 1] =
            fmax(run->runners->track.weight - moments.weight, 0) * model->row_data.weight_unit;
    gs_runner *r = &run->runners[number];
    r->strength = r->aux_move = INFINITY;
    if (gs_has_boundary(model->design.family))
        r->interior = gs_arena_doubles(arena, run->layout.size);
    GS_TRY(gs_track_init(&r->track, &run->layout, run->options->penalty, (double)number, &moments,
                         arena, call));
    gs_path_restart(&r->track.search);
    return GS_OK;
}

static gs_status follow_path(gs_path_run *run, gs_arena *arena, gs_call *call) {
    size_t size = gs_glm_standardized_size(&run->model->design);
    batch b = {.run = run};
    b.vectors = gs_arena_doubles(arena, run->count * size);
    b.subsets = gs_arena_doubles(arena, run->count);
    b.totals = gs_arena_doubles(arena, run->count * gs_glm_total_count(&run->model->design));
    run->estimate = gs_arena_doubles(arena, size);
    run->scratch = gs_arena_doubles(arena, size);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t number = 0; number < run->count; number++)
        GS_TRY(make_runner(run, number, arena, call));
    GS_TRY(evaluate(&b, call));
    run->start_value = run->runners->track.search.best.value;
    for (gs_runner *r = run->runners; r < run->runners + run->count; r++) {
        if (!isfinite(r->track.search.best.value))
            return GS_FAIL(
                call, GS_ERROR_VALUE,
                "with every coefficient at 0, some row's mean is impossible, so the path "
                "has no start; check the offset, or add an intercept");
        /* The grid comes from this fit, which is therefore made as exactly as it can be. */
        gs_path_set_penalty(&r->track.search, DBL_MAX, 0, 1, fmin(run->options->tolerance, 1e-9));
        GS_TRY(gs_track_renew(&r->track, run->count, call));
    }
    while (b.count > 0) {
        GS_TRY(plan(run, call));
        GS_TRY(evaluate(&b, call));
    }
    return GS_OK;
}

gs_status gs_glm_fit_path(const gs_glm *model, const gs_path_options *options, gs_path *path,
                          gs_call *call) {
    gs_arena arena = {0};
    gs_path_run run = {model, options, path, .count = options->folds + 1};
    run.has_strengths = options->min_ratio == 0;
    run.runners = gs_arena_alloc(&arena, run.count, sizeof *run.runners);
    gs_status status = follow_path(&run, &arena, call);
    for (size_t number = 0; run.runners && number < run.count; number++)
        gs_arena_free(&run.runners[number].track.set_memory);
    gs_arena_free(&arena);
    return status;
}
