/* The steps of a fit: sort the rows, prepare the columns, find the maximum, and report it in the
 * user's units. */
#include "models/glm/absorb/fit.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/absorb/start.h"
#include "models/glm/absorb/vanished.h"
#include "models/glm/rounding.h"

typedef struct {
    const gs_glm *model;
    const gs_absorbed_options *options;
    gs_absorbed_estimate *estimate;
    gs_absorbed_scores *scores;
    const gs_sorted_rows *rows;
    gs_store store;
    gs_null_space null_space;
    gs_level_solver solver;
    gs_working_columns columns;
    gs_absorbed_objective objective;
    gs_absorbed_curvature curvature;
    double *to_user; /* a row for each user parameter, from the point's first entries */
} fitter;

static gs_status set_up(fitter *f, gs_call *call) {
    const gs_absorbed_options *options = f->options;
    const gs_crossing *crossing = &f->rows->crossing;
    GS_TRY(gs_sort_rows(&f->scores->rows, f->model, options->factors, options->factor_count, call));
    GS_TRY(gs_find_null_space(crossing, &f->null_space, &f->store.arena, call));
    GS_TRY(gs_level_solver_init(&f->solver, crossing, &f->null_space, call));
    GS_TRY(gs_reweigh_solver(&f->solver, &f->rows->weights, call));
    GS_TRY(gs_prepare_columns(&f->columns, f->model, f->rows,
                              options->refit ? options->refit->is_dropped : NULL, &f->solver,
                              &f->store.arena, call));
    GS_TRY(gs_absorbed_objective_init(&f->objective, f->model, f->rows, &f->store, call));
    GS_TRY(gs_absorbed_curvature_init(&f->curvature, &f->objective, &f->columns, &f->solver,
                                      &f->store, call));
    gs_glm_search *s = &f->objective.search;
    double separation_step = gs_min_separation_step(f->model->design.family->link);
    s->options = (gs_newton_options){.tolerance = options->tolerance,
                                     .max_steps = options->max_steps,
                                     .min_unbounded_step = separation_step * separation_step *
                                                           f->curvature.start_weight};
    if (options->known_aux > 0)
        s->objective.aux = options->known_aux;
    return gs_absorbed_start(&f->curvature, call);
}

/* Leaves the scores at the maximum, and the effects absorbed from X under the expected weights. */
static gs_status finish_rows(fitter *f, double *value, double *pearson, gs_call *call) {
    gs_absorbed_objective *o = &f->objective;
    const double *point = o->search.maximum.point;
    o->job.wants_expected = true;
    if (o->is_least_squares) {
        GS_TRY(gs_pass_at(o, point, value, call));
        *pearson = -2 * *value;
        return GS_OK;
    }
    GS_TRY(gs_pass_at(o, point, value, call));
    GS_TRY(gs_refresh_curvature(&f->curvature, gs_tightest_share(f->rows), call));
    o->job.wants_score_rows = o->job.cutpoints > 0;
    o->job.wants_pearson = true;
    GS_TRY(gs_pass_at(o, point, pearson, call));
    *pearson = o->job.cutpoints ? NAN : *pearson;
    return GS_OK;
}

/* In least squares the working columns are orthogonal to Z, so their share of the fit is b'X'WXb.
 */
static double explained_deviance(const fitter *f) {
    size_t width = f->rows->x.width;
    const double *slopes = f->objective.search.maximum.point;
    double sum = 0;
    for (size_t j = 0; j < width; j++)
        sum += slopes[j] * gs_dot(f->columns.gram + j * width, slopes, width);
    return f->objective.is_least_squares ? sum : NAN;
}

static bool searches_aux(const fitter *f) {
    return gs_has_aux_in_deviance(f->model->design.family) && !(f->options->known_aux > 0);
}

static gs_status report_likelihood(fitter *f, gs_call *call) {
    const gs_glm *model = f->model;
    const gs_family *family = model->design.family;
    gs_glm_search *s = &f->objective.search;
    gs_absorbed_estimate *e = f->estimate;
    double value, pearson, y_square = model->design.y_scale * model->design.y_scale;
    double unit = y_square * model->row_data.weight_unit;
    GS_TRY(finish_rows(f, &value, &pearson, call));
    if (gs_has_scalar_aux(family) && gs_has_dispersion(family))
        GS_TRY(gs_glm_estimate_aux(model, NULL, value * y_square, &s->aux, call));
    else if (!searches_aux(f))
        s->aux = (gs_aux_estimate){s->objective.aux, NAN, false};
    e->deviance = fmax(-2 * value * unit, 0);
    e->log_likelihood = gs_fitted_log_likelihood(model, e->deviance, s->aux.value);
    e->pearson = pearson * unit;
    e->within_deviance = e->deviance + explained_deviance(f) * unit;
    e->aux_error = s->aux.error;
    return GS_OK;
}

static gs_status map_to_user(fitter *f, gs_call *call) {
    size_t width = f->rows->x.width, slopes = f->rows->slopes;
    f->to_user = gs_arena_doubles(&f->store.arena, gs_glm_size(f->model) * width);
    GS_TRY(gs_arena_check(&f->store.arena, call));
    for (size_t k = 0; k < slopes; k++)
        for (size_t j = k; j < slopes; j++)
            f->to_user[k * width + j] =
                f->columns.basis[j * width + k] / f->model->scaling[k].scale;
    for (size_t j = slopes; j < width; j++)
        f->to_user[(j + 1) * width + j] = 1;
    return GS_OK;
}

/* The same map from whole points, and in the user's units of y. */
static gs_status map_points(fitter *f, gs_sparse *map, gs_call *call) {
    size_t width = f->rows->x.width, size = gs_glm_size(f->model);
    *map = gs_sparse_alloc(&f->store.arena, f->objective.search.target.size, size, size * width);
    GS_TRY(gs_arena_check(&f->store.arena, call));
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < width; j++)
            gs_sparse_add(map, i, j, f->model->design.y_scale * f->to_user[i * width + j]);
    return GS_OK;
}

static void report_parameters(const fitter *f) {
    const gs_glm_search *s = &f->objective.search;
    gs_absorbed_estimate *e = f->estimate;
    size_t width = f->rows->x.width, size = gs_glm_size(f->model);
    e->outcome = f->curvature.is_separated ? GS_FIT_SEPARATED : s->outcome;
    e->steps = s->maximum.steps;
    e->solver_iterations = f->solver.iterations;
    e->rank = f->null_space.rank;
    e->is_rank_exact = f->null_space.relations.is_exact;
    e->components = f->null_space.components;
    e->edf = (double)e->rank;
    for (size_t j = 0; j < width; j++) {
        size_t i = j + (j >= f->rows->slopes);
        e->parameters[i] =
            f->model->design.y_scale * gs_dot(f->to_user + i * width, s->maximum.point, width);
        e->is_absorbed[i] = f->columns.is_absorbed[j];
        e->edf += !f->columns.is_aliased[j];
        if (f->columns.is_aliased[j])
            e->coef_status[i] = GS_COEF_ALIASED;
        else if (e->outcome == GS_FIT_SEPARATED && gs_is_running_off(&f->curvature, j))
            e->coef_status[i] = GS_COEF_SEPARATED;
    }
    if (gs_has_scalar_aux(f->model->design.family))
        e->parameters[size - 1] = s->aux.value;
}

static gs_status report_errors(fitter *f, gs_call *call) {
    gs_absorbed_scores *scores = f->scores;
    gs_absorbed_estimate *e = f->estimate;
    gs_arena *arena = &scores->rows.store.arena;
    size_t width = f->rows->x.width, size = scores->size = gs_glm_size(f->model);
    scores->root = gs_arena_doubles(arena, width * width);
    scores->user_root = gs_arena_doubles(arena, size * width);
    GS_TRY(gs_arena_check(arena, call));
    memcpy(scores->root, f->curvature.root, width * width * sizeof(double));
    gs_transpose(f->curvature.root, width);
    GS_TRY(gs_multiply_transposed(scores->user_root, f->to_user, size, f->curvature.root, width,
                                  call));
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < width; j++) {
            double *entry = &scores->user_root[i * width + j];
            e->root[i * size + j] = *entry / sqrt(f->model->row_data.weight_unit);
            *entry *= f->model->design.y_scale;
        }
        e->errors[i] = gs_norm(e->root + i * size, size);
    }
    return GS_OK;
}

/* A stored column's rounding is in proportion to its whole length, though only what is left of it
 * after absorbing informs its slope. */
static void report_rounding(const fitter *f) {
    const gs_glm *model = f->model;
    gs_absorbed_estimate *e = f->estimate;
    double dispersion = gs_rounding_dispersion(model, e->deviance, e->edf), weight = 0;
    if (!gs_glm_is_single(&model->design) || !(dispersion > 0) || e->outcome == GS_FIT_SEPARATED ||
        e->outcome == GS_FIT_ON_BOUNDARY)
        return;
    for (size_t level = 0; level < f->rows->crossing.major_levels; level++)
        weight += f->solver.weighting.diagonal[level];
    gs_rounding_sums sums = {model, model->row_data.weight_unit, .dispersion = dispersion};
    for (size_t j = 0; j < f->rows->slopes; j++) {
        const gs_scaling *column = &model->scaling[j];
        double length = sqrt(weight * gs_stored_mean_square(column)) * column->scale;
        gs_add_rounding(&sums, column, pow(e->parameters[j] * length, 2),
                        pow(e->errors[j] * length, 2) * sums.weight_unit);
    }
    e->rounding = sqrt(dispersion) * gs_total_rounding(&sums, weight);
}

/* Copies a table to the factors' arrays. A redundant factor's array stays 0. */
static void split_table(const gs_crossing *crossing, const double *table, double *const *arrays) {
    for (size_t k = 0; k < crossing->factor_count; k++) {
        const gs_crossed_factor *factor = &crossing->factors[k];
        if (!factor->parents)
            memcpy(arrays[k], table + factor->first, factor->levels * sizeof *table);
    }
}

static gs_status report_effects(fitter *f, gs_call *call) {
    const gs_glm_design *design = &f->model->design;
    const gs_crossing *crossing = &f->rows->crossing;
    gs_absorbed_estimate *e = f->estimate;
    double *point = f->objective.search.maximum.point, *effects = point + f->rows->x.width;
    double constant = design->y_centre - design->offset_centre;
    for (size_t j = 0; j < f->rows->slopes; j++)
        constant -= f->model->scaling[j].centre * e->parameters[j];
    GS_TRY(gs_add_table_product(&f->columns.means, f->rows->slopes, point, -1, effects, call));
    gs_normalise_effects(crossing, &f->null_space, effects);
    for (size_t level = 0; level < crossing->levels; level++)
        effects[level] =
            design->y_scale * effects[level] + (level < crossing->major_levels ? constant : 0);
    split_table(crossing, effects, e->effects);
    for (size_t k = 0; k < crossing->factor_count; k++)
        for (size_t j = 0, level = crossing->factors[k].first; j < crossing->factors[k].levels;
             j++, level++) {
            e->effects[k][j] = f->null_space.is_used[level] ? e->effects[k][j] : NAN;
            e->signatures[k][j] = f->null_space.signatures[level];
        }
    return GS_OK;
}

static void report_null_vector(const fitter *f) {
    gs_absorbed_estimate *e = f->estimate;
    bool has_aliases = false;
    for (size_t j = 0; j < f->rows->slopes; j++) {
        e->null_vector[1 + j] = f->columns.null_slopes[j] / f->model->scaling[j].scale;
        e->null_vector[0] -= e->null_vector[1 + j] * f->model->scaling[j].centre;
        has_aliases |= f->columns.is_aliased[j];
    }
    if (has_aliases)
        split_table(&f->rows->crossing, f->columns.null_effects, e->null_effects);
}

static gs_status find_maximum(fitter *f, gs_call *call) {
    gs_glm_search *search = &f->objective.search;
    GS_TRY(searches_aux(f) ? gs_search_with_aux(search, call)
                           : gs_search_coefficients(search, call));
    GS_TRY(*f->curvature.status);
    return gs_test_vanished_rows(&f->curvature, f->options->factors, &f->null_space, call);
}

/* Profiling comes before any report, which may overwrite the sorted X with scores. */
static gs_status find_refit(fitter *f, gs_call *call) {
    const gs_refit *refit = f->options->refit;
    gs_glm_search *search = &f->objective.search;
    gs_sparse to_user;
    GS_TRY(map_points(f, &to_user, call));
    GS_TRY(gs_hold_parameters(refit, &to_user, &(gs_sparse){0}, search, &f->store.arena, call));
    GS_TRY(find_maximum(f, call));
    double unit = pow(f->model->design.y_scale, 2) * f->model->row_data.weight_unit;
    if (!f->curvature.is_separated)
        GS_TRY(gs_profile_parameters(refit, &to_user, search, unit, call));
    return *f->curvature.status;
}

static gs_status fit(fitter *f, gs_call *call) {
    const gs_refit *refit = f->options->refit;
    GS_TRY(set_up(f, call));
    GS_TRY(map_to_user(f, call));
    gs_status status = refit ? find_refit(f, call) : find_maximum(f, call);
    if (refit && status == GS_ERROR_VALUE && !isfinite(f->objective.search.maximum.value)) {
        f->estimate->deviance = INFINITY;
        return GS_OK;
    }
    GS_TRY(status);
    GS_TRY(report_likelihood(f, call));
    report_parameters(f);
    report_null_vector(f);
    if (refit)
        return GS_OK;
    GS_TRY(report_errors(f, call));
    report_rounding(f);
    return report_effects(f, call);
}

gs_status gs_fit_absorbed(const gs_glm *model, const gs_absorbed_options *options,
                          gs_absorbed_estimate *estimate, gs_absorbed_scores *scores,
                          gs_call *call) {
    fitter f = {model,  options,       estimate,
                scores, &scores->rows, .store = gs_store_on(model->design.device)};
    gs_status status = fit(&f, call);
    gs_absorbed_curvature_release(&f.curvature);
    gs_level_table_release(&f.objective.drift);
    gs_level_table_release(&f.columns.means);
    gs_level_solver_release(&f.solver);
    gs_store_release(&f.store);
    return status;
}
