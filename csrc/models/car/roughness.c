/* The local variances of y's residual, and the baseline fit that makes them small. */
#include "models/car/roughness.h"

#include <math.h>

#include "models/car/regression.h"

/* y may be constant along an axis, so a local variance is raised to this fraction of the
 * largest. */
#define MIN_RELATIVE_VARIANCE 1e-12

/* Log ratios that make the field's precisions negligible beside the noise's, and the precision of
 * Leroux's identity negligible beside the field's others. */
#define LOG_FIELD_OVER_NOISE (-20)
#define LOG_IDENTITY_OVER_FIELD (-15)

enum { MAX_ROUNDS = 12 };

gs_car_roughness gs_car_measure_roughness(gs_workspace *w, const gs_car *model,
                                          const gs_car_setup *setup) {
    gs_car_roughness r = {0};
    const double *z = gs_download(w, gs_columns(model->design.columns, model->design.rank, 1));
    if (!gs_workspace_ok(w))
        return r;
    double count = 0, largest = 0;
    for (size_t k = 0; k < model->cells; k++) {
        count += setup->is_informative[k];
        r.squares += setup->is_informative[k] * z[k] * z[k];
    }
    for (size_t j = 0; j < model->field_taus; j++) {
        double quadratic_form = 0, trace = 0, inverse_sum = 0;
        for (size_t k = 0; k < model->cells; k++) {
            double d = setup->is_informative[k] * setup->spectrum[j * model->cells + k];
            quadratic_form += d * z[k] * z[k];
            trace += d;
            inverse_sum += d > 0 ? 1 / d : 0;
            r.penalised_modes[j] += d > 0;
        }
        /* X may have absorbed every mode of a structure. */
        r.local_variance[j] =
            (r.penalised_modes[j] > 0 ? quadratic_form / trace * count : r.squares) /
            fmax(count - (double)gs_car_dense_rank(model), 1);
        r.mean_inverse[j] =
            r.penalised_modes[j] > 0 ? inverse_sum / (double)r.penalised_modes[j] : 1;
        largest = fmax(largest, r.local_variance[j]);
    }
    for (size_t j = 0; j < model->field_taus; j++)
        r.local_variance[j] = fmax(r.local_variance[j], MIN_RELATIVE_VARIANCE * largest);
    return r;
}

/* Subtracts from z its weighted least-squares fit at `point`. */
static void subtract_fit(gs_workspace *w, gs_car *model, const gs_car_point *point) {
    gs_car_design *design = &model->design;
    size_t dense = gs_car_dense_rank(model);
    gs_car_fit fit;
    double *estimates = gs_new_doubles(w, dense, 1);
    gs_car_regress(w, model,
                   &(gs_car_regression_request){gs_car_point_table(w, model, point, 1, false),
                                                .fits = &fit, .estimates = estimates});
    gs_subtract_product(w, gs_columns(design->columns, design->rank, 1),
                        gs_columns(design->columns, design->absorbed, dense),
                        gs_new_from_host(w, estimates, GS_FLOAT64, 1, dense, 1));
    for (size_t i = 0; gs_workspace_ok(w) && i < dense; i++)
        design->baseline[design->absorbed + i] += estimates[i];
}

static bool is_identity(const gs_car_data *data, size_t field_tau) {
    return data->is_leroux && field_tau == data->identity;
}

/* Makes each structure's precision proportional to the inverse of its local variance. Leroux's
 * identity does not measure roughness, and serves only to keep the system nonsingular. */
static gs_car_point point_from_variances(const gs_car_data *data, const double *local_variance) {
    size_t field_taus = gs_min(data->field_taus, GS_CAR_MAX_FIELD_TAUS);
    double smallest = INFINITY, largest = 0;
    for (size_t j = 0; j < field_taus; j++)
        if (!is_identity(data, j)) {
            smallest = fmin(smallest, local_variance[j]);
            largest = fmax(largest, local_variance[j]);
        }
    gs_car_point point = {{0}};
    for (size_t j = 0; j < field_taus; j++)
        point.log_tau[1 + j] =
            LOG_FIELD_OVER_NOISE + (is_identity(data, j)
                                        ? LOG_IDENTITY_OVER_FIELD + log(smallest / largest)
                                        : log(smallest / local_variance[j]));
    return point;
}

/* Updates the point from the current residual. Returns whether a precision changed by more than a
 * factor of two. If the columns could fit all of one structure's modes exactly, that structure's
 * precision would grow without limit, so the point is left unchanged. */
static bool update_point(gs_workspace *w, const gs_car *model, const gs_car_setup *setup,
                         gs_car_point *point) {
    const gs_car_roughness r = gs_car_measure_roughness(w, model, setup);
    for (size_t j = 0; j < model->field_taus; j++)
        if (r.penalised_modes[j] <= gs_car_dense_rank(model) || !(r.local_variance[j] > 0))
            return false;
    const gs_car_point previous = *point;
    *point = point_from_variances(setup->data, r.local_variance);
    double step = 0;
    for (size_t j = 1; j <= model->field_taus; j++)
        step = fmax(step, fabs(point->log_tau[j] - previous.log_tau[j]));
    return step > log(2);
}

/* Ordinary least squares fills a gap with the overall mean, which is a spike in a smooth field.
 * Each weighted sum of squares would then be a small difference of large numbers, and the default
 * prior would take the spike for noise. The same happens if a rough axis has as much weight as a
 * smooth one in filling a gap. So the fit and the weights are updated alternately. */
void gs_car_subtract_smoothest_fit(gs_workspace *w, gs_car *model, const gs_car_setup *setup) {
    gs_car_point point =
        point_from_variances(setup->data, (double[GS_CAR_MAX_FIELD_TAUS]){1, 1, 1});
    bool is_moving = true;
    for (int round = 0; gs_workspace_ok(w) && is_moving && round < MAX_ROUNDS; round++) {
        gs_workspace inner = gs_begin_inner(w);
        subtract_fit(&inner, model, &point);
        is_moving =
            model->field_taus - model->is_leroux > 1 && update_point(&inner, model, setup, &point);
        gs_end_inner(w, &inner);
    }
}
