/* The determinant of K, from the other axes' eigenvalues and the factored axis's factorisations. */
#include "models/car/sparse/determinant.h"

#include <math.h>

#include "backend/cpu/ranges.h"
#include "linalg/sparse/components.h"

size_t gs_car_factored_axis(const gs_car_data *data) {
    size_t chosen = SIZE_MAX;
    for (size_t i = 0; i < data->axes; i++)
        if (gs_car_has_links(data->structures[i].kind) &&
            (chosen == SIZE_MAX || data->structures[i].length > data->structures[chosen].length))
            chosen = i;
    return chosen;
}

/* Q + s I is nearly singular if s is small, so this factors A = Q + s I + P, where P has a 1 on the
 * diagonal at each pin. Since Q 1 = 0, removing pin p multiplies the determinant by s u_p, where
 * A u = 1. The factor s is that of the component's null mode, and is left out. */
static gs_car_shifted shift_by(gs_workspace *outer, const gs_car_determinant *d,
                               gs_car_factor *factor, double s) {
    gs_workspace inner = gs_begin_inner(outer), *w = &inner;
    double *u = gs_new_doubles(w, d->length, 1), *added = gs_new_doubles(w, d->length, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < d->length; i++)
        added[i] = s, u[i] = 1;
    for (size_t c = 0; gs_workspace_ok(w) && c < d->nullity; c++)
        added[d->pins[c]] += 1;
    gs_car_shifted sums = {gs_car_refactor(w, factor, &(double){1}, added), 0};
    if (isnan(sums.logs))
        GS_STOP(w, GS_ERROR_VALUE, "%s",
                d->nullity ? "a graph's weights are so unequal that its matrix cannot be factored"
                           : "Q is not positive definite, as a large sparse matrix must be unless "
                             "it is a graph's Laplacian");
    gs_car_invert(w, factor);
    GS_DO(w, gs_numeric_solve(factor->numeric, 1, u, w->call));
    for (size_t i = 0; gs_workspace_ok(w) && i < d->length; i++)
        sums.inverses += factor->inverse[i], added[i] = u[i];
    GS_DO(w, gs_numeric_solve(factor->numeric, 1, added, w->call));
    for (size_t c = 0; gs_workspace_ok(w) && c < d->nullity; c++) {
        sums.logs += log(u[d->pins[c]]);
        sums.inverses -= added[d->pins[c]] / u[d->pins[c]];
    }
    gs_end_inner(outer, w);
    return sums;
}

static void prepare_factored(gs_workspace *w, gs_car_determinant *d,
                             const gs_car_structure *structure, const gs_car_precision *k,
                             size_t axis, gs_device *device) {
    const gs_car_links *links = &k->term[axis].links;
    size_t n = d->length = structure->length, entries = n + links->starts[n] / 2;
    d->tau_index = structure->tau_index;
    d->factored = (gs_car_precision){
        n, 1, 1, entries, SIZE_MAX, {{*links, 0, 1, n, entries}}, .unit = {k->unit[d->tau_index]}};
    d->pins = gs_new_sizes(w, n);
    d->nullity = 0;
    if (gs_workspace_ok(w) && structure->kind == GS_CAR_GRAPH) {
        gs_find_components(n, structure->links, structure->ends, d->pins);
        for (size_t i = 0; i < n; i++)
            if (d->pins[i] == i)
                d->pins[d->nullity++] = i;
    }
    if (k->axes > 1) {
        gs_car_analyse(w, &d->factored, device);
    } else { /* the patterns are the same, so it borrows the analysis */
        d->factored.coefficients = k->coefficients, d->factored.symbolic = k->symbolic;
        d->factored.diagonals = k->diagonals + d->tau_index * n;
    }
    gs_workspace inner = gs_begin_inner(w);
    gs_car_factor factor = gs_car_new_factor(&inner, &d->factored);
    d->unshifted = shift_by(&inner, d, &factor, 0);
    gs_car_release_factor(&factor);
    gs_end_inner(w, &inner);
}

void gs_car_prepare_determinant(gs_workspace *w, gs_car_determinant *d, const gs_car *model,
                                const gs_car_data *data, const gs_car_precision *k,
                                gs_device *device) {
    size_t axis = gs_car_factored_axis(data);
    *d = (gs_car_determinant){data->field_taus, .length = 1, .nullity = 1};
    if (gs_workspace_ok(w) && axis != SIZE_MAX)
        prepare_factored(w, d, &data->structures[axis], k, axis, device);
    d->modes = k->cells / d->length;
    d->spectrum = gs_car_sum_spectra(w, model, data, k->unit, axis);
}

gs_car_mode_counts gs_car_count_modes(const gs_car_determinant *d) {
    gs_car_mode_counts counts = gs_car_count_spectrum(d->spectrum, d->field_taus, d->modes);
    gs_car_set_mean_inverses(&counts, d->spectrum, d->field_taus, d->modes);
    counts.modes = counts.modes * d->nullity + d->modes * (d->length - d->nullity);
    for (size_t j = 0; j < d->field_taus; j++)
        counts.penalised[j] *= d->length;
    if (d->length > d->nullity) {
        counts.penalised[d->tau_index] = d->modes * (d->length - d->nullity);
        counts.mean_inverse[d->tau_index] =
            d->unshifted.inverses / (double)(d->length - d->nullity);
    }
    return counts;
}

gs_car_factor gs_car_determinant_factor(gs_workspace *w, const gs_car_determinant *d) {
    bool is_shifted = false;
    for (size_t k = 0; d->length > d->nullity && k < d->field_taus * d->modes; k++)
        is_shifted |= d->spectrum[k] > 0;
    return is_shifted ? gs_car_new_factor(w, &d->factored) : (gs_car_factor){0};
}

typedef struct {
    const gs_car_determinant *d;
    const double *tau;
} evaluation;

static double shift_of(const evaluation *e, size_t mode) {
    double shift = 0;
    for (size_t j = 0; j < e->d->field_taus; j++)
        shift += e->tau[j] * e->d->spectrum[j * e->d->modes + mode];
    return shift;
}

/* Adds `derivative`, which is in the mode's shift, to the derivatives in the log precisions. */
static void add_derivative(const evaluation *e, size_t mode, double derivative, double *gradient) {
    for (size_t j = 0; j < e->d->field_taus; j++)
        gradient[j] += derivative * e->tau[j] * e->d->spectrum[j * e->d->modes + mode];
}

/* The terms of one null mode of the factored axis. */
static void sum_shifts(const void *context, size_t first, size_t end, double *sums) {
    for (size_t mode = first; mode < end; mode++) {
        double shift = shift_of(context, mode);
        if (shift > 0) {
            sums[GS_CAR_MAX_FIELD_TAUS] += log(shift);
            add_derivative(context, mode, 1 / shift, sums);
        }
    }
}

double gs_car_log_determinant(gs_workspace *w, const gs_car_determinant *d, gs_car_factor *factor,
                              const double *tau, double *gradient) {
    const evaluation e = {d, tau};
    double null[GS_CAR_MAX_FIELD_TAUS + 1] = {0};
    GS_DO(w,
          gs_sum_ranges(d->modes, GS_CAR_CELL_COST, sum_shifts, &e, GS_COUNT(null), null, w->call));
    double sum = (double)d->nullity * null[GS_CAR_MAX_FIELD_TAUS];
    for (size_t j = 0; j < d->field_taus; j++)
        gradient[j] = (double)d->nullity * null[j];
    double rank = (double)(d->length - d->nullity), own = tau[d->tau_index];
    for (size_t mode = 0; gs_workspace_ok(w) && rank > 0 && mode < d->modes; mode++) {
        double s = shift_of(&e, mode) / own;
        const gs_car_shifted sums = s > 0 ? shift_by(w, d, factor, s) : d->unshifted;
        sum += rank * log(own) + sums.logs;
        gradient[d->tau_index] += rank - s * sums.inverses;
        add_derivative(&e, mode, sums.inverses / own, gradient);
    }
    return sum;
}
