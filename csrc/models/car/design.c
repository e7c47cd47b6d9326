#include "models/car/design.h"

#include <math.h>

#include "linalg/host/dense.h"
#include "models/car/null_directions.h"
#include "models/car/roughness.h"

/* A mode is absorbed if the columns span it, which shows as a row of the basis that has length 1.
 */
#define ABSORBED_LENGTH (1 - 1e-13)

/* Gives the absorbed modes' rows of the basis, as columns, followed by the identity. */
static gs_matrix find_absorbed(gs_workspace *w, gs_car *model, const gs_car_sources *sources,
                               gs_matrix basis) {
    gs_car_design *d = &model->design;
    const double *lengths = gs_measure_columns(w, gs_transposed(basis), GS_LENGTH);
    d->absorbed_modes = gs_car_keep_host(w, model, NULL, d->rank, sizeof(size_t));
    d->absorbed_spectrum =
        gs_car_keep_host(w, model, NULL, d->rank * GS_CAR_MAX_RATIOS, sizeof(double));
    gs_matrix rows = gs_new(w, 1, d->rank, 2 * d->rank);
    for (size_t k = 0; gs_workspace_ok(w) && k < model->cells && d->absorbed < d->rank; k++)
        if (sources->informs[k] != 0 && lengths[k] > ABSORBED_LENGTH) {
            sources->informs[k] = 0;
            for (size_t j = 0; j < model->ratios; j++)
                d->absorbed_spectrum[d->absorbed * GS_CAR_MAX_RATIOS + j] =
                    sources->spectrum[j * model->cells + k];
            gs_copy(w, gs_columns(rows, d->absorbed, 1), gs_transposed(gs_rows(basis, k, 1)));
            d->absorbed_modes[d->absorbed++] = k;
        }
    gs_copy(w, gs_columns(rows, d->absorbed, d->rank), gs_identity(w, 1, d->rank, d->rank));
    return gs_columns(rows, 0, d->absorbed + d->rank);
}

/* The rotation of the basis that puts the absorbed modes first. Left among the other columns, such
 * a mode would make the weighted cross-products singular as its own weight falls to 0. That happens
 * in a tail that holds real mass, as for Leroux's intercept. */
static gs_matrix find_rotation(gs_workspace *w, gs_car *model, const gs_car_sources *sources,
                               gs_matrix basis) {
    gs_matrix rows = find_absorbed(w, model, sources, basis);
    if (model->design.absorbed == 0)
        return rows;
    double *least = gs_new_doubles(w, rows.columns, 1);
    for (size_t j = 0; gs_workspace_ok(w) && j < rows.columns; j++)
        least[j] = 1e-4;
    return gs_columns(gs_find_span(w, rows, NULL, least).basis, 0, basis.columns);
}

static void relate_to_kept(gs_workspace *w, gs_car *model, const gs_car_columns *c,
                           gs_matrix rotation) {
    gs_car_design *d = &model->design;
    const gs_span *span = &c->span;
    size_t rank = d->rank;
    double *turned = gs_fetch(w, rotation);
    d->to_kept = gs_car_keep_host(w, model, NULL, rank * rank, sizeof(double));
    d->to_basis = gs_car_keep_host(w, model, NULL, rank * rank, sizeof(double));
    d->start = gs_car_keep_host(w, model, NULL, rank, sizeof(double));
    for (size_t i = 0; gs_workspace_ok(w) && i < rank; i++) {
        double *vector = turned + i * rank;
        d->start[i] = gs_dot(vector, span->coordinates + c->outcome * span->count, rank);
        for (size_t j = 0; j < rank; j++)
            d->to_basis[i * rank + j] =
                gs_dot(vector, span->coordinates + span->kept[j] * span->count, j + 1) /
                model->y_unit;
        gs_span_solve(span, vector);
        for (size_t j = 0; j < rank; j++)
            d->to_kept[j * rank + i] = vector[j] * model->y_unit;
        d->log_volume += log(span->lengths[span->kept[i]]);
    }
}

static void name_kept(gs_workspace *w, gs_car *model, const gs_car_columns *c) {
    gs_car_design *d = &model->design;
    d->kept_of_column = gs_car_keep_host(w, model, NULL, model->x_columns, sizeof(size_t));
    for (size_t j = 0; gs_workspace_ok(w) && j < model->x_columns; j++)
        d->kept_of_column[j] = SIZE_MAX;
    for (size_t i = 0; gs_workspace_ok(w) && i < d->rank; i++) {
        size_t column = c->span.kept[i];
        d->kept_gaps += column < c->gaps;
        if (column >= c->first_x)
            d->kept_of_column[column - c->first_x] = i;
    }
}

/* What rounding leaves of an absorbed column in the other modes would be multiplied by its
 * coefficient, which may be vast. */
static void trim_absorbed(gs_workspace *w, gs_car *model, const double *informs) {
    double *own = gs_new_doubles(w, model->cells, 1);
    for (size_t k = 0; gs_workspace_ok(w) && k < model->cells; k++)
        own[k] = 1 - informs[k];
    gs_matrix absorbed = gs_columns(model->design.columns, 0, model->design.absorbed);
    gs_combine(w, absorbed, absorbed, GS_OP_multiply,
               gs_send(w, own, GS_FLOAT64, 1, model->cells, 1));
}

static void make_design(gs_workspace *w, gs_car *model, const gs_car_sources *sources) {
    gs_car_design *d = &model->design;
    gs_matrix mask = gs_send(w, sources->informs, GS_FLOAT64, 1, model->cells, 1);
    const gs_car_columns c = gs_car_sift_columns(w, model, sources, mask);
    gs_car_find_levels(w, model, &c, sources->informs);
    if (!gs_workspace_ok(w))
        return;
    d->rank = c.span.rank;
    d->flat_length = c.least[c.outcome];
    d->columns = gs_car_keep(w, model, gs_new(w, 1, model->cells, d->rank + 1));
    gs_copy(w, gs_columns(d->columns, d->rank, 1), gs_columns(c.residuals, c.outcome, 1));
    name_kept(w, model, &c);
    if (d->rank > 0) {
        gs_matrix basis = gs_columns(c.span.basis, 0, d->rank);
        gs_matrix rotation = find_rotation(w, model, sources, basis);
        gs_set_product(w, gs_columns(d->columns, 0, d->rank), basis, rotation);
        relate_to_kept(w, model, &c, rotation);
    }
    if (d->absorbed > 0)
        trim_absorbed(w, model, sources->informs);
    if (gs_car_dense_rank(model) > 0)
        gs_car_take_off_smoothest_fit(w, model, sources);
    gs_car_keep_null_rows(w, model);
}

void gs_car_make_design(gs_workspace *w, gs_car *model, const gs_car_sources *sources) {
    gs_workspace inner = gs_begin_inner(w);
    make_design(&inner, model, sources);
    gs_end_inner(w, &inner);
}
