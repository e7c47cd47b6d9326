/* The diagonal of y's precision matrix P, and the product Py. See leave_one_out.h. */
#include "models/car/leave_one_out.h"

#include <math.h>

#include "models/car/passes/passes.h"
#include "models/car/point.h"
#include "models/car/sparse/moments.h"

/* Returns the e of kernels/math/car.h for each mode, over tau_0. The fit is exact in an absorbed
 * mode, which therefore gets 0. */
static double *mode_precisions(gs_workspace *w, const gs_car *model, const gs_car_point *point) {
    const gs_car_pass pass = {GS_CAR_WEIGHTS, gs_car_point_table(w, model, point, 1, false),
                              model->spectrum, .target = gs_new(w, 1, model->cells, 1)};
    gs_car_run_pass(w, &pass);
    double *e = gs_download(w, pass.target);
    if (!gs_workspace_ok(w))
        return NULL;
    double factor = exp(gs_car_log_factor(model, point) - point->log_tau[0]);
    for (size_t k = 0; k < model->cells; k++)
        e[k] *= factor;
    for (size_t i = 0; i < model->design.absorbed; i++)
        e[model->design.absorbed_modes[i]] = 0;
    return e;
}

/* Takes a column for each field. */
static gs_matrix to_cells(gs_workspace *w, const gs_car *model, gs_matrix modes,
                          gs_car_direction direction) {
    gs_matrix rows = gs_new_copy(w, gs_transposed(modes), GS_FULL);
    return gs_car_transform(w, model->axis, model->axes, rows, direction);
}

/* In the modes, P = E^1/2 (I - U U') E^1/2, where U is an orthonormal basis of E^1/2 times the
 * design's dense columns. */
static void in_eigenbasis(gs_workspace *w, const gs_car *model, const gs_car_point *point,
                          double *scores, double *precisions) {
    size_t cells = model->cells, dense = gs_car_dense_rank(model);
    double *e = mode_precisions(w, model, point), *min_length = gs_new_doubles(w, dense + 1, 1);
    if (!gs_workspace_ok(w))
        return;
    gs_matrix variances = gs_new_from_host(w, e, GS_FLOAT64, 1, cells, 1);
    const double *diagonal = gs_download(w, to_cells(w, model, variances, GS_CAR_TO_VARIANCES));
    for (size_t k = 0; k < cells; k++)
        e[k] = sqrt(e[k]);
    gs_matrix roots = gs_new_from_host(w, e, GS_FLOAT64, 1, cells, 1);
    gs_matrix columns = gs_new(w, 1, cells, dense + 1);
    gs_elementwise(w, columns, gs_trailing(model->design.columns, 0, model->design.absorbed),
                   GS_OP_multiply, roots);
    min_length[dense] = INFINITY; /* z becomes its residual, and does not join the basis */
    const gs_span span = gs_find_span(w, columns, NULL, min_length);
    if (!gs_workspace_ok(w))
        return;
    gs_matrix modes = gs_trailing(columns, 0, dense - span.rank);
    if (span.rank > 0)
        gs_copy(w, gs_columns(modes, 0, span.rank), gs_columns(span.basis, 0, span.rank));
    gs_elementwise(w, modes, modes, GS_OP_multiply, roots);
    gs_matrix fields = to_cells(w, model, modes, GS_CAR_TO_CELLS);
    const double *product = gs_download(w, gs_columns(fields, span.rank, 1));
    const double *norms =
        span.rank > 0
            ? gs_reduce_columns(w, gs_transposed(gs_columns(fields, 0, span.rank)), GS_NORM2)
            : gs_new_doubles(w, cells, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < cells; i++) {
        scores[i] = model->y_unit * product[i];
        precisions[i] = diagonal[i] - norms[i] * norms[i];
    }
}

/* With the fitted value's variance v, P_ii is w tau_0 (1 - w tau_0 v). */
static void with_sparse_factor(gs_workspace *w, gs_car_solver *s, const gs_car_point *point,
                               double *scores, double *precisions) {
    const gs_car *model = s->model;
    gs_car_solve(w, s, point, true);
    gs_car_conditional_moments(w, s, GS_CAR_FITTED, scores, precisions);
    double square = model->y_unit * model->y_unit, unit = exp(model->log_unit[0]) / square;
    double tau = s->at.tau[0] * exp(s->at.log_factor) / square;
    for (size_t i = 0; gs_workspace_ok(w) && i < model->cells; i++) {
        double weight = model->sparse->weights[i];
        scores[i] = unit * weight * model->y_unit * s->noise[i];
        precisions[i] = unit * weight * (1 - weight * tau * precisions[i]);
    }
}

void gs_car_leave_one_out(gs_workspace *w, const gs_car *model, const double *log_tau, size_t count,
                          double *scores, double *precisions) {
    gs_car_solver solver = model->sparse ? gs_car_new_solver(w, model) : (gs_car_solver){0};
    for (size_t row = 0; gs_workspace_ok(w) && row < count; row++) {
        const gs_car_point point = gs_car_point_of_draw(model, log_tau, row);
        gs_workspace inner = gs_begin_inner(w);
        if (model->sparse)
            with_sparse_factor(&inner, &solver, &point, scores + row * model->cells,
                               precisions + row * model->cells);
        else
            in_eigenbasis(&inner, model, &point, scores + row * model->cells,
                          precisions + row * model->cells);
        gs_end_inner(w, &inner);
        GS_DO(w, gs_poll(w->call));
    }
    gs_car_release_solver(&solver);
}
