#include "models/car/columns.h"

#include <math.h>

#include "models/car/passes/passes.h"

/* A column is kept if more than this share of its length lies outside the null space and the
 * earlier columns. Times in seconds since 1970, a minute apart, still count. */
#define MIN_SHARE 1e-10

static double entry_of(const gs_car *model, const gs_car_data *data, const gs_car_columns *c,
                       size_t cell, size_t column) {
    if (column < c->gaps)
        return cell == c->gap_cells[column];
    if (column == c->constant)
        return 1;
    return column == c->outcome ? model->y[cell] / model->y_unit
                                : data->x[cell * data->columns + column - c->first_x];
}

static void transform_columns(gs_workspace *w, const gs_car *model, const gs_car_data *data,
                              const gs_car_columns *c, size_t first, size_t count) {
    double *entries = gs_new_doubles(w, model->cells, count);
    for (size_t cell = 0; gs_workspace_ok(w) && cell < model->cells; cell++)
        for (size_t j = 0; j < count; j++)
            entries[cell * count + j] = entry_of(model, data, c, cell, first + j);
    gs_matrix fields = gs_send(w, entries, GS_FLOAT64, 1, count, model->cells);
    gs_copy(w, gs_columns(c->residuals, first, count),
            gs_car_transform(w, model->axis, model->axes, fields, GS_CAR_TO_MODES));
}

static double min_share(const gs_car *model) {
    double share = MIN_SHARE;
    for (size_t i = 0; i < model->axes; i++)
        share = fmax(share, fmin(8 * model->axis[i].blur, 1e-4));
    return share;
}

gs_car_columns gs_car_sift_columns(gs_workspace *w, const gs_car *model,
                                   const gs_car_sources *sources, gs_matrix mask) {
    const gs_car_data *data = sources->data;
    size_t gaps = sources->gaps, count = gaps + data->columns + 2;
    size_t batch = gs_divide_up(gs_car_scratch_size(w->device), model->cells);
    gs_car_columns c = {gaps,      gs_new_sizes(w, gaps),
                        gaps,      gaps + 1,
                        count - 1, .residuals = gs_new(w, 1, model->cells, count)};
    for (size_t cell = 0, found = 0; gs_workspace_ok(w) && found < gaps && cell < model->cells;
         cell++)
        if (isnan(data->y[cell]))
            c.gap_cells[found++] = cell;
    for (size_t first = 0; gs_workspace_ok(w) && first < count; first += batch) {
        gs_workspace inner = gs_begin_inner(w);
        transform_columns(&inner, model, data, &c, first, gs_min(batch, count - first));
        gs_end_inner(w, &inner);
    }
    c.least = gs_measure_columns(w, c.residuals, GS_LENGTH);
    double *to_join = gs_new_doubles(w, count, 1);
    for (size_t j = 0; gs_workspace_ok(w) && j < count; j++) {
        if (!(c.least[j] < 1e150))
            GS_STOP(w, GS_ERROR_VALUE, "column %zu of X is too large; rescale it", j - c.first_x);
        /* y varies if it does so by more than its own rounding. */
        c.least[j] *= j == c.outcome ? 1e-4 * min_share(model) : min_share(model);
        bool may_join = j != c.outcome && (j != c.constant || model->is_leroux);
        to_join[j] = may_join ? c.least[j] : INFINITY;
    }
    c.span = gs_find_span(w, c.residuals, &mask, to_join);
    /* With orthonormal modes, Leroux's model keeps every gap and the constant. */
    if (gs_workspace_ok(w) && model->is_leroux &&
        (c.span.rank <= gaps || c.span.kept[gaps] != c.constant))
        GS_STOP(w, GS_ERROR_VALUE, "a structure's eigenvectors are not orthonormal");
    return c;
}
