#include "models/glm/start.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/query.h"

/* Half an outcome on each side keeps a share off 0 and 1. */
static double smooth_share(const gs_glm *model, double mass) {
    return (mass + 0.5) / (model->summary.mass + 1);
}

static double first_mean(const gs_glm *model) {
    const gs_summary *summary = &model->summary;
    const gs_family *family = model->design.family;
    if (gs_has_probability_mean(family))
        return smooth_share(model, summary->mean_y * summary->mass);
    if (summary->mean_y > 0 || (gs_has_real_mean(family) && family->link != GS_LINK_LOG))
        return summary->mean_y;
    return summary->sd_y > 0 ? summary->sd_y : smooth_share(model, 0);
}

double gs_glm_first_level(const gs_glm *model) {
    const gs_family *family = model->design.family;
    gs_shift_summary shift = model->summary.shift;
    double level = gs_link_of(family->link, first_mean(model));
    if (gs_needs_negative_eta(family))
        return level - shift.most;
    if (family->link == GS_LINK_LOG)
        return level - shift.log_mean_exp;
    return level - (gs_needs_positive_eta(family) ? shift.least : shift.mean);
}

double gs_glm_first_shape(const gs_glm *model) {
    const gs_summary *summary = &model->summary;
    double mean_weight = summary->mass * model->sides.weight_unit / summary->observations;
    const gs_scalar_aux *parameter = model->design.family->distribution->aux;
    return parameter ? parameter->start(summary->sd_y, mean_weight) : 1;
}

/* mu'^2 / V, with mu' by a central difference of the link. */
double gs_glm_first_weight(const gs_glm *model) {
    const gs_glm_design *design = &model->design;
    double mass = model->summary.mass / model->summary.rows, mean = first_mean(model);
    if (gs_has_classes(design->family))
        return mass * (design->family->link == GS_LINK_PROBIT ? 0.8 : 0.25);
    gs_link link = design->family->link;
    double step = 1e-4 * (gs_has_probability_mean(design->family) ? fmin(mean, 1 - mean) : mean);
    double slope = link == GS_LINK_IDENTITY
                       ? 1
                       : 2 * step / (gs_link_of(link, mean + step) - gs_link_of(link, mean - step));
    return mass * slope * (slope / design->family->distribution->variance(mean, design->setting));
}

/* A stored vector that fits y without X. Every class gets half an outcome. */
static void fit_constants(const gs_glm *model, double *stored) {
    const gs_glm_design *design = &model->design;
    const double *masses = model->summary.class_masses, shift = model->summary.shift.mean;
    double *extras = stored + gs_glm_coefficient_count(design), below = 0;
    for (size_t c = 0; c < gs_glm_cuts(design); c++) {
        below += masses[c] + 0.5;
        double share = below / (model->summary.mass + (double)(design->extras + 1) / 2);
        extras[c] = gs_link_of(design->family->link, share) + shift;
    }
    if (gs_has_shape(design->family))
        extras[0] = gs_glm_first_shape(model);
    for (size_t k = 0; !gs_glm_cuts(design) && k < design->predictors; k++)
        stored[k * (design->columns + 1)] =
            gs_has_class_predictors(design->family)
                ? log((masses[k + 1] + 0.5) / (masses[0] + 0.5)) - shift
                : gs_glm_first_level(model);
}

typedef struct {
    const gs_glm *model;
    const gs_coordinates *coordinates;
    const double *geometry;
    double weight;
    double *factor; /* of the reference */
    double *stored;
    double *blocks;  /* a stored vector's worth of products with X */
    double *changes; /* a working vector */
} starter;

static gs_status make_reference(const starter *s, double *reference, gs_arena *arena,
                                gs_call *call) {
    const gs_glm_design *design = &s->model->design;
    size_t n = gs_glm_stored_size(design), side = design->columns + 1;
    double *matrix = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < n; i++)
        if (i >= gs_glm_coefficient_count(design))
            matrix[i * n + i] = gs_glm_cuts(design) ? s->weight * s->geometry[0] : 1;
        else
            for (size_t j = 0; j < side; j++)
                matrix[i * n + i / side * side + j] = s->weight * s->geometry[i % side * side + j];
    return gs_sparse_pull_matrix(&s->coordinates->to_stored, matrix, reference, call);
}

/* Adds to a point the least-squares fit of what has the products in `blocks`. */
static void add_fit(const starter *s, double *point) {
    size_t n = s->coordinates->size;
    gs_sparse_pull(&s->coordinates->to_stored, s->blocks, s->changes);
    gs_cholesky_solve(s->factor, n, s->changes);
    for (size_t j = 0; j < n; j++)
        point[j] += s->weight * s->changes[j];
}

/* With no level, the columns come as close to the constants as they can. */
static void place_constants(const starter *s, double *point) {
    const gs_glm_design *design = &s->model->design;
    const gs_coordinates *c = s->coordinates;
    size_t side = design->columns + 1, count = gs_glm_coefficient_count(design);
    memset(point, 0, c->size * sizeof *point);
    for (size_t k = 0; c->level != GS_NOWHERE && k < design->predictors; k++)
        point[c->place[c->level] + k * c->block] = s->stored[k * side] / c->level_step;
    for (size_t j = 0; j < count; j++)
        s->blocks[j] = s->stored[j / side * side] * s->geometry[j % side];
    if (c->level == GS_NOWHERE && !gs_glm_cuts(design))
        add_fit(s, point);
    for (size_t j = design->predictors * c->block; j < c->size; j++)
        point[j] = s->stored[count + j - design->predictors * c->block];
}

/* An offset far larger than y's own changes must be one that some columns cancel. */
static gs_status try_cancelling(const starter *s, double *point, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &s->model->design;
    size_t n = s->coordinates->size, size = gs_glm_stored_size(design);
    double *other = gs_arena_doubles(arena, n), *totals = gs_arena_doubles(arena, 2 * (size + 1));
    GS_TRY(gs_arena_check(arena, call));
    gs_shift_summary shift = s->model->summary.shift;
    double centre = design->family->link == GS_LINK_LOG ? shift.log_mean_exp : shift.mean;
    GS_TRY(gs_glm_ask(s->model, &(gs_query){.kind = GS_EXCESS, .centre = centre}, s->blocks, call));
    memcpy(other, point, n * sizeof *point);
    add_fit(s, other);
    const double *points[] = {point, other};
    for (size_t i = 0; i < 2; i++) {
        gs_sparse_apply(&s->coordinates->to_stored, points[i], s->stored);
        if (gs_has_shape(design->family))
            s->stored[size - 1] = 1;
        GS_TRY(gs_glm_ask_totals(s->model, 1, s->stored, totals + i * (size + 1), call));
    }
    if (totals[size + 1 + GS_VALUE_TOTAL] > totals[GS_VALUE_TOTAL])
        memcpy(point, other, n * sizeof *point);
    return GS_OK;
}

static gs_status find_start(starter *s, double *point, double *reference, gs_arena *arena,
                            gs_call *call) {
    const gs_glm *model = s->model;
    size_t n = s->coordinates->size, size = gs_glm_stored_size(&model->design);
    gs_shift_summary shift = model->summary.shift;
    bool is_wild = gs_is_unitless_link(model->design.family->link) && shift.most - shift.least > 10;
    s->stored = gs_arena_doubles(arena, size);
    s->blocks = gs_arena_doubles(arena, size);
    s->changes = gs_arena_doubles(arena, n);
    GS_TRY(make_reference(s, reference, arena, call));
    if (is_wild || s->coordinates->level == GS_NOWHERE) {
        s->factor = gs_arena_doubles(arena, n * n);
        GS_TRY(gs_arena_check(arena, call));
        memcpy(s->factor, reference, n * n * sizeof *reference);
        GS_TRY(gs_cholesky(s->factor, n, gs_glm_is_single(&model->design) ? 1e-5 : 1e-12, call));
    }
    fit_constants(model, s->stored);
    place_constants(s, point);
    return is_wild ? try_cancelling(s, point, arena, call) : GS_OK;
}

gs_status gs_glm_start(const gs_glm *model, const gs_coordinates *coordinates,
                       const double *geometry, double *point, double *reference, gs_call *call) {
    gs_arena arena = {0};
    starter s = {model, coordinates, geometry, .weight = gs_glm_first_weight(model)};
    gs_status status = find_start(&s, point, reference, &arena, call);
    gs_arena_free(&arena);
    return status;
}
