/* Factors H, and regresses z on the design's basis with the field integrated out.
 *
 * The regression's Gram matrix is X'(tau_0 W - tau_0^2 W H^-1 W) X, whose terms would cancel. With
 * E = H^-1 K X and U = X - E, it equals tau_0 E'WE + sum tau_j U'Q_j U. Those parts are positive,
 * and their sum is a minimum over E, so an error in E enters only squared. */
#include "models/car/sparse/solver.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/cpu/ranges.h"
#include "linalg/host/dense.h"
#include "linalg/host/tall.h"

/* A solve is refined once if the precisions' ratios exceed this. */
#define REFINED_RATIO 1e5
#define MIN_PIVOT 1e-14

gs_car_solver gs_car_new_solver(gs_workspace *w, const gs_car *model) {
    const gs_car_sparse *sparse = model->sparse;
    size_t n = model->cells, rank = model->design.rank, width = rank + 1;
    gs_car_solver s = {model,
                       gs_car_new_factor(w, &sparse->precision),
                       gs_car_determinant_factor(w, &sparse->determinant),
                       width,
                       gs_new_doubles(w, n, width),
                       gs_new_doubles(w, n, 1),
                       {gs_new_doubles(w, n, width), gs_new_doubles(w, n, width)},
                       .weights = sparse->weights,
                       .residuals = gs_new_doubles(w, n, width),
                       .delta = gs_new_doubles(w, rank, 1),
                       .root = gs_new_doubles(w, rank, rank),
                       .psi = gs_new_doubles(w, n, 1),
                       .noise = gs_new_doubles(w, n, 1),
                       .spread = gs_new_doubles(w, n, sparse->readings),
                       .reading_factor = gs_new_doubles(w, sparse->readings, sparse->readings),
                       .offsets = {gs_new_doubles(w, n, width), gs_new_doubles(w, n, width)}};
    gs_car_load_columns(w, &s);
    return s;
}

void gs_car_release_solver(gs_car_solver *s) {
    gs_car_release_factor(&s->factor);
    gs_car_release_factor(&s->determinant_factor);
}

void gs_car_load_columns(gs_workspace *w, gs_car_solver *s) {
    for (size_t j = 0; gs_workspace_ok(w) && j < s->width; j++) {
        const double *column = gs_address(gs_columns(s->model->design.columns, j, 1), 0);
        for (size_t cell = 0; cell < s->model->cells; cell++)
            s->columns[cell * s->width + j] = column[cell];
        GS_DO(w, gs_poll(w->call));
    }
}

static double ratio_of(size_t field_taus, const gs_car_point *point) {
    double largest = -INFINITY, smallest = point->log_tau[0];
    for (size_t j = 1; j <= field_taus; j++)
        largest = fmax(largest, point->log_tau[j]), smallest = fmin(smallest, point->log_tau[j]);
    return exp(largest - smallest);
}

void gs_car_refuse_ratios(gs_workspace *w, const gs_car *model, const gs_car_point *point) {
    GS_STOP(w, GS_ERROR_LINALG,
            "rounding spoils the sparse factorisation where the posterior is needed. There the "
            "precisions differ by a factor of %.2g; it resolves 1e12, or less if an rw2 spans a "
            "wide gap. Crop such a gap, use a prior that keeps the precisions closer, or use "
            "method='eigenbasis' if the model allows it",
            ratio_of(model->field_taus, point));
}

/* --- Loops over the cells --- */

/* result = scale diag(diagonal) a + b, where `diagonal` or `b` may be NULL. */
typedef struct {
    size_t width;
    double scale;
    const double *diagonal, *a, *b;
    double *result;
} combination;

static void combine_range(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const combination *c = context;
    for (size_t cell = first; cell < end; cell++) {
        double scale = c->diagonal ? c->scale * c->diagonal[cell] : c->scale;
        for (size_t at = cell * c->width; at < (cell + 1) * c->width; at++)
            c->result[at] = scale * c->a[at] + (c->b ? c->b[at] : 0);
    }
}

static void combine(gs_workspace *w, const gs_car_solver *s, combination c) {
    GS_DO(w, gs_for_ranges(s->model->cells, GS_CAR_CELL_COST, combine_range, &c, w->call));
}

void gs_car_cross_product(gs_workspace *w, size_t cells, const double *a, size_t a_width,
                          const double *b, size_t b_width, double *product) {
    if (a_width == 1 && b_width == 1) {
        GS_DO(w, gs_long_dot(a, b, cells, product, w->call));
        return;
    }
    gs_workspace inner = gs_begin_inner(w);
    const double *result = gs_download(
        &inner,
        gs_product_of(&inner, gs_new_from_host(&inner, b, GS_FLOAT64, 1, b_width, cells),
                      gs_transposed(gs_new_from_host(&inner, a, GS_FLOAT64, 1, a_width, cells))));
    if (gs_workspace_ok(&inner))
        memcpy(product, result, a_width * b_width * sizeof *product);
    gs_end_inner(w, &inner);
}

void gs_car_apply_part(gs_workspace *w, const gs_car_solver *s, size_t i, size_t width,
                       const double *x, double *product) {
    double tau[GS_CAR_MAX_PRECISIONS] = {0};
    tau[i] = s->at.tau[i];
    if (i == 0)
        combine(w, s, (combination){width, tau[0], s->weights, x, NULL, product});
    else
        gs_car_multiply(w, &s->model->sparse->precision, tau + 1, width, x, product);
}

/* --- The factor, and solves --- */

void gs_car_factor_at(gs_workspace *w, gs_car_solver *s, const gs_car_point *point) {
    const gs_car_sparse *sparse = s->model->sparse;
    s->at = gs_car_clamp(s->model, point);
    double pin = 0;
    for (size_t j = 1; j <= s->model->field_taus; j++)
        pin += s->at.tau[j];
    combine(w, s, (combination){1, s->at.tau[0], NULL, s->weights, NULL, s->added});
    for (size_t k = 0; gs_workspace_ok(w) && k < sparse->null_space.pin_count; k++)
        s->added[sparse->null_space.pins[k]] = pin;
    s->log_determinant = gs_car_refactor(w, &s->factor, s->at.tau + 1, s->added) -
                         (double)sparse->null_space.pin_count * log(pin);
    if (isnan(s->log_determinant))
        gs_car_refuse_ratios(w, s->model, &s->at.point);
}

void gs_car_smooth(gs_workspace *w, gs_car_solver *s, size_t width, const double *x,
                   double *residuals) {
    const gs_car_precision *k = &s->model->sparse->precision;
    gs_car_multiply(w, k, s->at.tau + 1, width, x, residuals);
    GS_DO(w, gs_numeric_solve(s->factor.numeric, width, residuals, w->call));
    if (ratio_of(s->model->field_taus, &s->at.point) <= REFINED_RATIO)
        return;
    double *smoothed = s->scratch[0], *step = s->scratch[1];
    combine(w, s, (combination){width, -1, NULL, residuals, x, smoothed});
    gs_car_multiply(w, k, s->at.tau + 1, width, smoothed, step);
    combine(w, s, (combination){width, -1, s->added, residuals, step, step});
    GS_DO(w, gs_numeric_solve(s->factor.numeric, width, step, w->call));
    combine(w, s, (combination){width, 1, NULL, step, residuals, residuals});
}

void gs_car_solve_readers(gs_workspace *w, gs_car_solver *s) {
    const gs_car_sparse *sparse = s->model->sparse;
    size_t q = sparse->readings, n = s->model->cells;
    if (q == 0 || !gs_workspace_ok(w))
        return;
    memcpy(s->spread, sparse->readers, n * q * sizeof *s->spread);
    GS_DO(w, gs_numeric_solve(s->factor.numeric, q, s->spread, w->call));
    gs_car_cross_product(w, n, sparse->readers, q, s->spread, q, s->reading_factor);
    GS_DO(w, gs_cholesky(s->reading_factor, q, MIN_PIVOT, w->call));
}

/* --- The regression --- */

/* Returns the Gram matrix's part for each precision, and then their sum. */
static double *find_grams(gs_workspace *w, gs_car_solver *s) {
    size_t size = s->width * s->width, count = 1 + s->model->field_taus;
    double *grams = gs_new_doubles(w, count + 1, size), *smoothed = s->scratch[0];
    combine(w, s, (combination){s->width, -1, NULL, s->residuals, s->columns, smoothed});
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++) {
        const double *x = i ? smoothed : s->residuals;
        gs_car_apply_part(w, s, i, s->width, x, s->scratch[1]);
        gs_car_cross_product(w, s->model->cells, x, s->width, s->scratch[1], s->width,
                             grams + i * size);
        gs_add_multiple(grams + count * size, 1, grams + i * size, size);
    }
    return grams;
}

/* Sets `delta` and `root`, and subtracts the coefficients' terms from the likelihood's. */
static void regress(gs_workspace *w, gs_car_solver *s) {
    size_t width = s->width, p = width - 1, count = 1 + s->model->field_taus;
    const double *grams = find_grams(w, s);
    double *factor = gs_new_doubles(w, p, p), *covariance = gs_new_doubles(w, p, p);
    for (size_t i = 0; gs_workspace_ok(w) && i < p; i++) {
        const double *row = grams + (count * width + i) * width;
        memcpy(factor + i * p, row, p * sizeof *row);
        s->delta[i] = row[p];
    }
    GS_DO(w, gs_cholesky(factor, p, MIN_PIVOT, w->call));
    for (size_t i = 0; gs_workspace_ok(w) && i < p; i++)
        if (gs_is_dropped(factor, p, i))
            GS_STOP(w, GS_ERROR_LINALG,
                    "the weighted columns of X are singular to working precision; drop a column "
                    "that is nearly a combination of the others");
    GS_DO(w, gs_inverse_root(s->root, factor, p, w->call));
    GS_DO(w, gs_multiply_transposed(covariance, s->root, p, s->root, p, w->call));
    if (!gs_workspace_ok(w))
        return;
    gs_cholesky_solve(factor, p, s->delta);
    for (size_t i = 0; i < p; i++) {
        s->likelihood.half_log_det -= log(factor[i * p + i]);
        s->rounding += DBL_EPSILON * covariance[i * p + i] * grams[(count * width + i) * width + i];
        for (size_t j = 1; j < count; j++)
            s->likelihood.gradient[j] -=
                gs_dot(covariance + i * p, grams + (j * width + i) * width, p) / 2;
    }
}

static void fit_range(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const gs_car_solver *s = context;
    for (size_t cell = first, p = s->width - 1; cell < end; cell++) {
        const double *column = s->columns + cell * s->width;
        const double *residual = s->residuals + cell * s->width;
        s->noise[cell] = residual[p], s->psi[cell] = column[p] - residual[p];
        for (size_t j = 0; j < p; j++) {
            s->noise[cell] -= residual[j] * s->delta[j];
            s->psi[cell] -= (column[j] - residual[j]) * s->delta[j];
        }
    }
}

static void add_traces(gs_workspace *w, gs_car_solver *s) {
    const gs_car_traces traces = gs_car_invert(w, &s->factor);
    double *gradient = s->likelihood.gradient;
    gradient[0] = (double)s->model->residual_df / 2; /* the derivatives add up to this */
    for (size_t j = 1; j <= s->model->field_taus; j++)
        gradient[0] -= gradient[j] -= s->at.tau[j] * traces.of_structure[j - 1] / 2;
    s->rounding += DBL_EPSILON * traces.sensitivity;
}

void gs_car_solve(gs_workspace *outer, gs_car_solver *s, const gs_car_point *point,
                  bool with_inverse) {
    gs_workspace inner = gs_begin_inner(outer), *w = &inner;
    const gs_car *model = s->model;
    const gs_car_sparse *sparse = model->sparse;
    gs_car_factor_at(w, s, point);
    gs_car_smooth(w, s, s->width, s->columns, s->residuals);
    gs_car_likelihood *l = &s->likelihood;
    *l = (gs_car_likelihood){0};
    double prior = gs_car_log_determinant(w, &sparse->determinant, &s->determinant_factor,
                                          s->at.tau + 1, l->gradient + 1);
    l->half_log_det = (prior - s->log_determinant + sparse->log_weights +
                       (double)sparse->observed * s->at.point.log_tau[0]) /
                      2;
    for (size_t j = 1; j <= model->field_taus; j++)
        l->gradient[j] /= 2;
    s->rounding = 0;
    if (s->width > 1)
        regress(w, s);
    GS_DO(w, gs_for_ranges(model->cells, GS_CAR_CELL_COST, fit_range, s, w->call));
    for (size_t i = 0; i <= model->field_taus; i++) {
        const double *x = i ? s->psi : s->noise;
        gs_car_apply_part(w, s, i, 1, x, s->scratch[0]);
        gs_car_cross_product(w, model->cells, x, 1, s->scratch[0], 1, &l->parts[i]);
        l->squares += l->parts[i] = fmax(l->parts[i], 0);
    }
    if (with_inverse)
        add_traces(w, s);
    gs_end_inner(outer, w);
}

void gs_car_evaluate_exactly(gs_workspace *outer, const gs_car *model,
                             const gs_car_evaluation *request) {
    gs_workspace inner = gs_begin_inner(outer), *w = &inner;
    gs_car_solver s = gs_car_new_solver(w, model);
    for (size_t i = 0; gs_workspace_ok(w) && i < request->count; i++) {
        const gs_car_point *point = &request->points[i];
        bool is_far = ratio_of(model->field_taus, point) > REFINED_RATIO;
        gs_car_solve(w, &s, point, is_far);
        if (is_far && gs_car_continuation_error(model, &s.at, &s.likelihood) + s.rounding >
                          GS_CAR_DENSITY_TOLERANCE)
            gs_car_refuse_ratios(w, model, point);
        request->values[i] = gs_car_unclamp(model, point, &s.at, &s.likelihood);
    }
    gs_car_release_solver(&s);
    gs_end_inner(outer, w);
}
