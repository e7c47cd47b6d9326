/* The steps of a fit: choose the coordinates and the start, find the maximum, and report the
 * estimates with their errors. */
#include "models/glm/fit/fit.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "models/glm/fit/firth.h"
#include "models/glm/fit/flat_directions.h"
#include "models/glm/fit/lasso_search.h"
#include "models/glm/fit/pilot.h"
#include "models/glm/fit/symmetric_lasso.h"
#include "models/glm/rounding.h"
#include "models/glm/start.h"

enum { MAX_DEEPENINGS = 12 }; /* see gs_deepen_no_events */

typedef struct {
    const gs_glm *model;
    const gs_fit_options *options;
    gs_glm_estimate *estimate;
    gs_glm_search search;
    gs_penalty penalty;
    bool *left_out;               /* as in gs_coordinate_options */
    bool *is_aliased;             /* for each of the same parameters */
    gs_factorisation gram_factor; /* from gs_glm_find_aliases */
    gs_no_events no_events;
    double *workspace;   /* holds X'X, then the reference curvature, and then each other matrix */
    bool uses_subsample; /* for X'X, and for a pilot fit */
    gs_arena *arena;
} fitter;

static bool is_penalised(const fitter *f) {
    return f->options->penalty.strength > 0;
}

static bool has_lasso(const fitter *f) {
    return is_penalised(f) && f->options->penalty.l1_ratio > 0;
}

static bool has_symmetric_lasso(const fitter *f) {
    return has_lasso(f) && gs_has_class_predictors(f->model->design.family);
}

/* A held parameter can have no part in the direction of a level with no events. */
static gs_status find_no_events(fitter *f, gs_call *call) {
    const gs_refit *refit = f->options->refit;
    size_t count = refit ? gs_glm_coef_block_size(f->model) : 0;
    for (size_t i = 0; i < count; i++)
        f->left_out[i] |= refit->is_held[i];
    GS_TRY(gs_find_no_events(f->model, f->workspace, f->left_out, &f->no_events, f->arena, call));
    for (size_t i = 0; i < count; i++)
        f->left_out[i] = refit->is_held[i] ? f->is_aliased[i] : f->left_out[i];
    return GS_OK;
}

static double parameter_count(const fitter *f) {
    return (double)(f->search.objective.coordinates.size + gs_no_events_count(&f->no_events));
}

/* Marks the aliased parameters, and one for each level with no events. */
static gs_status leave_out(fitter *f, gs_call *call) {
    const gs_glm *model = f->model;
    const bool *is_dropped = f->options->refit ? f->options->refit->is_dropped : NULL;
    size_t block_size = gs_glm_coef_block_size(model);
    if (f->estimate->null_vector)
        memset(f->estimate->null_vector, 0, (model->design.columns + 1) * sizeof(double));
    GS_TRY(gs_glm_find_aliases(model, f->workspace, is_dropped,
                               gs_glm_cutpoint_count(&model->design), f->left_out,
                               f->estimate->null_vector, &f->gram_factor, call));
    for (size_t i = 0; i < block_size; i++)
        f->is_aliased[i] = f->left_out[i] |= is_dropped && is_dropped[i];
    for (size_t i = 0; i < model->design.predictors * block_size; i++)
        f->estimate->coef_status[i] =
            f->is_aliased[i % block_size] ? GS_COEF_ALIASED : GS_ESTIMATED;
    return f->options->firth ? GS_OK : find_no_events(f, call);
}

/* Forms X'X in the workspace. A penalty makes every parameter estimable, so a penalised fit leaves
 * none out. */
static gs_status choose_parameters(fitter *f, gs_call *call) {
    const gs_glm *model = f->model;
    /* The covariance's root is written last. Until then it can be the workspace, if it has room. */
    f->workspace = gs_glm_size(model) == gs_glm_standardized_size(&model->design)
                       ? f->estimate->root
                       : gs_glm_workspace(&model->design, f->arena);
    f->left_out = gs_arena_alloc(f->arena, gs_glm_coef_block_size(model), sizeof(bool));
    f->is_aliased = gs_arena_alloc(f->arena, gs_glm_coef_block_size(model), sizeof(bool));
    if (!is_penalised(f))
        f->gram_factor = gs_factorisation_alloc(f->arena, model->design.columns + 1);
    GS_TRY(gs_arena_check(f->arena, call));
    GS_TRY(gs_pilot_gram(model, f->workspace, &f->uses_subsample, call));
    if (is_penalised(f))
        return GS_OK;
    GS_TRY(leave_out(f, call));
    if (!f->uses_subsample || !gs_no_events_count(&f->no_events))
        return GS_OK;
    f->uses_subsample = false;
    GS_TRY(gs_glm_unweighted_gram(model, false, f->workspace, call));
    return leave_out(f, call);
}

static gs_status choose_coordinates(fitter *f, gs_call *call) {
    const gs_glm *model = f->model;
    bool has_cutpoints = gs_glm_cutpoint_count(&model->design);
    gs_coordinate_options options = {.left_out = f->left_out};
    options.is_separable =
        is_penalised(f) && !has_cutpoints && gs_glm_intercept_index(model) == GS_NO_INDEX;
    GS_TRY(gs_objective_init(&f->search.objective, model, options, f->arena, call));
    f->search.objective.workspace = f->workspace;
    if (gs_no_events_count(&f->no_events))
        f->search.objective.shift = f->no_events.standardized_shift;
    if (f->options->known_aux > 0)
        f->search.objective.aux = f->options->known_aux;
    return GS_OK;
}

static gs_newton_options newton_options(const fitter *f) {
    double separation_step =
        f->options->firth ? INFINITY : gs_min_separation_step(f->model->design.family->link);
    return (gs_newton_options){f->options->tolerance, f->options->max_steps,
                               separation_step * separation_step * gs_glm_start_weight(f->model),
                               .lasso = f->penalty.lasso,
                               .extrapolates = gs_glm_avoids_qr(f->model) && !is_penalised(f)};
}

/* Returns the caller's start, or NULL, and takes any shape from it. If the possible means have a
 * boundary, the search must start far from it, so a given start is not used. */
static const double *take_start(fitter *f) {
    const gs_family *family = f->model->design.family;
    const double *start = gs_has_boundary(family) ? NULL : f->options->start;
    if (start && gs_has_aux_in_deviance(family))
        f->search.objective.aux = start[gs_glm_size(f->model) - 1];
    return start;
}

/* If the parameters are just those of X'X, its factorisation has room for the search's. In a large
 * model it also serves as that of the reference curvature, which is a multiple of X'X. */
static void make_factor(fitter *f) {
    gs_glm_search *s = &f->search;
    const gs_glm *model = f->model;
    gs_factorisation *gram = &f->gram_factor;
    bool is_same = !is_penalised(f) && model->intercept && !gs_has_classes(model->design.family) &&
                   s->target.size == gram->root.split.size;
    s->factor =
        gs_dense_factor_of(is_same ? *gram : gs_factorisation_alloc(f->arena, s->target.size));
    s->factor.curvature = f->workspace;
    if (is_same && s->target.size >= GS_MIN_ORDER_FOR_BLOCK && gram->dropped_count == 0) {
        gs_scale_factorisation(&s->factor.factorisation, gs_glm_start_weight(model));
        s->factor.base.amplification = gs_amplification(gram);
        s->factor.is_set = true;
    }
}

/* Only a large model needs limits on its steps. */
static gs_status limit_moves(fitter *f, gs_call *call) {
    const gs_glm *model = f->model;
    const gs_coordinates *c = &f->search.objective.coordinates;
    if (!gs_glm_avoids_qr(model) || !gs_is_unitless_link(model->design.family->link) ||
        has_lasso(f))
        return GS_OK;
    double *max_moves = gs_arena_doubles(f->arena, c->size);
    GS_TRY(gs_arena_check(f->arena, call));
    for (size_t j = 0; j < c->size; j++)
        max_moves[j] = INFINITY;
    size_t block_size = gs_glm_coef_block_size(model);
    for (size_t i = 0; i < model->design.predictors * block_size; i++) {
        size_t at = i % block_size;
        if (at < model->intercept || at == c->pivot || c->position[i] == GS_NO_INDEX)
            continue;
        max_moves[c->position[i]] = gs_glm_max_move(model, at - model->intercept);
    }
    f->search.options.max_moves = max_moves;
    return GS_OK;
}

/* The workspace must hold X'X. */
static gs_status make_search(fitter *f, gs_call *call) {
    const gs_glm *model = f->model;
    gs_glm_search *s = &f->search;
    GS_TRY(choose_coordinates(f, call));
    s->target = gs_objective_target(&s->objective);
    if (f->options->firth)
        GS_TRY(gs_firth_target(&s->objective, f->arena, &s->target, call));
    gs_penalty_options penalty = f->options->penalty;
    /* gs_search_symmetric_lasso builds its own target, so this target needs only the ridge
     * penalty. */
    if (has_symmetric_lasso(f)) {
        penalty.strength *= 1 - penalty.l1_ratio;
        penalty.l1_ratio = 0;
    }
    if (is_penalised(f))
        GS_TRY(
            gs_penalised_target(&s->objective, penalty, f->arena, &f->penalty, &s->target, call));
    size_t n = s->target.size;
    s->maximum = gs_maximum_alloc(f->arena, n);
    make_factor(f);
    GS_TRY(gs_arena_check(f->arena, call));
    s->options = newton_options(f);
    GS_TRY(limit_moves(f, call));
    GS_TRY(gs_glm_start(model, &s->objective.coordinates, f->workspace, s->maximum.point, call));
    GS_TRY(gs_symmetric_init(&s->reference, f->workspace, n, f->arena, call));
    const double *start = take_start(f);
    if (start && f->options->refit)
        return gs_try_full_estimates(f->options->refit, start, s, call);
    if (start)
        return gs_coordinates_from_user(&s->objective.coordinates, start, s->maximum.point, call);
    bool has_pilot = f->uses_subsample && f->options->max_steps > 0;
    return has_pilot && !f->options->firth && !has_lasso(f) ? gs_run_pilot(s, call) : GS_OK;
}

static gs_status set_up(fitter *f, gs_call *call) {
    GS_TRY(choose_parameters(f, call));
    GS_TRY(make_search(f, call));
    bool has_flat_directions = false;
    if (gs_no_events_count(&f->no_events))
        GS_TRY(gs_find_flat_directions(&f->search, &f->no_events, f->left_out, &has_flat_directions,
                                       call));
    if (!has_flat_directions)
        return GS_OK;
    GS_TRY(gs_glm_unweighted_gram(f->model, false, f->workspace, call));
    return make_search(f, call);
}

static gs_status report_likelihood(fitter *f, bool has_searched_aux, gs_call *call) {
    const gs_glm *model = f->model;
    const gs_family *family = model->design.family;
    gs_glm_search *s = &f->search;
    gs_objective *objective = &s->objective;
    const double *standardized = gs_objective_standardize(objective, s->maximum.point);
    double value = s->maximum.value;
    if (is_penalised(f) || f->options->firth || gs_has_boundary(family) || has_searched_aux) {
        GS_TRY(gs_glm_ask_totals(model, 1, standardized, objective->totals, call));
        value = objective->totals[GS_VALUE_TOTAL];
    }
    if (gs_has_scalar_aux(family) && gs_has_dispersion(family))
        GS_TRY(gs_glm_estimate_aux(model, standardized, value, &s->aux, call));
    else if (!has_searched_aux)
        s->aux = (gs_aux_estimate){objective->aux, NAN, false};

    f->estimate->deviance = 2 * fmax(-value * model->row_data.weight_unit, 0);
    f->estimate->log_likelihood =
        gs_fitted_log_likelihood(model, f->estimate->deviance, s->aux.value);
    f->estimate->aux_error = s->aux.error;
    return GS_OK;
}

static void report_parameters(const fitter *f) {
    const gs_glm_search *s = &f->search;
    const gs_coordinates *c = &s->objective.coordinates;
    size_t count = gs_glm_size(f->model) - gs_has_scalar_aux(f->model->design.family);
    gs_sparse_apply(&c->to_user, s->maximum.point, f->estimate->parameters);
    if (count < gs_glm_size(f->model))
        f->estimate->parameters[count] = s->aux.value;
    for (size_t i = 0; i < count; i++)
        if (s->outcome == GS_FIT_SEPARATED && c->position[i] != GS_NO_INDEX &&
            s->maximum.is_unbounded[c->position[i]])
            f->estimate->coef_status[i] = GS_COEF_SEPARATED;
    gs_report_no_events(&f->no_events, f->estimate->parameters, f->estimate->coef_status);
    f->estimate->unbounded_count = gs_no_events_count(&f->no_events);
    f->estimate->outcome = s->outcome;
    f->estimate->steps = s->maximum.steps;
}

/* Where the search has run off, only a QR can factor the information. If even that nears its
 * rounding, Newton's last factor stays, though it is of the observed information. */
static gs_status try_expected_root(fitter *f, gs_information_matrix h, gs_call *call) {
    if (gs_glm_avoids_qr(f->model))
        return GS_OK;
    gs_factorisation expected = gs_factorisation_alloc(f->arena, f->search.target.size);
    GS_TRY(gs_arena_check(f->arena, call));
    h.model = f->model; /* with no barrier */
    GS_TRY(gs_glm_factor(&h, &expected, call));
    if (gs_amplification(&expected) < pow(DBL_EPSILON, -1.5))
        f->search.factor.factorisation = expected;
    return GS_OK;
}

/* Computes U, for which U U' is the inverse of the expected information. Newton's last factor is
 * reused if it is of that same matrix, and is accurate enough or the outcomes are separated. */
static gs_status find_root(fitter *f, gs_call *call) {
    gs_objective *objective = &f->search.objective;
    const double *point = f->search.maximum.point;
    gs_dense_factor *factor = &f->search.factor;
    const gs_glm_design *design = &f->model->design;
    gs_information_matrix h = gs_objective_information(objective, GS_EXPECTED, point);
    if (is_penalised(f)) {
        GS_TRY(gs_glm_form_information(&h, call));
        double unused;
        return gs_penalised_root(&f->penalty, point, h.matrix, &factor->factorisation,
                                 gs_objective_target(objective).rank_tolerance,
                                 has_symmetric_lasso(f) ? &unused : &f->estimate->edf, call);
    }
    f->estimate->edf = parameter_count(f);
    bool is_accurate =
        factor->is_precise || gs_glm_trusts_cholesky(design, factor->base.amplification);
    bool is_expected = gs_is_canonical(design->family) && !f->options->firth;
    bool is_separated = f->search.outcome == GS_FIT_SEPARATED;
    if (is_separated && !is_expected && f->search.maximum.convergence != GS_CONVERGED)
        return try_expected_root(f, h, call);
    if (factor->base.is_damped || (is_expected && (is_accurate || is_separated)))
        return GS_OK;
    /* A search that converged has left its last curvature in the workspace. */
    if (is_expected && f->search.outcome == GS_FIT_CONVERGED && gs_glm_avoids_qr(f->model))
        return gs_glm_improve_factor(&h, &factor->factorisation, call);
    h.model = f->model; /* with no barrier */
    return gs_glm_factor(&h, &factor->factorisation, call);
}

/* Maps the root of the covariance to user coordinates. Mapping the root, and not the covariance,
 * keeps each variance a sum of squares. */
static gs_status map_root(const fitter *f, const gs_root *root, double factor, double *errors,
                          gs_call *call) {
    const gs_coordinates *c = &f->search.objective.coordinates;
    GS_TRY(gs_root_map(root, &c->to_user, factor, f->estimate->root, errors, call));
    gs_add_no_events_errors(f->model, &f->no_events, c->size, f->estimate->root, errors);
    return GS_OK;
}

static void report_rounding(const fitter *f) {
    const gs_glm *model = f->model;
    gs_glm_estimate *estimate = f->estimate;
    double dispersion = gs_rounding_dispersion(model, estimate->deviance, estimate->edf);
    if (dispersion > 0 && f->search.outcome != GS_FIT_SEPARATED &&
        f->search.outcome != GS_FIT_ON_BOUNDARY)
        estimate->rounding =
            sqrt(dispersion) *
            gs_glm_rounding(model, &f->search.objective.coordinates, f->search.maximum.point,
                            f->search.own_factor ? f->search.own_factor : &f->search.factor.base,
                            model->row_data.weight_unit, dispersion);
}

static gs_status report_errors(fitter *f, gs_call *call) {
    gs_objective *objective = &f->search.objective;
    gs_glm_estimate *estimate = f->estimate;
    const gs_factorisation *information = &f->search.factor.factorisation;
    GS_TRY(find_root(f, call));
    report_rounding(f);
    if (estimate->hat)
        GS_TRY(gs_glm_hat(f->model, &objective->coordinates.to_standardized, &information->root,
                          estimate->hat, &estimate->hat_count, call));
    const gs_sandwich *sandwich = f->options->sandwich;
    double *plain_errors = sandwich ? estimate->plain_errors : estimate->errors;
    if (plain_errors)
        GS_TRY(map_root(f, &information->root, 1 / sqrt(f->model->row_data.weight_unit),
                        plain_errors, call));
    if (!sandwich)
        return GS_OK;
    gs_information_matrix meat =
        gs_objective_information(objective, GS_SCORE_PRODUCTS, f->search.maximum.point);
    gs_root root;
    GS_TRY(gs_glm_sandwich(meat, sandwich, (gs_hat){estimate->hat_count, estimate->hat},
                           information, &root, &estimate->min_ratio, f->arena, call));
    return map_root(f, &root, 1, estimate->errors, call);
}

static gs_status search(fitter *f, bool searches_aux, gs_call *call) {
    gs_glm_search *s = &f->search;
    if (has_symmetric_lasso(f))
        return gs_search_symmetric_lasso(s, f->options->penalty, &f->estimate->edf, call);
    for (int round = 0;; round++) {
        GS_TRY(searches_aux ? gs_search_with_aux(s, call) : gs_search_coefficients(s, call));
        f->estimate->has_run_off |= s->outcome == GS_FIT_SEPARATED;
        if (!gs_no_events_count(&f->no_events) || s->outcome == GS_FIT_UNFINISHED)
            return GS_OK;
        bool has_moved = false;
        s->outcome = round < MAX_DEEPENINGS ? GS_FIT_SEPARATED : GS_FIT_UNFINISHED;
        if (s->outcome == GS_FIT_SEPARATED)
            GS_TRY(gs_deepen_no_events(f->model,
                                       gs_objective_standardize(&s->objective, s->maximum.point),
                                       &f->no_events, &has_moved, call));
        if (!has_moved)
            return GS_OK;
    }
}

static gs_status report_refit(fitter *f, gs_call *call) {
    const gs_refit *refit = f->options->refit;
    const gs_glm_search *s = &f->search;
    double unit = f->model->row_data.weight_unit;
    f->estimate->edf = parameter_count(f);
    if (f->options->firth)
        f->estimate->deviance = -2 * unit * s->maximum.value;
    if (gs_no_events_count(&f->no_events))
        return gs_profile_with_no_events(refit, s, &f->no_events, f->is_aliased, call);
    return gs_profile_parameters(refit, &s->objective.coordinates.to_user, s, unit, call);
}

static gs_status fit_matrix_free(fitter *f, bool searches_aux, gs_call *call) {
    GS_TRY(choose_coordinates(f, call));
    f->search.options = newton_options(f);
    gs_lasso_search_options options = {f->options->penalty, take_start(f), searches_aux};
    GS_TRY(gs_search_matrix_free(&f->search, options, &f->estimate->edf, f->arena, call));
    GS_TRY(report_likelihood(f, searches_aux, call));
    report_parameters(f);
    report_rounding(f);
    return GS_OK;
}

static gs_status fit(fitter *f, gs_call *call) {
    bool searches_aux =
        gs_has_aux_in_deviance(f->model->design.family) && !(f->options->known_aux > 0);
    if (f->options->is_matrix_free)
        return fit_matrix_free(f, searches_aux, call);
    GS_TRY(set_up(f, call));
    if (f->options->refit)
        GS_TRY(gs_hold_parameters(f->options->refit, &f->search.objective.coordinates.to_user,
                                  &f->no_events.directions, &f->search, f->arena, call));
    gs_status status = search(f, searches_aux, call);
    bool is_impossible = status == GS_ERROR_VALUE && !isfinite(f->search.maximum.value);
    if (is_impossible && f->options->may_be_impossible) {
        f->estimate->deviance = INFINITY;
        return GS_OK;
    }
    GS_TRY(status);
    GS_TRY(report_likelihood(f, searches_aux, call));
    report_parameters(f);
    return f->options->refit ? report_refit(f, call) : report_errors(f, call);
}

gs_status gs_glm_fit(const gs_glm *model, const gs_fit_options *options, gs_glm_estimate *estimate,
                     gs_call *call) {
    gs_arena arena = {0};
    gs_status status = fit(
        &(fitter){.model = model, .options = options, .estimate = estimate, .arena = &arena}, call);
    gs_arena_free(&arena);
    return status;
}
