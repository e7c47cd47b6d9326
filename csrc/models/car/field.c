/* Given a draw, the modes of the field are independent normals. So a cell's variance is the mean of
 * the draws' own variances, plus the variance between the draws' means. The mean and the first part
 * are averaged in the modes, and transformed once. Only the second part needs a transform for each
 * draw. */
#include "models/car/field.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "models/car/basis.h"
#include "models/car/passes/passes.h"

enum { MEAN, SQUARES, VARIANCE, MOMENT_COUNT };
enum { FEWEST_TRANSFORMS = 64, TASK_DRAWS = 32 };

typedef struct {
    const gs_car *model;
    const gs_car_draws *draws;
    gs_car_surface surface;
} field;

typedef struct {
    const field *f;
    size_t first, count;
    double *table, *coefficients;
} tabulation;

static void tabulate_draw(void *context, size_t row, size_t worker) {
    (void)worker;
    const tabulation *t = context;
    const gs_car *model = t->f->model;
    const gs_car_design *design = &model->design;
    size_t draw = t->first + row, rank = design->rank;
    gs_car_point point = {{0}};
    for (size_t i = 0; i <= model->ratios; i++)
        point.log_tau[i] =
            t->f->draws->log_tau[draw * (1 + model->ratios) + i] + model->log_unit[i];
    gs_car_tabulate(model, &point, false, t->table + row, t->count);
    t->table[GS_CAR_DEVIATION * t->count + row] = exp(-point.log_tau[0] / 2);
    t->table[GS_CAR_SHARE * t->count + row] = 1 / (double)(draw + 1);

    const double *kept = t->f->draws->kept + draw * rank;
    double *departure = t->coefficients + row * 2 * rank, *hidden = departure + rank;
    gs_car_to_departure(design, kept, departure);
    gs_car_add_fit(design, kept, 0, design->kept_gaps, hidden);
    if (t->f->surface == GS_CAR_PHI)
        gs_car_add_fit(design, kept, design->kept_gaps + model->is_leroux, rank, hidden);
    for (size_t i = 0; i < 2 * rank; i++)
        t->table[(GS_CAR_COEFFICIENTS + i) * t->count + row] = departure[i];
}

static gs_car_pass pass_over(gs_workspace *w, const field *f, gs_car_pass_kind kind, size_t first,
                             size_t count) {
    size_t coefficients = 2 * f->model->design.rank, width = GS_CAR_COEFFICIENTS + coefficients;
    tabulation t = {f, first, count, gs_new_doubles(w, count, width),
                    gs_new_doubles(w, count, coefficients)};
    GS_DO(w, gs_parallel_steps(count, TASK_DRAWS, tabulate_draw, &t, w->call));
    return (gs_car_pass){kind,
                         gs_send(w, t.table, GS_FLOAT64, 1, count, width),
                         f->model->spectrum,
                         f->model->design.columns,
                         .seed = f->draws->seed,
                         .first_draw = first};
}

/* A row for each draw, in the modes. */
static gs_matrix shifts_of(gs_workspace *w, const field *f, size_t first, size_t count,
                           gs_car_scatter_kind scatter) {
    gs_car_pass pass = pass_over(w, f, GS_CAR_SHIFTS, first, count);
    pass.target = gs_new(w, 1, count, f->model->cells);
    pass.scatter = scatter;
    gs_car_run_pass(w, &pass);
    return pass.target;
}

static size_t transform_batch(const gs_workspace *w, const gs_car *model) {
    return gs_clamp(2 * gs_car_scratch_size(w->device) / model->cells, 1, 1024);
}

static gs_matrix average_modes(gs_workspace *w, const field *f) {
    size_t cells = f->model->cells;
    size_t batch =
        gs_clamp(gs_car_pass_terms(w->device) / cells / (1 + f->model->design.rank), 1, 1024);
    gs_matrix moments = gs_zeros(w, 1, cells, MOMENT_COUNT);
    for (size_t first = 0; gs_workspace_ok(w) && first < f->draws->count; first += batch) {
        gs_workspace inner = gs_begin_inner(w);
        gs_car_pass pass =
            pass_over(&inner, f, GS_CAR_MOMENTS, first, gs_min(batch, f->draws->count - first));
        pass.target = moments;
        gs_car_run_pass(&inner, &pass);
        gs_end_inner(w, &inner);
    }
    return moments;
}

static double *cells_of(gs_workspace *w, const gs_car *model, gs_matrix column,
                        gs_car_direction direction) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix row = gs_part_of(w, gs_transposed(column), GS_WHOLE);
    double *cells = gs_fetch(w, gs_car_transform(w, model->axis, model->axes, row, direction));
    gs_rewind(w, mark);
    return cells;
}

/* Adds each cell's squared distances of the draws' means from their mean. */
static void add_squares(gs_workspace *w, const field *f, gs_matrix mean, size_t first, size_t end,
                        gs_matrix sums) {
    size_t batch = transform_batch(w, f->model);
    for (; gs_workspace_ok(w) && first < end; first += batch) {
        gs_workspace inner = gs_begin_inner(w);
        size_t count = gs_min(batch, end - first);
        gs_matrix shifts = shifts_of(&inner, f, first, count, GS_CAR_NO_SCATTER);
        gs_combine(&inner, shifts, shifts, GS_OP_subtract, gs_transposed(mean));
        gs_matrix cells =
            gs_car_transform(&inner, f->model->axis, f->model->axes, shifts, GS_CAR_TO_CELLS);
        gs_combine(&inner, cells, cells, GS_OP_multiply, cells);
        gs_matrix ones = gs_new(&inner, 1, count, 1);
        gs_copy(&inner, ones, gs_identity(&inner, 1, 1, 1));
        gs_run_product(&inner, &(gs_product){sums, cells, ones, 1, 1, GS_WHOLE});
        gs_end_inner(w, &inner);
    }
}

/* Scales the cells' sums to `total`, and adds `within`. Gives the largest share that they then have
 * of a cell's variance. */
static double join_variances(size_t cells, const double *sums, double total, const double *within,
                             double *variance) {
    double found = 0, largest = 0;
    for (size_t i = 0; i < cells; i++)
        found += sums[i];
    for (size_t i = 0; i < cells; i++) {
        double between = found > 0 ? sums[i] * (total / found) : 0;
        variance[i] = within[i] + between;
        largest = between > largest * variance[i] ? between / variance[i] : largest;
    }
    return largest;
}

/* The modes give the total of the variance between draws, over all of them. How it is spread over
 * the cells is learnt from more and more of the draws, until stopping adds at most a tenth of the
 * Monte Carlo error that the draws have anyway. On large data that part is slight, and few are
 * enough. */
static void find_variance(gs_workspace *w, const field *f, gs_matrix moments, double *variance) {
    size_t cells = f->model->cells, count = f->draws->count, done = 0;
    const double *within =
        cells_of(w, f->model, gs_columns(moments, VARIANCE, 1), GS_CAR_TO_VARIANCES);
    const double *squares = gs_measure(w, gs_columns(moments, SQUARES, 1), GS_SUM);
    gs_matrix sums = gs_zeros(w, 1, cells, 1);
    for (size_t needed = gs_min(FEWEST_TRANSFORMS, count); gs_workspace_ok(w) && done < needed;) {
        gs_workspace inner = gs_begin_inner(w);
        add_squares(&inner, f, gs_columns(moments, MEAN, 1), done, needed, sums);
        done = needed;
        const double *found = gs_fetch(&inner, sums);
        double share =
            gs_workspace_ok(&inner)
                ? join_variances(cells, found, *squares / (double)count, within, variance)
                : 0;
        if (100 * share * share * (double)count > (double)done)
            needed = gs_min(4 * done, count);
        gs_end_inner(w, &inner);
    }
}

/* Given the precisions, an absorbed mode's coefficient departs from the start by a normal of mean
 * 0, whose spread may be so long-tailed that no average of draws settles. This gives the mean with
 * that departure left out. Leroux's intercept needs no such care, since it is part of every
 * surface. */
static gs_matrix steady_mean(gs_workspace *w, const field *f) {
    const gs_car_design *design = &f->model->design;
    gs_car_draws steady = *f->draws;
    steady.kept = gs_new_doubles(w, steady.count, design->rank);
    double *departure = gs_new_doubles(w, design->rank, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < steady.count; i++) {
        gs_car_to_departure(design, f->draws->kept + i * design->rank, departure);
        memset(departure, 0, design->absorbed * sizeof *departure);
        gs_car_to_kept(design, departure, steady.kept + i * design->rank);
        GS_DO(w, gs_poll(w->call));
    }
    return gs_columns(average_modes(w, &(field){f->model, &steady, f->surface}), MEAN, 1);
}

static void add_data(const gs_car *model, const double *shift, double *surface) {
    for (size_t i = 0; i < model->cells; i++)
        surface[i] = model->is_unknown[i] ? NAN : model->y[i] + model->y_unit * shift[i];
}

void gs_car_summarise(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                      gs_car_surface surface, double *mean, double *deviation) {
    const field f = {model, draws, surface};
    gs_matrix moments = average_modes(w, &f);
    gs_matrix modes = model->design.absorbed > model->is_leroux ? steady_mean(w, &f)
                                                                : gs_columns(moments, MEAN, 1);
    const double *shift = cells_of(w, model, modes, GS_CAR_TO_CELLS);
    find_variance(w, &f, moments, deviation);
    if (!gs_workspace_ok(w))
        return;
    add_data(model, shift, mean);
    for (size_t i = 0; i < model->cells; i++)
        deviation[i] = model->is_unknown[i] ? NAN : model->y_unit * sqrt(deviation[i]);
}

void gs_car_draw_surfaces(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                          gs_car_surface surface, gs_car_scatter_kind scatter, double *surfaces) {
    const field f = {model, draws, surface};
    size_t batch = transform_batch(w, model);
    for (size_t first = 0; gs_workspace_ok(w) && first < draws->count; first += batch) {
        gs_workspace inner = gs_begin_inner(w);
        size_t count = gs_min(batch, draws->count - first);
        gs_matrix shifts = shifts_of(&inner, &f, first, count, scatter);
        const double *cells = gs_fetch(
            &inner, gs_car_transform(&inner, model->axis, model->axes, shifts, GS_CAR_TO_CELLS));
        for (size_t i = 0; gs_workspace_ok(&inner) && i < count; i++)
            add_data(model, cells + i * model->cells, surfaces + (first + i) * model->cells);
        gs_end_inner(w, &inner);
    }
}
