/* Computes starting values from the summaries of y and of the offset. */
#include "models/glm/start.h"

#include <math.h>
#include <string.h>

#include "linalg/host/factorisation.h"
#include "models/glm/ask.h"

/* Adding half a success and half a failure keeps the proportion away from 0 and 1. */
static double smoothed_proportion(const gs_glm *model, double weight) {
    return (weight + 0.5) / (model->summary.total_weight + 1);
}

static double start_mean(const gs_glm *model) {
    const gs_data_summary *summary = &model->summary;
    const gs_family *family = model->design.family;
    if (gs_has_probability_mean(family))
        return smoothed_proportion(model, summary->mean_y * summary->total_weight);
    if (summary->mean_y > 0 || (gs_has_real_mean(family) && family->link != GS_LINK_LOG))
        return summary->mean_y;
    return summary->sd_y > 0 ? summary->sd_y : smoothed_proportion(model, 0);
}

double gs_glm_start_intercept(const gs_glm *model) {
    const gs_family *family = model->design.family;
    gs_offset_summary offset = model->summary.offset;
    double intercept = gs_link_of(family->link, start_mean(model));
    if (gs_is_linear_probability(family)) /* the room that the offsets leave is shared out */
        return intercept * (1 - (offset.max - offset.min)) - offset.min;
    if (gs_needs_negative_eta(family))
        return intercept - offset.max;
    if (family->link == GS_LINK_LOG)
        return intercept - offset.log_mean_exp;
    return intercept - (gs_needs_positive_eta(family) ? offset.min : offset.mean);
}

double gs_glm_start_aux(const gs_glm *model) {
    const gs_data_summary *summary = &model->summary;
    double mean_weight =
        summary->total_weight * model->row_data.weight_unit / summary->observations;
    const gs_scalar_aux *parameter = model->design.family->distribution->aux;
    return parameter ? parameter->start(summary->sd_y, mean_weight) : 1;
}

/* The working weight is mu'^2 / V(mu). mu' comes from a central difference of the link. */
double gs_glm_start_weight(const gs_glm *model) {
    const gs_glm_design *design = &model->design;
    double weight = model->summary.total_weight / model->summary.rows, mean = start_mean(model);
    if (gs_has_classes(design->family))
        return weight * (design->family->link == GS_LINK_PROBIT ? 0.8 : 0.25);
    gs_link link = design->family->link;
    double step = 1e-4 * (gs_has_probability_mean(design->family) ? fmin(mean, 1 - mean) : mean);
    double mean_d1 =
        link == GS_LINK_IDENTITY
            ? 1
            : 2 * step / (gs_link_of(link, mean + step) - gs_link_of(link, mean - step));
    return weight * mean_d1 *
           (mean_d1 / design->family->distribution->variance(mean, design->row_parameter));
}

double gs_glm_max_move(const gs_glm *model, size_t column) {
    const gs_scaling *scaling = &model->scaling[column];
    return gs_is_unitless_link(model->design.family->link) && gs_has_two_values(scaling)
               ? 2 * scaling->scale / (scaling->max - scaling->min)
               : INFINITY;
}

/* Half an observation is added to every class. */
void gs_glm_fit_constants(const gs_glm *model, double *standardized) {
    const gs_glm_design *design = &model->design;
    const double *class_weights = model->summary.class_weights, offset = model->summary.offset.mean;
    double *aux = standardized + gs_glm_coefficient_count(design), below = 0;
    for (size_t c = 0; c < gs_glm_cutpoint_count(design); c++) {
        below += class_weights[c] + 0.5;
        double proportion =
            below / (model->summary.total_weight + (double)(design->aux_count + 1) / 2);
        aux[c] = gs_link_of(design->family->link, proportion) + offset;
    }
    if (gs_has_scalar_aux(design->family))
        aux[0] = gs_glm_start_aux(model);
    for (size_t k = 0; !gs_glm_cutpoint_count(design) && k < design->predictors; k++)
        standardized[k * (design->columns + 1)] =
            gs_has_class_predictors(design->family)
                ? log((class_weights[k + 1] + 0.5) / (class_weights[0] + 0.5)) - offset
                : gs_glm_start_intercept(model);
}

typedef struct {
    const gs_glm *model;
    const gs_coordinates *coordinates;
    const double *sums; /* the first row of X'X */
    double weight;
    gs_regression regression; /* if it has no function, `factor` serves */
    gs_factorisation factor;  /* of the reference curvature */
    double *standardized;
    double *products; /* X'z for some vector z, in standardized coordinates */
    double *changes;  /* an optimizer vector */
} start_state;

/* Each predictor gets a copy of X'X. No entry moves to an earlier place, so the rows are written
 * from the last. */
static gs_status make_reference(const start_state *s, double *matrix, gs_call *call) {
    const gs_glm_design *design = &s->model->design;
    size_t n = gs_glm_standardized_size(design), dim = design->columns + 1;
    for (size_t i = n; i-- > 0;) {
        double *row = matrix + i * n;
        if (i >= gs_glm_coefficient_count(design)) {
            memset(row, 0, n * sizeof *row);
            row[i] = gs_glm_cutpoint_count(design) ? s->weight * s->sums[0] : 1;
            continue;
        }
        size_t first = i / dim * dim;
        if (n > dim)
            memmove(row + first, matrix + i % dim * dim, dim * sizeof *row);
        for (size_t j = first; j < first + dim; j++)
            row[j] *= s->weight;
        memset(row, 0, first * sizeof *row);
        memset(row + first + dim, 0, (n - first - dim) * sizeof *row);
    }
    return gs_sparse_congruence(&s->coordinates->to_standardized, matrix, matrix, call);
}

/* Adds to `point` the least-squares coefficients of the vector z whose X'z is in `products`. */
static gs_status add_least_squares(const start_state *s, double *point, gs_call *call) {
    size_t n = s->coordinates->size;
    gs_sparse_apply_transposed(&s->coordinates->to_standardized, s->products, s->changes);
    if (s->regression.run)
        GS_TRY(s->regression.run(s->regression.context, s->changes, call));
    else
        gs_factorisation_solve(&s->factor, s->changes);
    for (size_t j = 0; j < n; j++)
        point[j] += s->weight * s->changes[j];
    return GS_OK;
}

/* Converts the result of gs_glm_fit_constants to an optimizer vector. Without an intercept, the
 * columns approximate the constants by least squares. */
static gs_status set_constants(const start_state *s, double *point, gs_call *call) {
    const gs_glm_design *design = &s->model->design;
    const gs_coordinates *c = s->coordinates;
    size_t dim = design->columns + 1, count = gs_glm_coefficient_count(design);
    memset(point, 0, c->size * sizeof *point);
    for (size_t k = 0; c->intercept != GS_NO_INDEX && k < design->predictors; k++)
        point[c->position[c->intercept] + k * c->block_size] =
            s->standardized[k * dim] / c->intercept_step;
    for (size_t j = 0; j < count; j++)
        s->products[j] = s->standardized[j / dim * dim] * s->sums[j % dim];
    if (c->intercept == GS_NO_INDEX && !gs_glm_cutpoint_count(design))
        GS_TRY(add_least_squares(s, point, call));
    for (size_t j = design->predictors * c->block_size; j < c->size; j++)
        point[j] = s->standardized[count + j - design->predictors * c->block_size];
    return GS_OK;
}

/* An offset that varies far more than y does is probably one that some columns must cancel. This
 * tries a start at which they do so by least squares, and keeps it if its deviance is lower. */
static gs_status try_cancelling_offset(const start_state *s, double *point, gs_arena *arena,
                                       gs_call *call) {
    const gs_glm_design *design = &s->model->design;
    size_t n = s->coordinates->size, size = gs_glm_standardized_size(design);
    double *candidate = gs_arena_doubles(arena, n),
           *totals = gs_arena_doubles(arena, 2 * (size + 1));
    GS_TRY(gs_arena_check(arena, call));
    gs_offset_summary offset = s->model->summary.offset;
    double centre = design->family->link == GS_LINK_LOG ? offset.log_mean_exp : offset.mean;
    GS_TRY(gs_glm_ask(s->model, &(gs_query){.kind = GS_RESIDUAL_PRODUCT, .centre = centre},
                      s->products, call));
    memcpy(candidate, point, n * sizeof *point);
    GS_TRY(add_least_squares(s, candidate, call));
    const double *points[] = {point, candidate};
    for (size_t i = 0; i < 2; i++) {
        gs_sparse_apply(&s->coordinates->to_standardized, points[i], s->standardized);
        if (gs_has_scalar_aux(design->family))
            s->standardized[size - 1] = 1;
        GS_TRY(gs_glm_ask_totals(s->model, 1, s->standardized, totals + i * (size + 1), call));
    }
    if (totals[size + 1 + GS_VALUE_TOTAL] > totals[GS_VALUE_TOTAL])
        memcpy(point, candidate, n * sizeof *point);
    return GS_OK;
}

static gs_status find_start(start_state *s, double *point, double *reference, gs_arena *arena,
                            gs_call *call) {
    const gs_glm *model = s->model;
    size_t n = s->coordinates->size, size = gs_glm_standardized_size(&model->design);
    gs_offset_summary offset = model->summary.offset;
    bool has_wide_offset =
        gs_is_unitless_link(model->design.family->link) && offset.max - offset.min > 10;
    s->standardized = gs_arena_doubles(arena, size);
    s->products = gs_arena_doubles(arena, size);
    s->changes = gs_arena_doubles(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(reference ? make_reference(s, reference, call) : GS_OK);
    if (reference && (has_wide_offset || s->coordinates->intercept == GS_NO_INDEX)) {
        s->factor = gs_factorisation_alloc(arena, n);
        GS_TRY(gs_arena_check(arena, call));
        gs_pivot_rules rules = {.tolerance = gs_glm_is_single(&model->design) ? 1e-5 : 1e-12};
        GS_TRY(gs_factorise(&s->factor, reference, rules, call));
    }
    gs_glm_fit_constants(model, s->standardized);
    GS_TRY(set_constants(s, point, call));
    return has_wide_offset ? try_cancelling_offset(s, point, arena, call) : GS_OK;
}

gs_status gs_glm_start_point(const gs_glm *model, const gs_coordinates *coordinates,
                             gs_regression regression, double *point, gs_call *call) {
    gs_arena arena = {0};
    double *sums = gs_arena_doubles(&arena, model->design.columns + 1);
    GS_TRY(gs_arena_check(&arena, call));
    for (size_t j = 0; j <= model->design.columns; j++)
        sums[j] = model->summary.rows * (j ? model->scaling[j - 1].stored_mean : 1);
    start_state s = {model, coordinates, sums, .weight = 1, .regression = regression};
    gs_status status = find_start(&s, point, NULL, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_start(const gs_glm *model, const gs_coordinates *coordinates, double *matrix,
                       double *point, gs_call *call) {
    gs_arena arena = {0};
    double *sums = gs_arena_doubles(&arena, model->design.columns + 1);
    GS_TRY(gs_arena_check(&arena, call));
    memcpy(sums, matrix, (model->design.columns + 1) * sizeof *sums);
    start_state s = {model, coordinates, sums, .weight = gs_glm_start_weight(model)};
    gs_status status = find_start(&s, point, matrix, &arena, call);
    gs_arena_free(&arena);
    return status;
}
