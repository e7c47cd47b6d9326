#include "models/glm/fit/scalar_aux.h"

#include <math.h>
#include <string.h>

#include "kernels/math/glm/row.h"
#include "models/glm/rows/sums.h"

enum { MAX_STEPS = 200 };

/* A negative binomial's deviance depends on the shape. The rows are evaluated once for all shapes
 * if they are here, and else their parts are asked about each. */
typedef struct {
    const gs_glm *model;
    double pass_value;
    gs_glm_rows rows;
    double *stored;
} profile;

/* The derivatives of the log-likelihood; not its value. */
static gs_status differentiate(const profile *p, double shape, gs_derivatives *curve,
                               gs_call *call) {
    gs_derivatives precision = gs_precision(p->model->design.family, shape);
    double sums[] = {gs_times(precision.d1, p->pass_value),
                     gs_times(precision.neg_d2, p->pass_value)};
    *curve = gs_saturated_sum(&p->model->saturated, shape);
    if (p->rows.eta) {
        GS_TRY(gs_sum_by_shape(&p->rows, shape, sums, call));
    } else if (p->stored) {
        p->stored[gs_glm_coefficient_count(&p->model->design)] = shape;
        GS_TRY(gs_glm_ask(p->model, &(gs_query){.kind = GS_SHAPE, .count = 1, .stored = p->stored},
                          sums, call));
    }
    curve->d1 += sums[0] * p->model->sides.weight_unit;
    curve->neg_d2 += sums[1] * p->model->sides.weight_unit;
    return GS_OK;
}

static gs_status prepare(profile *p, const double *stored, gs_arena *arena, gs_call *call) {
    if (!p->model->parts.ask)
        return gs_glm_rows_init(&p->rows, p->model, stored, arena, call);
    size_t size = gs_glm_stored_size(&p->model->design);
    p->stored = gs_arena_doubles(arena, size);
    GS_TRY(gs_arena_check(arena, call));
    memcpy(p->stored, stored, size * sizeof *stored);
    return GS_OK;
}

/* Newton's method on the log, kept between the points where the slope has had each sign. */
static gs_status climb(const profile *p, double start, double most, gs_shape_estimate *estimate,
                       gs_call *call) {
    double at = log(start), low = -INFINITY, high = INFINITY, top = log(most), stride = 1;
    for (int i = 0; i < MAX_STEPS; i++) {
        double shape = exp(at);
        gs_derivatives curve;
        GS_TRY(differentiate(p, shape, &curve, call));
        *estimate = (gs_shape_estimate){shape, 1 / sqrt(curve.neg_d2), at >= top && curve.d1 > 0};
        *(curve.d1 > 0 ? &low : &high) = at;
        double slope = curve.d1 * shape, bend = curve.neg_d2 * shape * shape - slope;
        double step = bend > 0 ? slope / bend : copysign(INFINITY, slope);
        if (estimate->is_unbounded || !(high - low > 1e-12))
            break;
        if (fabs(step) < 1e-7) { /* the next would be below rounding */
            estimate->value = exp(at + step);
            break;
        }
        if (fabs(step) > 0.5 && isinf(high - low)) {
            step = copysign(stride, step);
            stride *= 2;
        }
        at = at + step > low && at + step < high ? fmin(at + step, top) : (low + high) / 2;
    }
    return GS_OK;
}

gs_status gs_glm_best_shape(const gs_glm *model, const double *stored, double pass_value,
                            gs_shape_estimate *estimate, gs_call *call) {
    const gs_summary *summary = &model->summary;
    const gs_scalar_aux *parameter = model->design.family->distribution->aux;
    double dispersion = -2 * pass_value * model->sides.weight_unit / summary->observations;
    profile p = {.model = model, .pass_value = pass_value};
    if (parameter->standard_error) {
        double value = parameter->from_dispersion(dispersion);
        *estimate = (gs_shape_estimate){
            value, parameter->standard_error(value, summary->observations), false};
        return GS_OK;
    }
    if (parameter->from_dispersion) {
        *estimate = (gs_shape_estimate){INFINITY, NAN, false};
        return dispersion > 1e-100
                   ? climb(&p, parameter->from_dispersion(dispersion), INFINITY, estimate, call)
                   : GS_OK;
    }
    double most = parameter->max_value(summary->mean_y);
    gs_arena arena = {0};
    gs_status status = prepare(&p, stored, &arena, call);
    if (status == GS_OK)
        status = climb(&p, gs_glm_shape(model, stored), most, estimate, call);
    gs_arena_free(&arena);
    return status;
}
