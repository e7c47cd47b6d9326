/* Converting log precisions to the proportions that the passes use. */
#include "models/car/point.h"

#include <math.h>

#include "backend/cpu/threads.h"

/* Smaller proportions are raised to these, so that no mode's field precision c is 0.
 * kernels/math/car.h defines c. The gradient divides by c^2, so it needs the larger floor. */
#define MIN_PROPORTION 1e-300
#define MIN_PROPORTION_FOR_GRADIENT 1e-120

static double max_log_field_tau(const gs_car *model, const gs_car_point *point) {
    double largest = point->log_tau[1];
    for (size_t j = 2; j <= model->field_taus; j++)
        largest = fmax(largest, point->log_tau[j]);
    return largest;
}

gs_car_point gs_car_point_of_draw(const gs_car *model, const double *log_tau, size_t draw) {
    gs_car_point point = {{0}};
    for (size_t i = 0; i <= model->field_taus; i++)
        point.log_tau[i] = log_tau[draw * (1 + model->field_taus) + i] + model->log_unit[i];
    return point;
}

double gs_car_log_factor(const gs_car *model, const gs_car_point *point) {
    return fmin(point->log_tau[0], max_log_field_tau(model, point));
}

void gs_car_tabulate(const gs_car *model, const gs_car_point *point, bool with_gradient,
                     double *row, size_t step) {
    double min_proportion = with_gradient ? MIN_PROPORTION_FOR_GRADIENT : MIN_PROPORTION;
    double field = max_log_field_tau(model, point),
           log_field_over_noise = field - point->log_tau[0];
    row[GS_CAR_NOISE * step] =
        log_field_over_noise > 0 ? fmax(exp(-log_field_over_noise), min_proportion) : 1;
    row[GS_CAR_FIELD * step] = log_field_over_noise > 0 ? 1 : exp(log_field_over_noise);
    for (size_t j = 0; j < model->field_taus; j++)
        row[(GS_CAR_RATIOS + j) * step] = fmax(exp(point->log_tau[1 + j] - field), min_proportion);
}

typedef struct {
    const gs_car *model;
    const gs_car_point *points;
    size_t count;
    bool with_gradient;
    double *table;
} tabulation;

static void tabulate_point(void *context, size_t i, size_t worker) {
    (void)worker;
    const tabulation *t = context;
    gs_car_tabulate(t->model, &t->points[i], t->with_gradient, t->table + i, t->count);
}

gs_matrix gs_car_point_table(gs_workspace *w, const gs_car *model, const gs_car_point *points,
                             size_t count, bool with_gradient) {
    tabulation t = {model, points, count, with_gradient,
                    gs_new_doubles(w, count, GS_CAR_POINT_COLUMNS)};
    GS_DO(w, gs_parallel_steps(count, GS_CAR_TASK_POINTS, tabulate_point, &t, w->call));
    return gs_new_from_host(w, t.table, GS_FLOAT64, 1, count, GS_CAR_POINT_COLUMNS);
}
