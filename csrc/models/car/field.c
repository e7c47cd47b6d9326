/* Posterior moments and draws of the field.
 *
 * Given a draw of the precisions and coefficients, the modes of the field are independent normals.
 * By the law of total variance, a cell's variance is the mean of the conditional variances
 * ("within") plus the variance of the conditional means ("between"). The mean and the within part
 * are averaged in the modes, and transformed to the cells once. Only the between part needs a
 * transform for each draw.
 *
 * A surface is phi or phi + X beta (see point.h), and its shift is the surface minus y. The loops
 * over the modes, which passes/passes.h calls passes, compute shifts. */
#include "models/car/field.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "models/car/basis.h"
#include "models/car/passes/passes.h"
#include "models/car/sparse/moments.h"

enum { MEAN, SQUARES, VARIANCE, MOMENT_COUNT };
enum { MIN_TRANSFORMS = 64, TASK_DRAWS = 32 };
/* On the CPU, a small model's batch stays in the cache through the steps of add_squares. */
enum { CACHED_VALUES = 60000, CACHED_STEP = 32 };

typedef struct {
    const gs_car *model;
    const gs_car_draws *draws;
    gs_car_surface surface;
} field_job;

typedef struct {
    const field_job *job;
    size_t first, count;
    double *table, *coefficients;
} tabulation;

/* Writes one draw's row of the table that a pass reads; see kernels/car/job.h. Each gap is fitted
 * by an indicator column. No surface includes those columns' terms, and phi also excludes X
 * beta. */
static void tabulate_draw(void *context, size_t row, size_t worker) {
    (void)worker;
    const tabulation *t = context;
    const gs_car *model = t->job->model;
    const gs_car_design *design = &model->design;
    size_t draw = t->first + row, rank = design->rank;
    const gs_car_point point = gs_car_point_of_draw(model, t->job->draws->log_tau, draw);
    gs_car_tabulate(model, &point, false, t->table + row, t->count);
    t->table[GS_CAR_NOISE_SD * t->count + row] = exp(-point.log_tau[0] / 2);
    t->table[GS_CAR_DRAW_WEIGHT * t->count + row] = 1 / (double)(draw + 1);

    const double *kept = t->job->draws->kept + draw * rank;
    double *delta = t->coefficients + row * 2 * rank, *excluded = delta + rank;
    gs_car_kept_to_delta(design, kept, delta);
    gs_car_add_fit(design, kept, 0, design->kept_gaps, excluded);
    if (t->job->surface == GS_CAR_PHI)
        gs_car_add_fit(design, kept, design->kept_gaps + model->is_leroux, rank, excluded);
    for (size_t i = 0; i < 2 * rank; i++)
        t->table[(GS_CAR_COEFFICIENTS + i) * t->count + row] = delta[i];
}

static gs_car_pass prepare_pass(gs_workspace *w, const field_job *job, gs_car_pass_kind kind,
                                size_t first, size_t count) {
    size_t coefficients = 2 * job->model->design.rank, width = GS_CAR_COEFFICIENTS + coefficients;
    tabulation t = {job, first, count, gs_new_doubles(w, count, width),
                    gs_new_doubles(w, count, coefficients)};
    GS_DO(w, gs_parallel_steps(count, TASK_DRAWS, tabulate_draw, &t, w->call));
    return (gs_car_pass){kind,
                         gs_new_from_host(w, t.table, GS_FLOAT64, 1, count, width),
                         job->model->spectrum,
                         job->model->design.columns,
                         .seed = job->draws->seed,
                         .first_draw = first};
}

/* Returns a row for each draw, with its shift in each mode. */
static gs_matrix shifts_of(gs_workspace *w, const field_job *job, size_t first, size_t count,
                           gs_car_draw_kind draw_kind) {
    gs_car_pass pass = prepare_pass(w, job, GS_CAR_SHIFTS, first, count);
    pass.target = gs_new(w, 1, count, job->model->cells);
    pass.draw_kind = draw_kind;
    gs_car_run_pass(w, &pass);
    return pass.target;
}

static size_t transform_batch(const gs_workspace *w, const gs_car *model) {
    return gs_clamp(2 * gs_car_scratch_size(w->device) / model->cells, 1, 1024);
}

/* Returns a row for each mode, with the columns MEAN, SQUARES and VARIANCE over all the draws. */
static gs_matrix average_modes(gs_workspace *w, const field_job *job) {
    size_t cells = job->model->cells;
    size_t batch =
        gs_clamp(gs_car_pass_terms(w->device) / cells / (1 + job->model->design.rank), 1, 1024);
    gs_matrix moments = gs_zeros(w, 1, cells, MOMENT_COUNT);
    for (size_t first = 0; gs_workspace_ok(w) && first < job->draws->count; first += batch) {
        gs_workspace inner = gs_begin_inner(w);
        gs_car_pass pass = prepare_pass(&inner, job, GS_CAR_MOMENTS, first,
                                        gs_min(batch, job->draws->count - first));
        pass.target = moments;
        gs_car_run_pass(&inner, &pass);
        gs_end_inner(w, &inner);
    }
    return moments;
}

static double *to_cells(gs_workspace *w, const gs_car *model, gs_matrix column,
                        gs_car_direction direction) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix row = gs_new_copy(w, gs_transposed(column), GS_FULL);
    double *cells = gs_download(w, gs_car_transform(w, model->axis, model->axes, row, direction));
    gs_rewind(w, mark);
    return cells;
}

/* Adds each row's sum of squares to `sums`, and may overwrite `a`, which is column-major. A few
 * rows on the CPU take less time in one loop than on threads. */
static void add_row_squares(gs_workspace *w, gs_matrix a, gs_matrix sums) {
    if (!w->device->opencl && a.rows <= CACHED_VALUES) {
        for (size_t j = 0; gs_workspace_ok(w) && j < a.columns; j++) {
            const double *column = gs_address(gs_columns(a, j, 1), 0);
            double *restrict totals = gs_address(sums, 0);
            for (size_t i = 0; i < a.rows; i++)
                totals[i] += column[i] * column[i];
        }
        return;
    }
    gs_elementwise(w, a, a, GS_OP_multiply, a);
    gs_matrix ones = gs_new(w, 1, a.columns, 1);
    gs_copy(w, ones, gs_identity(w, 1, 1, 1));
    gs_run_product(w, &(gs_product){sums, a, ones, 1, 1, GS_FULL});
}

/* For the draws from `first` to `end`, adds to `sums` each cell's squared difference between the
 * conditional mean and the overall mean. */
static void add_squares(gs_workspace *w, const field_job *job, gs_matrix mean, size_t first,
                        size_t end, gs_matrix sums) {
    size_t batch = transform_batch(w, job->model);
    if (!w->device->opencl)
        batch = gs_min(batch, gs_round_up(CACHED_VALUES / job->model->cells + 1, CACHED_STEP));
    for (; gs_workspace_ok(w) && first < end; first += batch) {
        gs_workspace inner = gs_begin_inner(w);
        size_t count = gs_min(batch, end - first);
        gs_matrix shifts = shifts_of(&inner, job, first, count, GS_CAR_CONDITIONAL_MEAN);
        gs_elementwise(&inner, shifts, shifts, GS_OP_subtract, gs_transposed(mean));
        gs_matrix cells =
            gs_car_transform(&inner, job->model->axis, job->model->axes, shifts, GS_CAR_TO_CELLS);
        add_row_squares(&inner, cells, sums);
        gs_end_inner(w, &inner);
    }
}

/* Scales `sums` to add up to `total`, which gives the between part, and adds `within`. Returns the
 * largest fraction of any cell's variance that is in the between part. */
static double combine_variances(size_t cells, const double *sums, double total,
                                const double *within, double *variance) {
    double sum = 0, largest = 0;
    for (size_t i = 0; i < cells; i++)
        sum += sums[i];
    for (size_t i = 0; i < cells; i++) {
        double between = sum > 0 ? sums[i] * (total / sum) : 0;
        variance[i] = within[i] + between;
        largest = between > largest * variance[i] ? between / variance[i] : largest;
    }
    return largest;
}

/* The total of the between part over the cells is known from the modes, for all the draws. Its
 * distribution over the cells is estimated from a growing number of draws, until the error from
 * using only those draws is at most a tenth of the variance's Monte Carlo error. On large data the
 * between part is small, so few draws are needed. */
static void find_variance(gs_workspace *w, const field_job *job, gs_matrix moments,
                          double *variance) {
    size_t cells = job->model->cells, count = job->draws->count, done = 0;
    const double *within =
        to_cells(w, job->model, gs_columns(moments, VARIANCE, 1), GS_CAR_TO_VARIANCES);
    const double *squares = gs_reduce_matrices(w, gs_columns(moments, SQUARES, 1), GS_SUM);
    gs_matrix sums = gs_zeros(w, 1, cells, 1);
    for (size_t needed = gs_min(MIN_TRANSFORMS, count); gs_workspace_ok(w) && done < needed;) {
        gs_workspace inner = gs_begin_inner(w);
        add_squares(&inner, job, gs_columns(moments, MEAN, 1), done, needed, sums);
        done = needed;
        const double *host_sums = gs_download(&inner, sums);
        double between_fraction =
            gs_workspace_ok(&inner)
                ? combine_variances(cells, host_sums, *squares / (double)count, within, variance)
                : 0;
        if (100 * between_fraction * between_fraction * (double)count > (double)done)
            needed = gs_min(4 * done, count);
        gs_end_inner(w, &inner);
    }
}

/* A mode that the design's columns span is absorbed, and has a coefficient of its own, an entry of
 * `delta` (see basis.h). Given the precisions, that entry is normal with mean 0. Its marginal tails
 * may be so heavy that an average of draws never converges, so this returns the mean shift with
 * those entries set to 0. Leroux's intercept does not need this: every surface includes it, and the
 * field's constant mode cancels its large draws. */
static gs_matrix stabilised_mean(gs_workspace *w, const field_job *job) {
    const gs_car_design *design = &job->model->design;
    gs_car_draws stabilised = *job->draws;
    stabilised.kept = gs_new_doubles(w, stabilised.count, design->rank);
    double *delta = gs_new_doubles(w, design->rank, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < stabilised.count; i++) {
        gs_car_kept_to_delta(design, job->draws->kept + i * design->rank, delta);
        memset(delta, 0, design->absorbed * sizeof *delta);
        gs_car_delta_to_kept(design, delta, stabilised.kept + i * design->rank);
        GS_DO(w, gs_poll(w->call));
    }
    return gs_columns(average_modes(w, &(field_job){job->model, &stabilised, job->surface}), MEAN,
                      1);
}

static void add_y(const gs_car *model, const double *shift, double *surface) {
    for (size_t i = 0; i < model->cells; i++)
        surface[i] = model->is_unidentified[i] ? NAN : model->y[i] + model->y_unit * shift[i];
}

void gs_car_summarise(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                      gs_car_surface surface, double *mean, double *sd) {
    if (model->sparse) {
        gs_car_summarise_sparse(w, model, draws, surface, mean, sd);
        return;
    }
    const field_job job = {model, draws, surface};
    gs_matrix moments = average_modes(w, &job);
    gs_matrix modes = model->design.absorbed > model->is_leroux ? stabilised_mean(w, &job)
                                                                : gs_columns(moments, MEAN, 1);
    const double *shift = to_cells(w, model, modes, GS_CAR_TO_CELLS);
    find_variance(w, &job, moments, sd);
    if (!gs_workspace_ok(w))
        return;
    add_y(model, shift, mean);
    for (size_t i = 0; i < model->cells; i++)
        sd[i] = model->is_unidentified[i] ? NAN : model->y_unit * sqrt(sd[i]);
}

void gs_car_draw_surfaces(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                          gs_car_surface surface, gs_car_draw_kind draw_kind, double *surfaces) {
    if (model->sparse) {
        gs_car_draw_sparse(w, model, draws, surface, draw_kind, surfaces);
        return;
    }
    const field_job job = {model, draws, surface};
    size_t batch = transform_batch(w, model);
    for (size_t first = 0; gs_workspace_ok(w) && first < draws->count; first += batch) {
        gs_workspace inner = gs_begin_inner(w);
        size_t count = gs_min(batch, draws->count - first);
        gs_matrix shifts = shifts_of(&inner, &job, first, count, draw_kind);
        const double *cells = gs_download(
            &inner, gs_car_transform(&inner, model->axis, model->axes, shifts, GS_CAR_TO_CELLS));
        for (size_t i = 0; gs_workspace_ok(&inner) && i < count; i++)
            add_y(model, cells + i * model->cells, surfaces + (first + i) * model->cells);
        gs_end_inner(w, &inner);
    }
}
