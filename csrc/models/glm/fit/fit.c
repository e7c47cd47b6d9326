#include "models/glm/fit/fit.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/fit/firth.h"
#include "models/glm/fit/pilot.h"
#include "models/glm/fit/symmetric_lasso.h"
#include "models/glm/rounding.h"
#include "models/glm/rows/qr.h"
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
    return is_penalised(f) && f->options->penalty.lasso_share > 0;
}

static bool has_symmetric_lasso(const fitter *f) {
    return has_lasso(f) && gs_has_class_predictors(f->model->design.family);
}

/* A penalty settles what the data cannot, so it leaves no column out. */
static gs_status choose_coordinates(fitter *f, const double *geometry, gs_call *call) {
    const gs_glm *model = f->model;
    bool *aliased = gs_arena_take(f->arena, gs_glm_block_size(model), sizeof *aliased);
    GS_TRY(gs_arena_check(f->arena, call));
    bool has_cuts = gs_glm_cuts(&model->design);
    if (!is_penalised(f))
        GS_TRY(gs_glm_find_aliases(model, geometry, NULL, has_cuts, aliased, f->estimate->witness,
                                   call));
    gs_coordinate_options options = {.left_out = aliased};
    options.is_separable = is_penalised(f) && !has_cuts && gs_glm_level(model) == GS_NOWHERE;
    return gs_objective_init(&f->search.objective, model, options, f->arena, call);
}

static gs_status set_up(fitter *f, gs_call *call) {
    const gs_glm *model = f->model;
    gs_glm_search *s = &f->search;
    double *geometry;
    bool is_sampled;
    GS_TRY(gs_pilot_geometry(model, f->arena, &geometry, &is_sampled, call));
    GS_TRY(choose_coordinates(f, geometry, call));
    if (f->options->known_shape > 0)
        s->objective.shape = f->options->known_shape;

    s->target = gs_objective_target(&s->objective);
    if (f->options->firth)
        GS_TRY(gs_firth_target(&s->objective, f->arena, &s->target, call));
    gs_penalty_choice penalty = f->options->penalty;
    if (has_symmetric_lasso(f)) /* whose search has a target of its own, so this is its ridge */
        penalty = (gs_penalty_choice){penalty.strength * (1 - penalty.lasso_share), 0,
                                      penalty.standardizes};
    if (is_penalised(f))
        GS_TRY(
            gs_penalised_target(&s->objective, penalty, f->arena, &f->penalty, &s->target, call));
    size_t n = s->target.size;
    s->maximum = gs_maximum_take(f->arena, n);
    double *reference = gs_arena_doubles(f->arena, n * n);
    GS_TRY(gs_arena_check(f->arena, call));
    double escape = f->options->firth ? INFINITY : gs_min_escape(model->design.family);
    s->rules = (gs_newton_options){f->options->tolerance, f->options->max_steps, reference,
                                   escape * escape * gs_glm_first_weight(model), f->penalty.lasso};
    GS_TRY(gs_glm_start(model, &s->objective.coordinates, geometry, s->maximum.point, reference,
                        call));
    const double *start = f->options->start;
    if (start && !gs_has_wall(model->design.family)) { /* whose search begins far inside */
        if (gs_has_aux_in_deviance(model->design.family))
            s->objective.shape = start[gs_glm_size(model) - 1];
        return gs_coordinates_from_natural(&s->objective.coordinates, start, s->maximum.point,
                                           call);
    }
    return is_sampled && !f->options->firth && !has_lasso(f) ? gs_run_pilot(s, call) : GS_OK;
}

static gs_status report_likelihood(fitter *f, bool has_searched_shape, gs_call *call) {
    const gs_glm *model = f->model;
    const gs_family *family = model->design.family;
    gs_glm_search *s = &f->search;
    gs_objective *objective = &s->objective;
    const double *stored = gs_objective_store(objective, s->maximum.point);
    double value = s->maximum.value;
    if (is_penalised(f) || f->options->firth || gs_has_wall(family) || has_searched_shape) {
        GS_TRY(gs_glm_ask_totals(model, 1, stored, objective->totals, call));
        value = objective->totals[GS_VALUE_TOTAL];
    }
    if (gs_has_shape(family) && gs_has_dispersion(family))
        GS_TRY(gs_glm_best_shape(model, stored, value, &s->shape, call));
    else if (!has_searched_shape)
        s->shape = (gs_shape_estimate){objective->shape, NAN, false};

    double shape = s->shape.value, half_deviance = fmax(-value * model->sides.weight_unit, 0);
    gs_derivatives saturated = gs_saturated_sum(&model->saturated, shape);
    f->estimate->deviance = 2 * half_deviance;
    f->estimate->log_likelihood =
        shape > 0 && shape < INFINITY
            ? saturated.value - gs_precision(family, shape).value * half_deviance
            : INFINITY; /* an exact fit */
    f->estimate->shape_error = s->shape.error;
    return GS_OK;
}

static void report_parameters(const fitter *f) {
    const gs_glm_search *s = &f->search;
    const gs_coordinates *c = &s->objective.coordinates;
    size_t count = gs_glm_size(f->model) - gs_has_shape(f->model->design.family);
    gs_sparse_apply(&c->to_natural, s->maximum.point, f->estimate->parameters);
    if (count < gs_glm_size(f->model))
        f->estimate->parameters[count] = s->shape.value;
    for (size_t i = 0; i < count; i++)
        if (c->place[i] == GS_NOWHERE)
            f->estimate->standing[i] = GS_COEF_ALIASED;
        else if (s->outcome == GS_FIT_SEPARATED && s->maximum.is_unbounded[c->place[i]])
            f->estimate->standing[i] = GS_COEF_SEPARATED;
    f->estimate->outcome = s->outcome;
    f->estimate->steps = s->maximum.steps;
}

/* Leaves the inverse root of the expected information in the maximum. Newton's last one serves if
 * it is of the same matrix, and accurate. Under separation it is the one that is finite. */
static gs_status find_root(fitter *f, gs_call *call) {
    gs_objective *objective = &f->search.objective;
    gs_maximum *best = &f->search.maximum;
    const gs_glm_design *design = &f->model->design;
    if (is_penalised(f)) {
        gs_query query = gs_information_at(GS_EXPECTED, gs_objective_store(objective, best->point));
        GS_TRY(gs_glm_information(&objective->model, &query, &objective->coordinates.to_stored,
                                  best->factor, call));
        double unused;
        return gs_penalised_root(&f->penalty, best, gs_objective_target(objective).rank_tolerance,
                                 has_symmetric_lasso(f) ? &unused : &f->estimate->freedom, call);
    }
    f->estimate->freedom = (double)objective->coordinates.size;
    bool is_accurate = best->is_precise || gs_glm_trusts_cholesky(design, best->amplification);
    if (f->search.outcome == GS_FIT_SEPARATED || best->is_flat ||
        (gs_is_canonical(design->family) && !f->options->firth && is_accurate))
        return GS_OK;
    gs_query query = gs_information_at(GS_EXPECTED, objective->stored);
    return gs_glm_factor(f->model, &query, &objective->coordinates.to_stored, best->factor,
                         best->root, call);
}

/* The root is mapped, not the covariance, so that variances stay sums of squares. */
static void map_root(const fitter *f, double *root, double factor, double *errors) {
    const gs_sparse *to_natural = &f->search.objective.coordinates.to_natural;
    size_t natural = to_natural->outputs;
    double *mapped = memset(f->estimate->root, 0, natural * natural * sizeof *mapped);
    gs_sparse_apply_columns(to_natural, root, mapped);
    gs_transpose(mapped, natural);
    for (size_t at = 0; at < natural * natural; at++)
        mapped[at] *= factor;
    for (size_t i = 0; i < natural; i++)
        errors[i] = gs_norm(mapped + i * natural, natural);
}

/* Some of the error is in proportion to the residuals, whatever the family expects of them. */
static void report_rounding(const fitter *f) {
    const gs_glm *model = f->model;
    gs_glm_estimate *estimate = f->estimate;
    double dispersion = estimate->deviance / (model->summary.observations - estimate->freedom);
    if (!gs_has_dispersion(model->design.family) && !(dispersion > 0 && isfinite(dispersion)))
        dispersion = 1;
    if (dispersion > 0 && f->search.outcome != GS_FIT_SEPARATED &&
        f->search.outcome != GS_FIT_ON_BOUNDARY)
        estimate->rounding =
            sqrt(dispersion) * gs_glm_rounding(model, &f->search.objective.coordinates,
                                               &f->search.maximum, model->sides.weight_unit,
                                               dispersion);
}

static gs_status report_errors(fitter *f, gs_call *call) {
    const gs_objective *objective = &f->search.objective;
    const gs_coordinates *c = &objective->coordinates;
    gs_glm_estimate *estimate = f->estimate;
    double *root = f->search.maximum.root;
    GS_TRY(find_root(f, call));
    report_rounding(f);
    if (estimate->hat) {
        gs_sparse to_block = c->to_stored; /* without the place of a shape, which it never writes */
        to_block.outputs = f->model->design.columns + 1;
        gs_sparse_apply_columns(&to_block, root, estimate->hat);
    }
    const gs_sandwich *sandwich = f->options->sandwich;
    double *plain_errors = sandwich ? estimate->plain_errors : estimate->errors;
    if (plain_errors)
        map_root(f, root, 1 / sqrt(f->model->sides.weight_unit), plain_errors);
    if (sandwich) {
        GS_TRY(
            gs_glm_sandwich(objective, sandwich, estimate->hat, root, &estimate->min_ratio, call));
        map_root(f, root, 1, estimate->errors);
    }
    return GS_OK;
}

static gs_status fit(fitter *f, gs_call *call) {
    bool searches_shape =
        gs_has_aux_in_deviance(f->model->design.family) && !(f->options->known_shape > 0);
    GS_TRY(set_up(f, call));
    gs_status status = searches_shape ? gs_search_with_shape(&f->search, call)
                       : has_symmetric_lasso(f)
                           ? gs_search_symmetric_lasso(&f->search, f->options->penalty,
                                                       &f->estimate->freedom, call)
                           : gs_search_coefficients(&f->search, call);
    bool is_impossible = status == GS_ERROR_VALUE && !isfinite(f->search.maximum.value);
    if (is_impossible && f->options->may_be_impossible) {
        f->estimate->deviance = INFINITY;
        return GS_OK;
    }
    GS_TRY(status);
    GS_TRY(report_likelihood(f, searches_shape, call));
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
