/* Such a column is a combination of the kept ones, plus a direction in which the field is flat. Its
 * coefficient is read off the draw of the field: the flat coordinates, which are the null modes or
 * Leroux's intercept, are regressed on those directions. The combination then hands that much back.
 *
 * The regression also has the directions that no data pin down, first, and the constant, last, so
 * that neither is mistaken for a trend. */
#include "models/car/null_directions.h"

#include <math.h>
#include <string.h>

#include "kernels/math/car.h"
#include "linalg/host/dense.h"
#include "models/car/basis.h"

/* Gives the rows one column after another. */
static double *fetch_null_rows(gs_workspace *w, const gs_car_levels *levels, gs_matrix a) {
    double *places = gs_new_doubles(w, levels->size, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < levels->size; i++)
        places[i] = (double)levels->null_modes[i];
    gs_matrix order = gs_send(w, places, GS_INT32, 1, levels->size, 1);
    gs_matrix rows = gs_new(w, 1, levels->size, a.columns);
    gs_arrange(w, rows, a, (gs_arrangement){.order = &order});
    return gs_fetch(w, rows);
}

static void list_null_modes(gs_workspace *w, gs_car *model, const double *informs) {
    gs_car_levels *levels = &model->levels;
    for (size_t k = 0; k < model->cells; k++)
        levels->size += informs[k] == 0;
    levels->null_modes = gs_car_keep_host(w, model, NULL, levels->size, sizeof(size_t));
    for (size_t k = 0, found = 0; gs_workspace_ok(w) && k < model->cells; k++)
        if (informs[k] == 0)
            levels->null_modes[found++] = k;
}

static void find_combination(const gs_span *span, size_t column, double *combination) {
    memcpy(combination, span->coordinates + column * span->count, span->rank * sizeof(double));
    gs_span_solve(span, combination);
}

/* If other gaps can cancel a gap's indicator but for a null vector, no datum sees that vector. */
static void mark_unknown(gs_workspace *w, gs_car *model, const gs_car_columns *c) {
    model->is_unknown = gs_car_keep_host(w, model, NULL, model->cells, sizeof(bool));
    double *combination = gs_new_doubles(w, c->span.rank, 1);
    for (size_t gap = 0; gs_workspace_ok(w) && gap < c->gaps; gap++)
        if (!gs_span_keeps(&c->span, gap)) {
            model->is_unknown[c->gap_cells[gap]] = true;
            find_combination(&c->span, gap, combination);
            for (size_t i = 0; i < c->span.rank && c->span.kept[i] < gap; i++)
                model->is_unknown[c->gap_cells[c->span.kept[i]]] |= fabs(combination[i]) > 1e-7;
        }
}

/* Lists the columns that have a flat direction, in the regression's order. */
static size_t list_regressors(const gs_car_columns *c, size_t *regressors) {
    size_t count = 0;
    for (size_t j = 0; j < c->outcome; j++)
        if (j != c->constant && !gs_span_keeps(&c->span, j))
            regressors[count++] = j;
    if (c->span.lengths[c->constant] <= c->least[c->constant])
        regressors[count++] = c->constant;
    return count;
}

static void keep_regression(gs_workspace *w, gs_car *model, const gs_car_columns *c,
                            const size_t *regressors, gs_span span) {
    gs_car_levels *levels = &model->levels;
    size_t rank = c->span.rank;
    levels->directions =
        gs_car_keep_host(w, model, gs_fetch(w, gs_columns(span.basis, 0, span.rank)),
                         span.rank * levels->size, sizeof(double));
    levels->column = gs_car_keep_host(w, model, NULL, span.rank, sizeof(size_t));
    levels->combination = gs_car_keep_host(w, model, NULL, span.rank * rank, sizeof(double));
    for (size_t i = 0; gs_workspace_ok(w) && i < span.rank; i++) {
        size_t column = regressors[span.kept[i]];
        levels->column[i] = column >= c->first_x ? column - c->first_x : SIZE_MAX;
        find_combination(&c->span, column, levels->combination + i * rank);
    }
    levels->span =
        (gs_span){span.count, span.rank,
                  .kept = gs_car_keep_host(w, model, span.kept, span.rank, sizeof(size_t)),
                  .coordinates = gs_car_keep_host(w, model, span.coordinates,
                                                  span.count * span.count, sizeof(double))};
}

void gs_car_find_levels(gs_workspace *w, gs_car *model, const gs_car_columns *c,
                        const double *informs) {
    gs_car_levels *levels = &model->levels;
    mark_unknown(w, model, c);
    if (model->x_columns == 0 || !gs_workspace_ok(w))
        return;
    list_null_modes(w, model, informs);
    const double *null_rows = fetch_null_rows(w, levels, c->residuals);
    levels->size += model->is_leroux;
    size_t size = levels->size, *regressors = gs_new_sizes(w, c->outcome);
    size_t count = gs_workspace_ok(w) && size > 0 ? list_regressors(c, regressors) : 0;
    double *directions = gs_new_doubles(w, count, size), *least = gs_new_doubles(w, count, 1);
    double *combination = gs_new_doubles(w, c->span.rank, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++) {
        least[i] = c->least[regressors[i]];
        if (model->is_leroux) { /* which has no null space, and so keeps every gap */
            find_combination(&c->span, regressors[i], combination);
            directions[i] = combination[c->gaps] * sqrt((double)model->cells);
        } else {
            memcpy(directions + i * size, null_rows + regressors[i] * size, size * sizeof(double));
        }
    }
    gs_matrix sent = gs_send(w, directions, GS_FLOAT64, 1, size, count);
    keep_regression(w, model, c, regressors, gs_find_span(w, sent, NULL, least));
}

void gs_car_keep_null_rows(gs_workspace *w, gs_car *model) {
    gs_car_levels *levels = &model->levels;
    if (levels->span.rank > 0 && !model->is_leroux)
        levels->null_rows =
            gs_car_keep_host(w, model, fetch_null_rows(w, levels, model->design.columns),
                             levels->size * (model->design.rank + 1), sizeof(double));
}

bool gs_car_is_level(const gs_car *model, size_t column) {
    for (size_t i = 0; i < model->levels.span.rank; i++)
        if (model->levels.column[i] == column)
            return true;
    return false;
}

/* In the user's units. The random terms are those of the same draw of the field. */
static void find_flat_coordinates(const gs_car *model, const gs_car_draws *draws, size_t draw,
                                  double *departure, double *flat) {
    const gs_car_levels *levels = &model->levels;
    size_t rank = model->design.rank;
    const double *kept = draws->kept + draw * rank;
    if (model->is_leroux) {
        flat[0] = kept[model->design.kept_gaps] * sqrt((double)model->cells);
        return;
    }
    gs_car_to_departure(&model->design, kept, departure);
    double deviation = exp(-draws->log_tau[draw * (1 + model->ratios)] / 2);
    for (size_t k = 0; k < levels->size; k++) {
        double residual = levels->null_rows[rank * levels->size + k];
        for (size_t i = 0; i < rank; i++)
            residual -= levels->null_rows[i * levels->size + k] * departure[i];
        flat[k] =
            model->y_unit * residual + deviation * gs_car_scatter(1, GS_CAR_OF_FIELD, draws->seed,
                                                                  draw, levels->null_modes[k]);
    }
}

static void hand_back(const gs_car *model, const double *read, double *row) {
    const gs_car_levels *levels = &model->levels;
    for (size_t i = 0; i < levels->span.rank; i++) {
        if (levels->column[i] == SIZE_MAX)
            continue;
        row[levels->column[i]] = read[i];
        for (size_t j = 0; j < model->x_columns; j++)
            if (model->design.kept_of_column[j] != SIZE_MAX)
                row[j] -=
                    read[i] *
                    levels->combination[i * model->design.rank + model->design.kept_of_column[j]];
    }
}

void gs_car_coefficients(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                         double *coefficients) {
    const gs_car_levels *levels = &model->levels;
    size_t rank = model->design.rank;
    double *departure = gs_new_doubles(w, rank, 1), *flat = gs_new_doubles(w, levels->size, 1);
    double *read = gs_new_doubles(w, levels->span.rank, 1);
    for (size_t draw = 0; gs_workspace_ok(w) && model->x_columns > 0 && draw < draws->count;
         draw++) {
        double *row = coefficients + draw * model->x_columns;
        for (size_t j = 0; j < model->x_columns; j++) {
            size_t place = model->design.kept_of_column[j];
            row[j] = place == SIZE_MAX ? NAN : draws->kept[draw * rank + place];
        }
        if (levels->span.rank > 0)
            find_flat_coordinates(model, draws, draw, departure, flat);
        for (size_t i = 0; i < levels->span.rank; i++)
            read[i] = gs_dot(levels->directions + i * levels->size, flat, levels->size);
        gs_span_solve(&levels->span, read);
        hand_back(model, read, row);
        GS_DO(w, gs_poll(w->call));
    }
}
