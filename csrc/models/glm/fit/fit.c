/* The steps of a fit: choose the coordinates and the start, find the maximum, and report the
 * estimates with their errors. */
#include "models/glm/fit/fit.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/factor.h"
#include "models/glm/fit/firth.h"
#include "models/glm/fit/lasso_search.h"
#include "models/glm/fit/pilot.h"
#include "models/glm/fit/symmetric_lasso.h"
#include "models/glm/rounding.h"
#include "models/glm/start.h"

typedef struct {
    const gs_glm *model;
    const gs_fit_options *options;
    gs_glm_estimate *estimate;
    gs_glm_search search;
    gs_penalty penalty;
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

/* A penalty makes aliased columns estimable, so a penalised fit leaves no column out. */
static gs_status choose_coordinates(fitter *f, const double *gram, gs_call *call) {
    const gs_glm *model = f->model;
    bool *aliased = gs_arena_alloc(f->arena, gs_glm_coef_block_size(model), sizeof *aliased);
    GS_TRY(gs_arena_check(f->arena, call));
    bool has_cutpoints = gs_glm_cutpoint_count(&model->design);
    if (!is_penalised(f))
        GS_TRY(gs_glm_find_aliases(model, gram, NULL, has_cutpoints, aliased,
                                   f->estimate->null_vector, call));
    gs_coordinate_options options = {.left_out = aliased};
    options.is_separable =
        is_penalised(f) && !has_cutpoints && gs_glm_intercept_index(model) == GS_NO_INDEX;
    GS_TRY(gs_objective_init(&f->search.objective, model, options, f->arena, call));
    if (f->options->known_aux > 0)
        f->search.objective.aux = f->options->known_aux;
    return GS_OK;
}

static gs_newton_options newton_options(const fitter *f) {
    double separation_step =
        f->options->firth ? INFINITY : gs_min_separation_step(f->model->design.family->link);
    return (gs_newton_options){f->options->tolerance, f->options->max_steps,
                               separation_step * separation_step * gs_glm_start_weight(f->model),
                               f->penalty.lasso};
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

static gs_status set_up(fitter *f, gs_call *call) {
    const gs_glm *model = f->model;
    gs_glm_search *s = &f->search;
    double *gram;
    bool uses_subsample;
    GS_TRY(gs_pilot_gram(model, f->arena, &gram, &uses_subsample, call));
    GS_TRY(choose_coordinates(f, gram, call));
    s->target = gs_objective_target(&s->objective);
    if (f->options->firth)
        GS_TRY(gs_firth_target(&s->objective, f->arena, &s->target, call));
    gs_penalty_options penalty = f->options->penalty;
    /* gs_search_symmetric_lasso builds its own target, so this target needs only the ridge
     * penalty. */
    if (has_symmetric_lasso(f))
        penalty = (gs_penalty_options){penalty.strength * (1 - penalty.l1_ratio), 0,
                                       penalty.standardizes};
    if (is_penalised(f))
        GS_TRY(
            gs_penalised_target(&s->objective, penalty, f->arena, &f->penalty, &s->target, call));
    size_t n = s->target.size;
    s->maximum = gs_maximum_alloc(f->arena, n);
    s->factor = gs_dense_factor_alloc(f->arena, n);
    double *reference = gs_arena_doubles(f->arena, n * n);
    GS_TRY(gs_arena_check(f->arena, call));
    s->reference = reference;
    s->options = newton_options(f);
    GS_TRY(gs_glm_start(model, &s->objective.coordinates, gram, s->maximum.point, reference, call));
    const double *start = take_start(f);
    if (start)
        return gs_coordinates_from_user(&s->objective.coordinates, start, s->maximum.point, call);
    return uses_subsample && !f->options->firth && !has_lasso(f) ? gs_run_pilot(s, call) : GS_OK;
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

    double aux = s->aux.value, half_deviance = fmax(-value * model->row_data.weight_unit, 0);
    gs_derivatives saturated = gs_saturated_sum(&model->saturated, aux);
    f->estimate->deviance = 2 * half_deviance;
    f->estimate->log_likelihood =
        aux > 0 && aux < INFINITY
            ? saturated.value - gs_precision(family, aux).value * half_deviance
            : INFINITY; /* an exact fit */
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
        if (c->position[i] == GS_NO_INDEX)
            f->estimate->coef_status[i] = GS_COEF_ALIASED;
        else if (s->outcome == GS_FIT_SEPARATED && s->maximum.is_unbounded[c->position[i]])
            f->estimate->coef_status[i] = GS_COEF_SEPARATED;
    f->estimate->outcome = s->outcome;
    f->estimate->steps = s->maximum.steps;
}

/* Computes U, for which U U' is the inverse of the expected information. Newton's last factor is
 * reused if it is of that same matrix and is accurate enough. It is also reused under separation,
 * where it is the only finite one. */
static gs_status find_root(fitter *f, gs_call *call) {
    gs_objective *objective = &f->search.objective;
    const double *point = f->search.maximum.point;
    gs_dense_factor *factor = &f->search.factor;
    const gs_glm_design *design = &f->model->design;
    if (is_penalised(f)) {
        gs_query query = gs_information_at(GS_EXPECTED, gs_objective_standardize(objective, point));
        GS_TRY(gs_glm_information(&objective->model, &query,
                                  &objective->coordinates.to_standardized, factor->lower, call));
        double unused;
        return gs_penalised_root(&f->penalty, point, factor,
                                 gs_objective_target(objective).rank_tolerance,
                                 has_symmetric_lasso(f) ? &unused : &f->estimate->edf, call);
    }
    f->estimate->edf = (double)objective->coordinates.size;
    bool is_accurate =
        factor->is_precise || gs_glm_trusts_cholesky(design, factor->base.amplification);
    if (f->search.outcome == GS_FIT_SEPARATED || factor->base.is_damped ||
        (gs_is_canonical(design->family) && !f->options->firth && is_accurate))
        return GS_OK;
    gs_query query = gs_information_at(GS_EXPECTED, objective->standardized);
    return gs_glm_factor(f->model, &query, &objective->coordinates.to_standardized, factor->lower,
                         factor->root, call);
}

/* Maps the root of the covariance to user coordinates. Mapping the root, and not the covariance,
 * keeps each variance a sum of squares. */
static void map_root(const fitter *f, double *root, double factor, double *errors) {
    const gs_sparse *to_user = &f->search.objective.coordinates.to_user;
    size_t user_size = to_user->outputs;
    double *mapped = memset(f->estimate->root, 0, user_size * user_size * sizeof *mapped);
    gs_sparse_apply_columns(to_user, root, mapped);
    gs_transpose(mapped, user_size);
    for (size_t at = 0; at < user_size * user_size; at++)
        mapped[at] *= factor;
    for (size_t i = 0; i < user_size; i++)
        errors[i] = gs_norm(mapped + i * user_size, user_size);
}

/* Part of the rounding error is proportional to the residuals. So the dispersion is estimated here
 * even for a family that fixes it at 1. */
static void report_rounding(const fitter *f) {
    const gs_glm *model = f->model;
    gs_glm_estimate *estimate = f->estimate;
    double dispersion = estimate->deviance / (model->summary.observations - estimate->edf);
    if (!gs_has_dispersion(model->design.family) && !(dispersion > 0 && isfinite(dispersion)))
        dispersion = 1;
    if (dispersion > 0 && f->search.outcome != GS_FIT_SEPARATED &&
        f->search.outcome != GS_FIT_ON_BOUNDARY)
        estimate->rounding =
            sqrt(dispersion) *
            gs_glm_rounding(model, &f->search.objective.coordinates, f->search.maximum.point,
                            f->search.own_factor ? f->search.own_factor : &f->search.factor.base,
                            model->row_data.weight_unit, dispersion);
}

static gs_status report_errors(fitter *f, gs_call *call) {
    const gs_objective *objective = &f->search.objective;
    const gs_coordinates *c = &objective->coordinates;
    gs_glm_estimate *estimate = f->estimate;
    double *root = f->search.factor.root;
    GS_TRY(find_root(f, call));
    report_rounding(f);
    if (estimate->hat) {
        /* The map's outputs are cut to the coefficients. The map never writes the scalar auxiliary
         * parameter anyway. */
        gs_sparse to_coef_block = c->to_standardized;
        to_coef_block.outputs = f->model->design.columns + 1;
        gs_sparse_apply_columns(&to_coef_block, root, estimate->hat);
    }
    const gs_sandwich *sandwich = f->options->sandwich;
    double *plain_errors = sandwich ? estimate->plain_errors : estimate->errors;
    if (plain_errors)
        map_root(f, root, 1 / sqrt(f->model->row_data.weight_unit), plain_errors);
    if (sandwich) {
        GS_TRY(
            gs_glm_sandwich(objective, sandwich, estimate->hat, root, &estimate->min_ratio, call));
        map_root(f, root, 1, estimate->errors);
    }
    return GS_OK;
}

static gs_status fit_matrix_free(fitter *f, bool searches_aux, gs_call *call) {
    GS_TRY(choose_coordinates(f, NULL, call));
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
    gs_status status =
        searches_aux ? gs_search_with_aux(&f->search, call)
        : has_symmetric_lasso(f)
            ? gs_search_symmetric_lasso(&f->search, f->options->penalty, &f->estimate->edf, call)
            : gs_search_coefficients(&f->search, call);
    bool is_impossible = status == GS_ERROR_VALUE && !isfinite(f->search.maximum.value);
    if (is_impossible && f->options->may_be_impossible) {
        f->estimate->deviance = INFINITY;
        return GS_OK;
    }
    GS_TRY(status);
    GS_TRY(report_likelihood(f, searches_aux, call));
    report_parameters(f);
    return report_errors(f, call);
}

gs_status gs_glm_fit(const gs_glm *model, const gs_fit_options *options, gs_glm_estimate *estimate,
                     gs_call *call) {
    gs_arena arena = {0};
    gs_status status = fit(
        &(fitter){.model = model, .options = options, .estimate = estimate, .arena = &arena}, call);
    gs_arena_free(&arena);
    return status;
}
