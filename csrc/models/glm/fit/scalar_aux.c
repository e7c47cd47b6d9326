/* Maximises the likelihood over the scalar auxiliary parameter alone. */
#include "models/glm/fit/scalar_aux.h"

#include <math.h>
#include <string.h>

#include "kernels/math/glm/row.h"
#include "models/glm/ask.h"
#include "models/glm/rows/sums.h"

enum { MAX_STEPS = 200 };

/* The log-likelihood as a function of the auxiliary parameter. If the deviance depends on that
 * parameter, each evaluation needs the rows, which `sum` reaches. */
typedef struct {
    const gs_glm *model;
    double pass_value;
    gs_aux_sums *sum;
    void *context;
} profile;

/* Computes the log-likelihood's two derivatives. The `value` of the result is not meaningful. */
static gs_status differentiate(const profile *p, double aux, gs_derivatives *derivatives,
                               gs_call *call) {
    gs_derivatives precision = gs_precision(p->model->design.family, aux);
    double sums[] = {gs_times(precision.d1, p->pass_value),
                     gs_times(precision.neg_d2, p->pass_value)};
    *derivatives = gs_saturated_sum(&p->model->saturated, aux);
    if (p->sum)
        GS_TRY(p->sum(p->context, aux, sums, call));
    derivatives->d1 += sums[0] * p->model->row_data.weight_unit;
    derivatives->neg_d2 += sums[1] * p->model->row_data.weight_unit;
    return GS_OK;
}

/* Local rows have their linear predictors computed once, in `rows`. Shards are sent `standardized`
 * for each evaluation. */
typedef struct {
    const gs_glm *model;
    gs_glm_rows rows;
    double *standardized;
} model_rows;

static gs_status sum_model_rows(void *context, double aux, double *sums, gs_call *call) {
    const model_rows *m = context;
    if (!m->standardized)
        return gs_sum_aux_derivatives(&m->rows, aux, sums, call);
    m->standardized[gs_glm_coefficient_count(&m->model->design)] = aux;
    gs_query query = {.kind = GS_AUX_DERIVATIVES, .count = 1, .standardized = m->standardized};
    return gs_glm_ask(m->model, &query, sums, call);
}

static gs_status prepare(model_rows *m, const double *standardized, gs_arena *arena,
                         gs_call *call) {
    if (!m->model->shards.ask)
        return gs_glm_rows_init(&m->rows, m->model, standardized, arena, call);
    size_t size = gs_glm_standardized_size(&m->model->design);
    m->standardized = gs_arena_doubles(arena, size);
    GS_TRY(gs_arena_check(arena, call));
    memcpy(m->standardized, standardized, size * sizeof *standardized);
    return GS_OK;
}

/* Newton's method on the parameter's log, safeguarded by bisection between points at which the
 * derivative has opposite signs. */
static gs_status maximise(const profile *p, double start, double max_value,
                          gs_aux_estimate *estimate, gs_call *call) {
    double log_aux = log(start), low = -INFINITY, high = INFINITY, log_max = log(max_value),
           stride = 1;
    for (int i = 0; i < MAX_STEPS; i++) {
        double aux = exp(log_aux);
        gs_derivatives derivatives;
        GS_TRY(differentiate(p, aux, &derivatives, call));
        *estimate = (gs_aux_estimate){aux, 1 / sqrt(derivatives.neg_d2),
                                      log_aux >= log_max && derivatives.d1 > 0};
        *(derivatives.d1 > 0 ? &low : &high) = log_aux;
        double d1 = derivatives.d1 * aux, neg_d2 = derivatives.neg_d2 * aux * aux - d1;
        double step = neg_d2 > 0 ? d1 / neg_d2 : copysign(INFINITY, d1);
        if (estimate->is_unbounded || !(high - low > 1e-12))
            break;
        if (fabs(step) < 1e-7) { /* the next step would be lost in rounding */
            estimate->value = exp(log_aux + step);
            break;
        }
        if (fabs(step) > 0.5 && isinf(high - low)) {
            step = copysign(stride, step);
            stride *= 2;
        }
        log_aux = log_aux + step > low && log_aux + step < high ? fmin(log_aux + step, log_max)
                                                                : (low + high) / 2;
    }
    return GS_OK;
}

gs_status gs_glm_maximise_aux(const gs_glm *model, double start, gs_aux_sums *sum, void *context,
                              gs_aux_estimate *estimate, gs_call *call) {
    double max_value = model->design.family->distribution->aux->max_value(model->summary.mean_y);
    return maximise(&(profile){model, 0, sum, context}, start, max_value, estimate, call);
}

gs_status gs_glm_estimate_aux(const gs_glm *model, const double *standardized, double pass_value,
                              gs_aux_estimate *estimate, gs_call *call) {
    const gs_data_summary *summary = &model->summary;
    const gs_scalar_aux *parameter = model->design.family->distribution->aux;
    double dispersion = -2 * pass_value * model->row_data.weight_unit / summary->observations;
    profile p = {.model = model, .pass_value = pass_value};
    if (parameter->standard_error) {
        double value = parameter->from_dispersion(dispersion);
        *estimate = (gs_aux_estimate){
            value, parameter->standard_error(value, summary->observations), false};
        return GS_OK;
    }
    if (parameter->from_dispersion) {
        *estimate = (gs_aux_estimate){INFINITY, NAN, false};
        return dispersion > 1e-100
                   ? maximise(&p, parameter->from_dispersion(dispersion), INFINITY, estimate, call)
                   : GS_OK;
    }
    gs_arena arena = {0};
    model_rows rows = {.model = model};
    gs_status status = prepare(&rows, standardized, &arena, call);
    if (status == GS_OK)
        status = gs_glm_maximise_aux(model, gs_glm_scalar_aux(model, standardized), sum_model_rows,
                                     &rows, estimate, call);
    gs_arena_free(&arena);
    return status;
}

/* The standard error is taken as if the weights were near 1. */
double gs_aux_move(const gs_glm *model, double old, gs_aux_estimate estimate) {
    double change = fabs(log(estimate.value / old));
    double error = estimate.error * sqrt(model->row_data.weight_unit);
    return change == 0 ? 0 : change / fmin(error / estimate.value, 1);
}

/* A small move that has stopped shrinking is rounding error. With few rows for each coefficient,
 * true moves may shrink by less than half. */
bool gs_has_aux_settled(double move, double previous_move, double tolerance) {
    return move <= tolerance || (move < 0.01 && move > 0.8 * previous_move);
}

double gs_fitted_log_likelihood(const gs_glm *model, double deviance, double aux) {
    if (!(aux > 0 && aux < INFINITY))
        return INFINITY;
    return gs_saturated_sum(&model->saturated, aux).value -
           gs_precision(model->design.family, aux).value * (deviance / 2);
}
