#include "models/car/density.h"

#include <math.h>

#include "backend/cpu/threads.h"
#include "models/car/passes/passes.h"
#include "models/car/regression.h"

size_t gs_car_batch(const gs_car *model, gs_car_detail detail) {
    size_t terms = gs_car_pass_terms(model->store.device);
    size_t batch = gs_clamp(gs_round_up(terms / model->records.columns, 64), 64, (size_t)1 << 16);
    return gs_car_dense_rank(model) == 0
               ? batch
               : gs_min(batch, gs_car_regression_batch(model, detail == GS_CAR_TRUE_SLOPES));
}

/* Gives each of the gs_car_sums for every point in turn. */
static const double *sum_modes(gs_workspace *w, const gs_car *model, gs_matrix table,
                               bool with_slopes) {
    size_t modes = model->records.columns, part = gs_car_part_modes(w->device, table.rows, modes);
    size_t sums = (size_t)gs_car_sum_count((int)model->ratios, with_slopes);
    const gs_car_pass pass = {GS_CAR_DENSITY,
                              table,
                              model->records,
                              .target = gs_new(w, 1, sums * table.rows, gs_divide_up(modes, part)),
                              .with_slopes = with_slopes,
                              .part_modes = part};
    gs_car_run_pass(w, &pass);
    return pass.target.columns == 1 ? gs_fetch(w, pass.target)
                                    : gs_measure_columns(w, gs_transposed(pass.target), GS_SUM);
}

static double log_rate_of(const gs_car *model, const gs_car_point *point, double log_factor,
                          double squares) {
    double top = point->log_tau[0];
    for (size_t j = 1; j <= model->ratios; j++)
        top = fmax(top, point->log_tau[j]);
    double rate = exp(log_factor - top) * squares / 2;
    for (size_t i = 0; i <= model->ratios; i++)
        rate += model->prior.rate[i] * exp(point->log_tau[i] - top);
    return top + log(rate);
}

typedef struct {
    const gs_car *model;
    const gs_car_evaluation *e;
    const double *sums;
    gs_car_fit *fits; /* NULL with no dense columns */
} totals;

static void set_value(void *context, size_t point, size_t worker) {
    (void)worker;
    const totals *t = context;
    const gs_car *model = t->model;
    const gs_car_evaluation *e = t->e;
    const double *sums = t->sums;
    const gs_car_fit *fit = t->fits ? &t->fits[point] : NULL;
    double log_factor = gs_car_log_factor(model, &e->points[point]);
    double logs = sums[GS_CAR_LOGS * e->count + point];
    double squares = fit ? fit->squares : sums[GS_CAR_SQUARES * e->count + point];
    gs_car_value value = {
        (logs - (fit ? fit->log_determinant : 0) + (double)model->freedom * log_factor) / 2,
        log_rate_of(model, &e->points[point], log_factor, squares), .is_lost = fit && fit->is_lost};
    for (size_t i = 0; e->detail != GS_CAR_NO_SLOPES && i <= model->ratios; i++) {
        value.plain_slope[i] = sums[(GS_CAR_SLOPES + i) * e->count + point] / 2;
        value.slope[i] = fmax(value.plain_slope[i] - (fit ? fit->slope[i] / 2 : 0), 0);
    }
    e->values[point] = value;
}

static void evaluate_batch(gs_workspace *w, const gs_car *model, const gs_car_evaluation *e) {
    bool with_slopes = e->detail != GS_CAR_NO_SLOPES;
    gs_matrix table = gs_car_table_of(w, model, e->points, e->count, with_slopes);
    totals t = {model, e, sum_modes(w, model, table, with_slopes), NULL};
    if (gs_car_dense_rank(model) > 0) {
        t.fits = gs_new_host(w, e->count, sizeof *t.fits);
        gs_car_regress(w, model,
                       &(gs_car_regressions){table, e->detail == GS_CAR_TRUE_SLOPES, t.fits,
                                             e->estimates, e->errors, e->seed, e->first_candidate});
    }
    GS_DO(w, gs_parallel_steps(e->count, GS_CAR_TASK_POINTS, set_value, &t, w->call));
}

void gs_car_evaluate(gs_workspace *w, const gs_car *model, const gs_car_evaluation *e) {
    size_t batch = gs_car_batch(model, e->detail), dense = gs_car_dense_rank(model);
    for (size_t first = 0; gs_workspace_ok(w) && first < e->count; first += batch) {
        const gs_car_evaluation part = {gs_min(batch, e->count - first),
                                        e->points + first,
                                        e->detail,
                                        e->values + first,
                                        e->estimates ? e->estimates + first * dense : NULL,
                                        e->errors ? e->errors + first * dense : NULL,
                                        e->seed,
                                        e->first_candidate + first};
        gs_workspace inner = gs_begin_inner(w);
        evaluate_batch(&inner, model, &part);
        gs_end_inner(w, &inner);
    }
}

double gs_car_height(const gs_car *model, const gs_car_point *point, const gs_car_value *value) {
    double height = value->gain - model->alpha * value->log_rate;
    for (size_t i = 0; i <= model->ratios; i++)
        height += model->prior.shape[i] * point->log_tau[i];
    return height;
}
