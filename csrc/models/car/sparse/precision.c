/* Builds the Kronecker sum of the axes' links, and fills, multiplies and factors it. */
#include "models/car/sparse/precision.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/ranges.h"
#include "linalg/sparse/room.h"

/* What an entry of the pattern takes at least, with its indices, values and analysis. */
enum { BYTES_PER_ENTRY = 120 };

gs_car_precision gs_car_precision_of(gs_workspace *w, const gs_car_data *data) {
    gs_car_precision k = {1, data->axes, data->field_taus,
                          .identity = data->is_leroux ? data->identity : SIZE_MAX};
    for (size_t i = data->axes; i-- > 0;) {
        const gs_car_structure *structure = &data->structures[i];
        k.term[i] =
            (gs_car_term){gs_car_links_of(w, structure), structure->tau_index, .stride = k.cells};
        k.unit[structure->tau_index] += k.term[i].links.mean_eigenvalue;
        k.cells *= structure->length;
    }
    if (data->is_leroux)
        k.unit[data->identity] += 1;
    k.entries = k.cells;
    for (gs_car_term *t = k.term; gs_workspace_ok(w) && t < k.term + k.axes; t++) {
        t->first = k.entries;
        t->end = k.entries += k.cells / t->links.length * (t->links.starts[t->links.length] / 2);
    }
    return k;
}

/* --- The analysis --- */

/* Any ordering of a lattice of walks leaves a dense part about as large as its cross-section, so
 * one that is far too large is refused before it is ordered. */
static void check_size(gs_workspace *w, const gs_car_precision *k, const gs_device *device) {
    size_t longest = 1, lattice = 1;
    for (const gs_car_term *t = k->term; t < k->term + k->axes; t++) {
        size_t n = t->links.length, path = 1;
        for (size_t i = 0; i + 1 < n && path == i + 1; i++)
            for (size_t e = t->links.starts[i]; e < t->links.starts[i + 1]; e++)
                path = t->links.neighbours[e] == i + 1 ? i + 2 : path;
        longest = gs_max(longest, path), lattice *= path;
    }
    GS_DO(w, gs_check_dense_part(device, lattice / longest, w->call));
    const gs_footprint need = {.host = BYTES_PER_ENTRY * (double)k->entries};
    GS_DO(w, gs_check_footprint(device, need, "order", k->cells, w->call));
    if (k->entries > INT32_MAX)
        GS_STOP(w, GS_ERROR_MEMORY,
                "the field's precision matrix has %zu entries, and the limit is %d", k->entries,
                INT32_MAX);
}

static void list_term(const gs_car_precision *k, const gs_car_term *t, uint32_t *rows,
                      uint32_t *columns) {
    const gs_car_links *q = &t->links;
    double unit = k->unit[t->tau_index], *diagonal = k->diagonals + t->tau_index * k->cells;
    for (size_t cell = 0, entry = t->first; cell < k->cells; cell++) {
        size_t i = cell / t->stride % q->length;
        diagonal[cell] += q->diagonal[i] / unit;
        for (size_t e = q->starts[i]; e < q->starts[i + 1]; e++)
            if (q->neighbours[e] < i) {
                rows[entry] = (uint32_t)cell;
                columns[entry] = (uint32_t)(cell - (i - q->neighbours[e]) * t->stride);
                k->coefficients[entry++] = -q->weights[e] / unit;
            }
    }
}

void gs_car_analyse(gs_workspace *w, gs_car_precision *k, gs_device *device) {
    if (gs_workspace_ok(w))
        check_size(w, k, device);
    k->coefficients = gs_new_doubles(w, k->entries, 1);
    k->diagonals = gs_new_doubles(w, k->field_taus, k->cells);
    gs_workspace inner = gs_begin_inner(w);
    uint32_t *rows = gs_new_host(&inner, k->entries, sizeof *rows);
    uint32_t *columns = gs_new_host(&inner, k->entries, sizeof *columns);
    for (uint32_t cell = 0; gs_workspace_ok(&inner) && cell < k->cells; cell++) {
        rows[cell] = columns[cell] = cell;
        if (k->identity != SIZE_MAX)
            k->diagonals[k->identity * k->cells + cell] = 1;
    }
    for (size_t i = 0; gs_workspace_ok(&inner) && i < k->axes; i++) {
        list_term(k, &k->term[i], rows, columns);
        GS_DO(&inner, gs_poll(w->call));
    }
    const gs_analysis_input input = {
        device, {k->cells, 0, k->entries, rows, .columns = columns}, .block_size = 1};
    GS_DO(&inner, gs_analyse(&k->symbolic, &input, w->call));
    gs_end_inner(w, &inner);
}

/* --- Products --- */

typedef struct {
    const gs_car_precision *k;
    const double *tau, *x;
    size_t width;
    double *result;
} operation;

static void multiply_range(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const operation *o = context;
    const gs_car_precision *k = o->k;
    double identity = k->identity == SIZE_MAX ? 0 : o->tau[k->identity];
    for (size_t at = first * o->width; at < end * o->width; at++)
        o->result[at] = identity * o->x[at];
    for (const gs_car_term *t = k->term; t < k->term + k->axes; t++) {
        double scale = o->tau[t->tau_index] / k->unit[t->tau_index];
        size_t i = first / t->stride % t->links.length, offset = first % t->stride;
        for (size_t cell = first; scale != 0 && cell < end; cell++) {
            for (size_t at = cell * o->width; at < (cell + 1) * o->width; at++)
                o->result[at] += scale * gs_car_apply_links(&t->links, i, o->x + at,
                                                            (ptrdiff_t)(t->stride * o->width));
            if (++offset == t->stride)
                offset = 0, i = i + 1 < t->links.length ? i + 1 : 0;
        }
    }
}

void gs_car_multiply(gs_workspace *w, const gs_car_precision *k, const double *tau, size_t width,
                     const double *x, double *product) {
    GS_DO(w, gs_for_ranges(k->cells, GS_CAR_CELL_COST, multiply_range,
                           &(operation){k, tau, x, width, product}, w->call));
}

/* --- The factor --- */

gs_car_factor gs_car_new_factor(gs_workspace *w, const gs_car_precision *k) {
    gs_car_factor factor = {k, NULL, gs_new_doubles(w, k->entries, 1),
                            gs_new_doubles(w, k->entries, 1)};
    GS_DO(w, gs_numeric_new(&factor.numeric, k->symbolic, w->call));
    return factor;
}

void gs_car_release_factor(gs_car_factor *factor) {
    gs_numeric_release(factor->numeric);
    factor->numeric = NULL;
}

static void fill_range(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const operation *o = context;
    const gs_car_precision *k = o->k;
    for (size_t cell = first; cell < gs_min(end, k->cells); cell++) {
        double sum = o->x[cell];
        for (size_t j = 0; j < k->field_taus; j++)
            sum += o->tau[j] * k->diagonals[j * k->cells + cell];
        o->result[cell] = sum;
    }
    for (const gs_car_term *t = k->term; t < k->term + k->axes; t++)
        for (size_t e = gs_max(first, t->first); e < gs_min(end, t->end); e++)
            o->result[e] = o->tau[t->tau_index] * k->coefficients[e];
}

double gs_car_refactor(gs_workspace *w, gs_car_factor *factor, const double *tau,
                       const double *added) {
    const gs_car_precision *k = factor->k;
    double log_determinant = NAN;
    GS_DO(w, gs_for_ranges(k->entries, GS_CAR_CELL_COST, fill_range,
                           &(operation){k, tau, added, 1, factor->values}, w->call));
    GS_DO(w, gs_refactor(factor->numeric, factor->values, &log_determinant, NULL, w->call));
    return log_determinant;
}

static void trace_range(const void *context, size_t first, size_t end, double *sums) {
    const gs_car_factor *factor = context;
    const gs_car_precision *k = factor->k;
    for (size_t cell = first; cell < gs_min(end, k->cells); cell++) {
        for (size_t j = 0; j < k->field_taus; j++)
            sums[j] += factor->inverse[cell] * k->diagonals[j * k->cells + cell];
        sums[GS_CAR_MAX_FIELD_TAUS] += factor->inverse[cell] * factor->values[cell];
    }
    for (const gs_car_term *t = k->term; t < k->term + k->axes; t++) {
        double sum = 0;
        for (size_t e = gs_max(first, t->first); e < gs_min(end, t->end); e++)
            sum += factor->inverse[e] * k->coefficients[e];
        sums[t->tau_index] += 2 * sum;
    }
}

gs_car_traces gs_car_invert(gs_workspace *w, gs_car_factor *factor) {
    GS_DO(w, gs_selected_inverse(factor->numeric, NULL, factor->inverse, w->call));
    double sums[GS_CAR_MAX_FIELD_TAUS + 1] = {0};
    GS_DO(w, gs_sum_ranges(factor->k->entries, GS_CAR_CELL_COST, trace_range, factor,
                           GS_COUNT(sums), sums, w->call));
    gs_car_traces traces = {.sensitivity = sums[GS_CAR_MAX_FIELD_TAUS]};
    memcpy(traces.of_structure, sums, sizeof traces.of_structure);
    return traces;
}
