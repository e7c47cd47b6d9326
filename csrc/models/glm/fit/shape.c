#include "models/glm/fit/shape.h"

#include <math.h>

#include "kernels/math/glm/row.h"
#include "models/glm/rows/rows.h"

enum { MOST_STEPS = 200 };

typedef struct {
    const gs_glm *model;
    double pass_value;
    gs_glm_rows rows; /* a negative binomial's, whose deviance depends on the shape */
} profile;

static void add_shape_terms(const void *context, const gs_glm_tile *tile, double *sums) {
    (void)context;
    double slope = 0, bend = 0;
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        slope += gs_times(tile->multipliers[i], tile->terms.extra_score[i]);
        bend += gs_times(tile->multipliers[i], tile->terms.extra_weight[i]);
    }
    sums[0] += slope;
    sums[1] += bend;
}

/* The derivatives of the log-likelihood; not its value. */
static gs_status differentiate(const profile *p, double shape, gs_curve *curve, gs_call *call) {
    double sums[] = {p->pass_value, 0}; /* a gamma's precision is its shape */
    *curve = gs_saturated_sum(&p->model->saturated, shape);
    if (p->rows.eta) {
        p->rows.settings[0] = shape;
        p->rows.settings[1] = log(shape);
        GS_TRY(gs_glm_sum_rows(&p->rows, add_shape_terms, NULL, 2, sums, call));
    }
    curve->slope += sums[0] * p->model->sides.weight_unit;
    curve->bend += sums[1] * p->model->sides.weight_unit;
    return GS_OK;
}

/* Newton's method on the log, kept between the points where the slope has had each sign. */
static gs_status climb(const profile *p, double start, double most, gs_shape_estimate *estimate,
                       gs_call *call) {
    double at = log(start), low = -INFINITY, high = INFINITY, top = log(most), stride = 1;
    for (int i = 0; i < MOST_STEPS; i++) {
        double shape = exp(at);
        gs_curve curve;
        GS_TRY(differentiate(p, shape, &curve, call));
        *estimate = (gs_shape_estimate){shape, 1 / sqrt(curve.bend), at >= top && curve.slope > 0};
        *(curve.slope > 0 ? &low : &high) = at;
        double slope = curve.slope * shape, bend = curve.bend * shape * shape - slope;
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
    gs_distribution distribution = model->design.family->distribution;
    double dispersion = -2 * pass_value * model->sides.weight_unit / summary->observations;
    profile p = {.model = model, .pass_value = pass_value};
    if (distribution == GS_GAUSSIAN) {
        double sigma = sqrt(fmax(dispersion, 0));
        *estimate = (gs_shape_estimate){sigma, sigma / sqrt(2 * summary->observations), false};
        return GS_OK;
    }
    if (distribution == GS_GAMMA) {
        *estimate = (gs_shape_estimate){INFINITY, NAN, false};
        return dispersion > 1e-100 ? climb(&p, 1 / dispersion, INFINITY, estimate, call) : GS_OK;
    }
    /* Beyond this, the variance is a Poisson's to eight digits. */
    double most = 1e8 * fmax(summary->mean_y, 1);
    gs_arena arena = {0};
    gs_status status = gs_glm_rows_init(&p.rows, model, stored, &arena, call);
    if (status == GS_OK)
        status = climb(&p, gs_glm_shape(model, stored), most, estimate, call);
    gs_arena_free(&arena);
    return status;
}
