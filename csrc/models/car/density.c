#include "models/car/density.h"

#include <math.h>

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

static gs_car_value value_of(const gs_car *model, const gs_car_evaluation *e, size_t point,
                             const double *sums, const gs_car_fit *fit) {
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
    return value;
}

static void evaluate_batch(gs_workspace *w, const gs_car *model, const gs_car_evaluation *e) {
    bool with_slopes = e->detail != GS_CAR_NO_SLOPES;
    gs_matrix table = gs_car_table_of(w, model, e->points, e->count, with_slopes);
    const double *sums = sum_modes(w, model, table, with_slopes);
    gs_car_fit *fits = NULL;
    if (gs_car_dense_rank(model) > 0) {
        fits = gs_new_host(w, e->count, sizeof *fits);
        gs_car_regress(w, model,
                       &(gs_car_regressions){table, e->detail == GS_CAR_TRUE_SLOPES, fits,
                                             e->estimates, e->errors, e->seed, e->first_candidate});
    }
    for (size_t i = 0; gs_going(w) && i < e->count; i++)
        e->values[i] = value_of(model, e, i, sums, fits ? &fits[i] : NULL);
}

void gs_car_evaluate(gs_workspace *w, const gs_car *model, const gs_car_evaluation *e) {
    size_t batch = gs_car_batch(model, e->detail), dense = gs_car_dense_rank(model);
    for (size_t first = 0; gs_going(w) && first < e->count; first += batch) {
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

static void read_shares(gs_workspace *w, const gs_car *model, const double *shares, size_t row,
                        gs_car_point *point) {
    double rest = 1;
    for (size_t j = 1; j <= model->ratios; j++) {
        double share = shares[row * model->ratios + j - 1];
        rest -= share;
        if (!(share > 0 && rest > 0))
            GS_STOP(w, GS_ERROR_VALUE,
                    "s has %g in row %zu, column %zu; a row must be positive, with a sum below 1",
                    share, row, j - 1);
        point->log_tau[j] = log(share) + model->log_unit[j] - model->log_unit[0];
    }
    point->log_tau[0] = log(rest);
}

/* The points leave out y's unit, which the rate then gets back. */
void gs_car_log_density(gs_workspace *w, const gs_car *model, const double *shares, size_t count,
                        double *densities, double *rates) {
    gs_car_point *points = gs_new_host(w, count, sizeof *points);
    gs_car_value *values = gs_new_host(w, count, sizeof *values);
    for (size_t row = 0; gs_going(w) && row < count; row++)
        read_shares(w, model, shares, row, &points[row]);
    gs_car_evaluate(w, model, &(gs_car_evaluation){count, points, .values = values});
    for (size_t row = 0; gs_going(w) && row < count; row++) {
        double log_rate = values[row].log_rate + model->log_unit[0];
        rates[row] = exp(log_rate);
        densities[row] = values[row].gain - model->design.log_volume - model->alpha * log_rate;
        for (size_t i = 0; i <= model->ratios; i++)
            densities[row] += (model->prior.shape[i] - 1) *
                              (points[row].log_tau[i] - (model->log_unit[i] - model->log_unit[0]));
        if (values[row].is_lost)
            GS_STOP(w, GS_ERROR_LINALG,
                    "at row %zu of s, the weighted columns of X are singular to working precision",
                    row);
    }
}
