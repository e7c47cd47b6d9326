#include "models/car/roughness.h"

#include <math.h>

#include "models/car/regression.h"

/* y may be constant along an axis, so a local variance is at least this share of the largest. */
#define MIN_LOCAL 1e-12

/* Logarithms of a precision that is negligible beside the noise's, and beside another one. */
#define FAINT (-20)
#define FAINTER (-15)

enum { MAX_ROUNDS = 12 };

gs_car_roughness gs_car_measure_roughness(gs_workspace *w, const gs_car *model,
                                          const gs_car_sources *sources) {
    gs_car_roughness r = {0};
    const double *z = gs_fetch(w, gs_columns(model->design.columns, model->design.rank, 1));
    if (!gs_workspace_ok(w))
        return r;
    double count = 0, largest = 0;
    for (size_t k = 0; k < model->cells; k++) {
        count += sources->informs[k];
        r.squares += sources->informs[k] * z[k] * z[k];
    }
    for (size_t j = 0; j < model->ratios; j++) {
        double energy = 0, trace = 0, inverses = 0;
        for (size_t k = 0; k < model->cells; k++) {
            double d = sources->informs[k] * sources->spectrum[j * model->cells + k];
            energy += d * z[k] * z[k];
            trace += d;
            inverses += d > 0 ? 1 / d : 0;
            r.terms[j] += d > 0;
        }
        /* X may have absorbed every mode of a structure. */
        r.local[j] = (r.terms[j] > 0 ? energy / trace * count : r.squares) /
                     fmax(count - (double)gs_car_dense_rank(model), 1);
        r.reach[j] = r.terms[j] > 0 ? inverses / (double)r.terms[j] : 1;
        largest = fmax(largest, r.local[j]);
    }
    for (size_t j = 0; j < model->ratios; j++)
        r.local[j] = fmax(r.local[j], MIN_LOCAL * largest);
    return r;
}

static void take_off_fit(gs_workspace *w, gs_car *model, const gs_car_point *point) {
    gs_car_design *d = &model->design;
    size_t dense = gs_car_dense_rank(model);
    gs_car_fit fit;
    double *estimates = gs_new_doubles(w, dense, 1);
    gs_car_regress(w, model,
                   &(gs_car_regressions){gs_car_table_of(w, model, point, 1, false), .fits = &fit,
                                         .estimates = estimates});
    gs_subtract_product(w, gs_columns(d->columns, d->rank, 1),
                        gs_columns(d->columns, d->absorbed, dense),
                        gs_send(w, estimates, GS_FLOAT64, 1, dense, 1));
    for (size_t i = 0; gs_workspace_ok(w) && i < dense; i++)
        d->start[d->absorbed + i] += estimates[i];
}

static bool is_identity(const gs_car_data *data, size_t ratio) {
    return data->is_leroux && ratio == data->identity;
}

/* Weighs each structure by the inverse of its local variance. Leroux's identity measures no
 * roughness, and only keeps the system regular. */
static gs_car_point weigh(const gs_car_data *data, const double *local) {
    size_t ratios = gs_min(data->ratios, GS_CAR_MAX_RATIOS);
    double smallest = INFINITY, largest = 0;
    for (size_t j = 0; j < ratios; j++)
        if (!is_identity(data, j)) {
            smallest = fmin(smallest, local[j]);
            largest = fmax(largest, local[j]);
        }
    gs_car_point point = {{0}};
    for (size_t j = 0; j < ratios; j++)
        point.log_tau[1 + j] = FAINT + (is_identity(data, j) ? FAINTER + log(smallest / largest)
                                                             : log(smallest / local[j]));
    return point;
}

/* Says whether the weights moved by more than a factor of two. They stay as they are if the columns
 * could fit one structure's modes exactly, whose weight would then grow without end. */
static bool reweigh(gs_workspace *w, const gs_car *model, const gs_car_sources *sources,
                    gs_car_point *point) {
    const gs_car_roughness r = gs_car_measure_roughness(w, model, sources);
    for (size_t j = 0; j < model->ratios; j++)
        if (r.terms[j] <= gs_car_dense_rank(model) || !(r.local[j] > 0))
            return false;
    const gs_car_point last = *point;
    *point = weigh(sources->data, r.local);
    double step = 0;
    for (size_t j = 1; j <= model->ratios; j++)
        step = fmax(step, fabs(point->log_tau[j] - last.log_tau[j]));
    return step > log(2);
}

/* Least squares fills a gap with the overall level, which in a smooth field is a spike. Each
 * weighted sum of squares would then be a small difference of large ones, and the default prior
 * would take the spike for noise. The same holds of a gap that is filled from a rough axis as much
 * as from a smooth one, so the fit and the weights are found in turns. */
void gs_car_take_off_smoothest_fit(gs_workspace *w, gs_car *model, const gs_car_sources *sources) {
    gs_car_point point = weigh(sources->data, (double[GS_CAR_MAX_RATIOS]){1, 1, 1});
    bool is_moving = true;
    for (int round = 0; gs_workspace_ok(w) && is_moving && round < MAX_ROUNDS; round++) {
        gs_workspace inner = gs_begin_inner(w);
        take_off_fit(&inner, model, &point);
        is_moving = model->ratios - model->is_leroux > 1 && reweigh(&inner, model, sources, &point);
        gs_end_inner(w, &inner);
    }
}
