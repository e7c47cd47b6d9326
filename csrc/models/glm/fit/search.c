/* Runs Newton's method: once, or repeatedly as a barrier shrinks, or alternately for the
 * coefficients and for the auxiliary parameter. */
#include "models/glm/fit/search.h"

#include <math.h>
#include <string.h>

#include "models/glm/barrier.h"

enum {
    MAX_AUX_ROUNDS = 100,
    MAX_SEPARATED_ROUNDS = 8, /* enough for the finite estimates to settle */
    INTERIOR_STEPS = 8,       /* enough to reach a nearby maximum that is away from the boundary */
};

gs_fit_outcome gs_fit_outcome_of(gs_convergence outcome) {
    static const gs_fit_outcome outcomes[] = {[GS_CONVERGED] = GS_FIT_CONVERGED,
                                              [GS_UNBOUNDED] = GS_FIT_SEPARATED,
                                              [GS_UNFINISHED] = GS_FIT_UNFINISHED};
    return outcomes[outcome];
}

static gs_status run(gs_glm_search *s, double tolerance, size_t max_steps, gs_call *call) {
    gs_newton_options options = s->options;
    options.tolerance = tolerance;
    options.max_steps = gs_min(max_steps, options.max_steps);
    if (s->prepare_run)
        GS_TRY(s->prepare_run(s->own_factor, call));
    GS_TRY(s->own_factor ? gs_maximise_constrained(&s->target, &options, s->own_factor,
                                                   &s->constraints, &s->maximum, call)
                         : gs_maximise_dense(&s->target, &options, &s->reference, &s->factor,
                                             &s->constraints, &s->maximum, call));
    s->outcome = gs_fit_outcome_of(s->maximum.convergence);
    return GS_OK;
}

/* Looks for a maximum with no barrier. If it finds none, it restores the starting point. */
static gs_status try_without_barrier(gs_glm_search *s, double *saved, gs_call *call) {
    size_t bytes = s->target.size * sizeof(double);
    memcpy(saved, s->maximum.point, bytes);
    s->objective.model.design.row_parameter = 0;
    GS_TRY(run(s, s->options.tolerance, INTERIOR_STEPS, call));
    if (s->outcome != GS_FIT_CONVERGED) {
        memcpy(s->maximum.point, saved, bytes);
        s->factor.is_set = false;
    }
    return GS_OK;
}

/* Plain Newton steps would get stuck against the boundary of the possible means, even if the
 * maximum is in the interior. So a log barrier keeps them away from it. */
static gs_status follow_barrier(gs_glm_search *s, double *saved, gs_call *call) {
    gs_glm *model = &s->objective.model;
    int stages = gs_barrier_stages(model);
    for (int stage = 1; stage <= stages; stage++) {
        model->design.row_parameter = gs_barrier_size(model, stage);
        GS_TRY(run(s, gs_barrier_tolerance(model->design.row_parameter), SIZE_MAX, call));
        model->design.row_parameter = 0;
        if (s->outcome == GS_FIT_UNFINISHED)
            return GS_OK;
        if (s->outcome == GS_FIT_CONVERGED && (stage == 1 || stage == stages)) {
            GS_TRY(try_without_barrier(s, saved, call));
            if (s->outcome == GS_FIT_CONVERGED)
                return GS_OK;
        }
    }
    if (s->outcome != GS_FIT_SEPARATED)
        s->outcome = GS_FIT_ON_BOUNDARY;
    return GS_OK;
}

gs_status gs_search_coefficients(gs_glm_search *search, gs_call *call) {
    if (!gs_has_boundary(search->objective.model.design.family))
        return run(search, search->options.tolerance, SIZE_MAX, call);
    gs_arena arena = {0};
    double *saved = gs_arena_doubles(&arena, search->target.size);
    GS_TRY(gs_arena_check(&arena, call));
    gs_status status = follow_barrier(search, saved, call);
    gs_arena_free(&arena);
    return status;
}

static gs_status estimate_aux(gs_glm_search *s, gs_call *call) {
    gs_objective *objective = &s->objective;
    if (s->own_aux_sums)
        return gs_glm_maximise_aux(&objective->model, objective->aux, s->own_aux_sums,
                                   s->target.model, &s->aux, call);
    return gs_glm_estimate_aux(
        &objective->model, gs_objective_standardize(objective, s->maximum.point), 0, &s->aux, call);
}

/* The auxiliary parameter is orthogonal to the coefficients, so alternating between them converges
 * fast. */
gs_status gs_search_with_aux(gs_glm_search *s, gs_call *call) {
    gs_objective *objective = &s->objective;
    double tolerance = s->options.tolerance, move = INFINITY;
    for (int round = 0; round < MAX_AUX_ROUNDS; round++) {
        GS_TRY(run(s, round == 0 ? fmax(tolerance, 0.1) : tolerance, SIZE_MAX, call));
        GS_TRY(estimate_aux(s, call));
        double previous_move = move;
        move = gs_aux_move(&objective->model, objective->aux, s->aux);
        objective->aux = s->aux.value;
        if (round == 0)
            continue;
        if (s->outcome == GS_FIT_UNFINISHED ||
            (s->outcome == GS_FIT_SEPARATED && round >= MAX_SEPARATED_ROUNDS))
            return GS_OK;
        if (gs_has_aux_settled(move, previous_move, tolerance)) {
            if (s->outcome == GS_FIT_CONVERGED && s->aux.is_unbounded)
                s->outcome = GS_FIT_EQUIDISPERSED;
            return GS_OK;
        }
    }
    if (s->outcome != GS_FIT_SEPARATED)
        s->outcome = GS_FIT_UNFINISHED;
    return GS_OK;
}
