/* A surface is linear in delta: it is offsets (-delta, 1), minus the noise that smoothing leaves
 * in z - basis delta. The *offsets* are the design's columns with their null coordinates restored,
 * and with the effect of the kept columns that the surface includes. */
#include "models/car/sparse/moments.h"

#include <math.h>

#include "backend/cpu/ranges.h"
#include "kernels/math/car.h"
#include "linalg/host/dense.h"
#include "models/car/basis.h"
#include "models/car/sparse/quadrature.h"

static const double *offsets_of(gs_workspace *w, gs_car_solver *s, gs_car_surface surface) {
    const gs_car *model = s->model;
    const gs_car_design *design = &model->design;
    size_t rank = design->rank, included = surface == GS_CAR_FITTED ? rank : model->is_leroux;
    double *offsets = s->offsets[surface];
    double *kept = s->has_offsets[surface] ? NULL : gs_new_doubles(w, rank, 1);
    for (size_t j = 0; gs_workspace_ok(w) && kept && j <= rank; j++) {
        for (size_t i = 0; i < rank; i++) {
            const double *row = design->to_kept + i * rank;
            kept[i] = (j < rank ? -row[j] : gs_dot(row, design->baseline, rank)) / model->y_unit;
        }
        const double *column = gs_address(gs_columns(design->columns, j, 1), 0);
        for (size_t cell = 0; cell < model->cells; cell++)
            offsets[cell * s->width + j] =
                column[cell] + gs_dot(model->sparse->x + cell * rank, kept, included);
        gs_car_add_null(&model->sparse->null_space, column + model->cells, offsets + j, s->width);
        GS_DO(w, gs_poll(w->call));
    }
    s->has_offsets[surface] = true;
    return offsets;
}

/* --- Moments --- */

typedef struct {
    const gs_car_solver *s;
    const double *offsets;
    double *mean, *variance;
} conditional;

static void moments_of_range(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const conditional *c = context;
    const gs_car_solver *s = c->s;
    size_t p = s->width - 1;
    double unit = s->model->y_unit, scale = unit * unit * exp(-s->at.log_factor);
    for (size_t cell = first; cell < end; cell++) {
        const double *offsets = c->offsets + cell * s->width;
        double variance = s->factor.inverse[cell], *effects = s->scratch[0] + cell * s->width;
        for (size_t j = 0; j < p; j++)
            effects[j] = 0;
        for (size_t i = 0; i < p; i++)
            gs_add_multiple(effects + i, offsets[i] - s->residuals[cell * s->width + i],
                            s->root + i * p + i, p - i);
        c->mean[cell] = unit * (offsets[p] - gs_dot(offsets, s->delta, p) - s->noise[cell]);
        c->variance[cell] = scale * (variance + gs_dot(effects, effects, p));
    }
}

void gs_car_conditional_moments(gs_workspace *w, gs_car_solver *s, gs_car_surface surface,
                                double *mean, double *variance) {
    const conditional c = {s, offsets_of(w, s, surface), mean, variance};
    GS_DO(w, gs_for_ranges(s->model->cells, GS_CAR_CELL_COST, moments_of_range, &c, w->call));
}

/* Weighted sums over the nodes. The means are measured from the first node's. */
typedef struct {
    double *mean, *variance; /* at the current node */
    double *origin, *shift, *squares, *within, *unsigned_within;
    double weight, rate;
    bool is_first;
} accumulator;

static void accumulate_range(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const accumulator *a = context;
    for (size_t cell = first; cell < end; cell++) {
        if (a->is_first)
            a->origin[cell] = a->mean[cell];
        double shift = a->mean[cell] - a->origin[cell], within = a->rate * a->variance[cell];
        a->shift[cell] += a->weight * shift;
        a->squares[cell] += a->weight * shift * shift;
        a->within[cell] += a->weight * within;
        a->unsigned_within[cell] += fabs(a->weight) * within;
    }
}

/* The precisions' common factor is gamma, so the mean of its inverse is rate / (alpha - 1). If a
 * variance has no finite mean, negative weights could cancel its sum, so that has a floor. */
void gs_car_summarise_sparse(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                             gs_car_surface surface, double *mean, double *sd) {
    size_t n = model->cells;
    const gs_car_quadrature rule = gs_car_compress(w, model, draws);
    gs_car_solver s = gs_car_new_solver(w, model);
    accumulator a = {mean,
                     sd,
                     .origin = gs_new_doubles(w, n, 1),
                     .shift = gs_new_doubles(w, n, 1),
                     .squares = gs_new_doubles(w, n, 1),
                     .within = gs_new_doubles(w, n, 1),
                     .unsigned_within = gs_new_doubles(w, n, 1)};
    double total = 0;
    for (size_t k = 0; gs_workspace_ok(w) && k < rule.count; k++) {
        gs_car_solve(w, &s, &rule.nodes[k], true);
        gs_car_conditional_moments(w, &s, surface, a.mean, a.variance);
        a.rate = exp(gs_car_log_rate(model, &s.at.point, 0, s.likelihood.squares));
        a.weight = rule.weights[k], a.is_first = k == 0, total += fabs(a.weight);
        GS_DO(w, gs_for_ranges(n, GS_CAR_CELL_COST, accumulate_range, &a, w->call));
    }
    gs_car_release_solver(&s);
    for (size_t i = 0; gs_workspace_ok(w) && i < n; i++) {
        double within = fmax(a.within[i], 0.1 * a.unsigned_within[i] / total);
        double between = fmax(a.squares[i] - a.shift[i] * a.shift[i], 0);
        mean[i] = model->is_unidentified[i] ? NAN : a.origin[i] + a.shift[i];
        sd[i] =
            model->is_unidentified[i] ? NAN : sqrt(within / fmax(model->alpha - 1, 0) + between);
    }
}

/* --- Draws --- */

typedef struct {
    gs_car_solver *s;
    const gs_car_draws *draws;
    gs_car_draw_kind draw_kind;
    const double *offsets;
    size_t draw;
    double *delta, *data, *random, *new_noise, *mismatch;
    double *surface;
} drawing;

static void start_range(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const drawing *d = context;
    const gs_car_solver *s = d->s;
    double sd = d->draw_kind == GS_CAR_CONDITIONAL_MEAN ? 0 : exp(-s->at.log_factor / 2);
    for (size_t cell = first, p = s->width - 1; cell < end; cell++) {
        const double *row = s->columns + cell * s->width;
        const gs_pair normal = gs_car_field_normals(d->draws->seed, d->draw, cell);
        d->data[cell] = row[p] - gs_dot(row, d->delta, p);
        d->random[cell] = sd * normal.first, d->new_noise[cell] = normal.second;
    }
}

/* Finds how far the draw must move along `spread` to have the readings that the sampler drew. */
static void match_readings(gs_workspace *w, const drawing *d) {
    gs_car_solver *s = d->s;
    const gs_car *model = s->model;
    size_t q = model->sparse->readings;
    for (size_t cell = 0; gs_workspace_ok(w) && cell < model->cells; cell++)
        s->psi[cell] = d->data[cell] - s->noise[cell] + d->random[cell];
    gs_car_cross_product(w, model->cells, model->sparse->readers, q, s->psi, 1, d->mismatch);
    gs_car_solve_readers(w, s);
    const double *readings = d->draws->kept + d->draw * model->kept_width + model->design.rank;
    for (size_t i = 0; gs_workspace_ok(w) && i < q; i++)
        d->mismatch[i] = readings[i] / model->y_unit - d->mismatch[i];
    if (gs_workspace_ok(w))
        gs_cholesky_solve(s->reading_factor, q, d->mismatch);
}

static void finish_range(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const drawing *d = context;
    const gs_car_solver *s = d->s;
    const gs_car *model = s->model;
    const double *scales = model->sparse->noise_scales;
    size_t p = s->width - 1, q = model->sparse->readings;
    double noise_sd = exp(-gs_car_point_of_draw(model, d->draws->log_tau, d->draw).log_tau[0] / 2);
    for (size_t cell = first; cell < end; cell++) {
        const double *offsets = d->offsets + cell * s->width;
        double value = offsets[p] - gs_dot(offsets, d->delta, p) - s->noise[cell] +
                       d->random[cell] + gs_dot(s->spread + cell * q, d->mismatch, q);
        if (d->draw_kind == GS_CAR_PREDICTIVE_DRAW)
            value += noise_sd * (scales ? scales[cell] : 1) * d->new_noise[cell];
        d->surface[cell] = model->is_unidentified[cell] ? NAN : model->y_unit * value;
    }
}

void gs_car_draw_sparse(gs_workspace *w, const gs_car *model, const gs_car_draws *draws,
                        gs_car_surface surface, gs_car_draw_kind draw_kind, double *surfaces) {
    size_t n = model->cells;
    gs_car_solver s = gs_car_new_solver(w, model);
    drawing d = {&s,
                 draws,
                 draw_kind,
                 offsets_of(w, &s, surface),
                 .delta = gs_new_doubles(w, model->design.rank, 1),
                 .data = gs_new_doubles(w, n, 1),
                 .random = gs_new_doubles(w, n, 1),
                 .new_noise = gs_new_doubles(w, n, 1),
                 .mismatch = gs_new_doubles(w, model->sparse->readings, 1)};
    for (; gs_workspace_ok(w) && d.draw < draws->count; d.draw++) {
        const gs_car_point point = gs_car_point_of_draw(model, draws->log_tau, d.draw);
        d.surface = surfaces + d.draw * n;
        gs_car_kept_to_delta(&model->design, draws->kept + d.draw * model->kept_width, d.delta);
        gs_car_factor_at(w, &s, &point);
        GS_DO(w, gs_for_ranges(n, GS_CAR_CELL_COST, start_range, &d, w->call));
        gs_car_smooth(w, &s, 1, d.data, s.noise);
        GS_DO(w, gs_apply_root(s.factor.numeric, 1, d.random, w->call));
        if (model->sparse->readings > 0 && draw_kind != GS_CAR_CONDITIONAL_MEAN)
            match_readings(w, &d);
        GS_DO(w, gs_for_ranges(n, GS_CAR_CELL_COST, finish_range, &d, w->call));
    }
    gs_car_release_solver(&s);
}
