#include "models/car/point.h"

#include <math.h>

#include "backend/cpu/threads.h"

/* Smaller proportions are raised to these, so that no mode's stiffness is 0. Slopes divide by its
 * square. */
#define MIN_PROPORTION 1e-300
#define MIN_WITH_SLOPES 1e-120

static double log_field(const gs_car *model, const gs_car_point *point) {
    double largest = point->log_tau[1];
    for (size_t j = 2; j <= model->ratios; j++)
        largest = fmax(largest, point->log_tau[j]);
    return largest;
}

double gs_car_log_factor(const gs_car *model, const gs_car_point *point) {
    return fmin(point->log_tau[0], log_field(model, point));
}

void gs_car_tabulate(const gs_car *model, const gs_car_point *point, bool with_slopes, double *row,
                     size_t step) {
    double least = with_slopes ? MIN_WITH_SLOPES : MIN_PROPORTION;
    double field = log_field(model, point), lead = field - point->log_tau[0];
    row[GS_CAR_NOISE * step] = lead > 0 ? fmax(exp(-lead), least) : 1;
    row[GS_CAR_FIELD * step] = lead > 0 ? 1 : exp(lead);
    for (size_t j = 0; j < model->ratios; j++)
        row[(GS_CAR_RATIOS + j) * step] = fmax(exp(point->log_tau[1 + j] - field), least);
}

typedef struct {
    const gs_car *model;
    const gs_car_point *points;
    size_t count;
    bool with_slopes;
    double *table;
} tabulation;

static void tabulate_point(void *context, size_t i, size_t worker) {
    (void)worker;
    const tabulation *t = context;
    gs_car_tabulate(t->model, &t->points[i], t->with_slopes, t->table + i, t->count);
}

gs_matrix gs_car_table_of(gs_workspace *w, const gs_car *model, const gs_car_point *points,
                          size_t count, bool with_slopes) {
    tabulation t = {model, points, count, with_slopes,
                    gs_new_doubles(w, count, GS_CAR_POINT_COLUMNS)};
    GS_DO(w, gs_parallel_steps(count, GS_CAR_TASK_POINTS, tabulate_point, &t, w->call));
    return gs_send(w, t.table, GS_FLOAT64, 1, count, GS_CAR_POINT_COLUMNS);
}
