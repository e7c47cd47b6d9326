/* Expresses a refit's requests in the coordinates of its search. */
#include "models/glm/fit/refit.h"

#include <math.h>
#include <string.h>

#include "infer/optimize/profile.h"

/* Unless a level's bound is within this of the depth that it started from, other levels with no
 * events cover all its rows. */
static const double max_extra_depth = 20;

static const double fixed_depth = 200; /* see add_depths */

gs_status gs_hold_parameters(const gs_refit *refit, const gs_sparse *to_user, const gs_sparse *flat,
                             gs_glm_search *search, gs_arena *arena, gs_call *call) {
    gs_sparse map = gs_sparse_alloc(arena, to_user->inputs, 0, to_user->count);
    double *values = gs_arena_doubles(arena, to_user->outputs);
    bool *is_flat = gs_arena_alloc(arena, to_user->outputs, sizeof *is_flat);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < flat->count; i++)
        is_flat[flat->entries[i].output] = true;
    for (size_t first = 0; first < to_user->count;) {
        gs_sparse_run run = gs_sparse_run_at(to_user, first);
        first += run.count;
        if (!refit->is_held[run.entries->output] || is_flat[run.entries->output])
            continue;
        for (const gs_sparse_entry *e = run.entries; e < run.entries + run.count; e++)
            gs_sparse_add(&map, map.outputs, e->input, e->factor);
        values[map.outputs++] = refit->values[run.entries->output];
    }
    search->constraints = (gs_constraints){map, .values = values};
    if (map.outputs)
        search->options.max_moves = NULL;
    return GS_OK;
}

/* How a parameter's interval is found. */
typedef struct {
    enum { REGULAR, ONE_SIDED, SKIPPED } kind;
    double sign, distance; /* of a one-sided interval's finite end, as in gs_profile_end */
    bool is_fixed;         /* it does not move, if the search left it out */
} plan;

typedef struct {
    const gs_target *target;
    const gs_factor *factor;
    const gs_sparse *to_user;
    const double *maximum;
    double unit;
    const plan *plans; /* for each parameter, or NULL if all are regular */
} profile_job;

static gs_status run_profile(const gs_refit *refit, profile_job job, gs_arena *arena,
                             gs_call *call) {
    gs_profile_end *ends = gs_arena_alloc(arena, 2 * job.to_user->outputs, sizeof *ends);
    GS_TRY(gs_arena_check(arena, call));
    size_t count = 0;
    for (size_t first = 0; first < job.to_user->count;) {
        gs_sparse_run run = gs_sparse_run_at(job.to_user, first);
        size_t i = run.entries->output;
        plan p = job.plans ? job.plans[i] : (plan){.kind = REGULAR};
        first += run.count;
        for (size_t side = 0; side < 2 && refit->is_profiled[i] && p.kind != SKIPPED; side++) {
            double sign = side ? 1 : -1, *bound = &refit->bounds[2 * i + side];
            if (p.kind == REGULAR || p.sign == sign)
                ends[count++] = (gs_profile_end){run, sign, p.distance, bound};
            else
                *bound = sign * INFINITY;
        }
    }
    return gs_find_profile_ends(job.target, job.factor, job.maximum, refit->rise / (2 * job.unit),
                                ends, count, call);
}

static bool is_regular_maximum(const gs_glm_search *s) {
    return s->maximum.convergence == GS_CONVERGED && s->outcome != GS_FIT_ON_BOUNDARY &&
           !s->constraints.map.outputs;
}

gs_status gs_profile_parameters(const gs_refit *refit, const gs_sparse *to_user,
                                const gs_glm_search *search, double unit, gs_call *call) {
    if (!is_regular_maximum(search))
        return GS_OK;
    const gs_factor *factor = search->own_factor ? search->own_factor : &search->factor.base;
    profile_job job = {&search->target, factor, to_user, search->maximum.point, .unit = unit};
    gs_arena arena = {0};
    gs_status status = run_profile(refit, job, &arena, call);
    gs_arena_free(&arena);
    return status;
}

/* The search's factor, in coordinates that also have the parameters it left out. A level's own
 * dummy gets a curvature of 1, as any serves while its gradient has vanished. The others stay
 * fixed. */
typedef struct {
    gs_factor base;
    const gs_glm_search *search;
    const gs_coordinates *wide;
    const plan *plans;
    double *narrow;
} widened_factor;

static void solve_widened(const gs_factor *self, double *b) {
    const widened_factor *f = (const widened_factor *)self;
    const size_t *position = f->search->objective.coordinates.position;
    size_t count = f->wide->to_user.outputs;
    for (size_t i = 0; i < count; i++)
        if (position[i] != GS_NO_INDEX)
            f->narrow[position[i]] = b[f->wide->position[i]];
    gs_factorisation_solve(&f->search->factor.factorisation, f->narrow);
    for (size_t i = 0; i < count; i++)
        if (position[i] != GS_NO_INDEX)
            b[f->wide->position[i]] = f->narrow[position[i]];
        else if (f->wide->position[i] != GS_NO_INDEX && f->plans[i].is_fixed)
            b[f->wide->position[i]] = 0;
}

static const gs_factor_ops widened_ops = {.solve = solve_widened};

/* Only a level that has a dummy to itself can move. A flat direction may free more of its rows, so
 * with any of those none can. */
static void mark_levels(const gs_no_events *levels, plan *plans) {
    const gs_sparse *directions = &levels->directions;
    bool has_flat = false;
    for (size_t k = 0; k < gs_no_events_count(levels); k++)
        has_flat |= levels->depths[k] == 0;
    for (const gs_sparse_entry *e = directions->entries;
         e < directions->entries + directions->count; e++) {
        plans[e->output].kind = SKIPPED;
        plans[e->output].is_fixed |= levels->cancels[e->input] || has_flat;
    }
}

/* A level that stays fixed goes deeper, so that no move along a profile brings it back. */
static void add_depths(const gs_glm *model, const gs_no_events *levels, const plan *plans,
                       double *user) {
    const gs_sparse *directions = &levels->directions;
    for (const gs_sparse_entry *e = directions->entries;
         e < directions->entries + directions->count; e++) {
        double depth = levels->depths[e->input];
        if (depth > 0 && plans[e->output].is_fixed && !gs_glm_is_single(&model->design))
            depth = fmax(depth, fixed_depth);
        user[e->output] += depth * e->factor;
    }
}

/* A level's score falls exponentially with its depth, and about equals the drop in the value. That
 * gives a start for its one finite end. */
static void plan_levels(const gs_no_events *levels, const gs_objective *wide,
                        const double *gradient, double drop, plan *plans) {
    const gs_sparse *directions = &levels->directions;
    for (const gs_sparse_entry *e = directions->entries;
         e < directions->entries + directions->count; e++) {
        if (plans[e->output].is_fixed)
            continue;
        double scale = wide->model.scaling[e->output - wide->model.intercept].scale;
        double score = gradient[wide->coordinates.position[e->output]] * scale * e->factor;
        double rise = log(drop / score) / fmin(1, 2 - wide->model.design.row_parameter);
        if (rise > 0 && rise < levels->depths[e->input] + max_extra_depth)
            plans[e->output] =
                (plan){ONE_SIDED, e->factor > 0 ? -1 : 1, .distance = rise * fabs(e->factor)};
    }
}

static gs_status profile_widened(const gs_refit *refit, const gs_glm_search *s,
                                 const gs_no_events *levels, const bool *is_aliased,
                                 gs_arena *arena, gs_call *call) {
    const gs_glm *model = &s->objective.model;
    gs_objective wide;
    GS_TRY(gs_objective_init(&wide, model, (gs_coordinate_options){.left_out = is_aliased}, arena,
                             call));
    wide.aux = s->objective.aux;
    if (wide.coordinates.pivot != s->objective.coordinates.pivot)
        return GS_OK;
    gs_target target = gs_objective_target(&wide);
    size_t size = gs_glm_size(model);
    double *user = gs_arena_doubles(arena, size), *point = gs_arena_doubles(arena, target.size),
           *gradient = gs_arena_doubles(arena, target.size), value;
    plan *plans = gs_arena_alloc(arena, size, sizeof *plans);
    widened_factor factor = {{.ops = &widened_ops},
                             s,
                             &wide.coordinates,
                             plans,
                             gs_arena_doubles(arena, s->target.size)};
    GS_TRY(gs_arena_check(arena, call));
    gs_sparse_apply(&s->objective.coordinates.to_user, s->maximum.point, user);
    mark_levels(levels, plans);
    add_depths(model, levels, plans, user);
    GS_TRY(gs_coordinates_from_user(&wide.coordinates, user, point, call));
    GS_TRY(target.evaluate(target.model, 1, point, &value, gradient, call));
    double unit = model->row_data.weight_unit;
    plan_levels(levels, &wide, gradient, refit->rise / (2 * unit), plans);
    return run_profile(
        refit, (profile_job){&target, &factor.base, &wide.coordinates.to_user, point, unit, plans},
        arena, call);
}

gs_status gs_profile_with_no_events(const gs_refit *refit, const gs_glm_search *search,
                                    const gs_no_events *levels, const bool *is_aliased,
                                    gs_call *call) {
    if (!is_regular_maximum(search))
        return GS_OK;
    gs_arena arena = {0};
    gs_status status = profile_widened(refit, search, levels, is_aliased, &arena, call);
    gs_arena_free(&arena);
    return status;
}

/* The intercept or the cutpoints take the mean of what the dropped columns gave. */
static void move_means(const gs_refit *refit, const gs_objective *objective, double *user) {
    const gs_glm *model = &objective->model;
    size_t block_size = gs_glm_coef_block_size(model);
    for (size_t k = 0; k < model->design.predictors; k++) {
        double *block = user + k * block_size, mean = 0;
        for (size_t i = model->intercept; i < block_size; i++)
            if (refit->is_dropped[i])
                mean += block[i] * gs_column_mean(&model->scaling[i - model->intercept]);
        if (model->intercept)
            block[0] += mean;
        for (size_t c = 0; c < gs_glm_cutpoint_count(&model->design); c++)
            block[block_size + c] -= mean;
    }
}

static gs_status try_estimates(const gs_refit *refit, const double *estimates, gs_glm_search *s,
                               gs_arena *arena, gs_call *call) {
    size_t n = s->target.size, size = gs_glm_size(&s->objective.model);
    double *user = gs_arena_doubles(arena, size), *points = gs_arena_doubles(arena, 2 * n),
           *gradients = gs_arena_doubles(arena, 2 * n), values[2];
    GS_TRY(gs_arena_check(arena, call));
    move_means(refit, &s->objective, memcpy(user, estimates, size * sizeof *user));
    memcpy(points, s->maximum.point, n * sizeof *points);
    GS_TRY(gs_coordinates_from_user(&s->objective.coordinates, user, points + n, call));
    GS_TRY(s->target.evaluate(s->target.model, 2, points, values, gradients, call));
    if (values[1] > values[0])
        memcpy(s->maximum.point, points + n, n * sizeof *points);
    return GS_OK;
}

gs_status gs_try_full_estimates(const gs_refit *refit, const double *estimates,
                                gs_glm_search *search, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = try_estimates(refit, estimates, search, &arena, call);
    gs_arena_free(&arena);
    return status;
}
