#include "models/car/axes.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "models/car/walks.h"

static void decompose_walk(gs_workspace *w, const gs_car_structure *s, gs_car_axis *axis) {
    double *vectors = gs_new_doubles(w, s->length, s->length);
    GS_DO(w, gs_walk_spectrum(s->kind == GS_CAR_RW1 ? 1 : 2, s->length, axis->values, vectors,
                              w->call));
    gs_store(w, axis->vectors, vectors);
}

static void solve(gs_workspace *w, const double *entries, gs_car_axis *axis) {
    size_t n = axis->vectors.rows;
    gs_mark mark = gs_mark_of(w);
    /* An eigensolver cannot be repeatable on the CPU, so its products may as well be BLAS's. */
    w->is_repeatable = false;
    gs_spectrum found = gs_eigh(w, gs_send(w, entries, GS_FLOAT64, 1, n, n), GS_LOWER, true);
    gs_copy(w, axis->vectors, found.left);
    const double *values = gs_fetch(w, found.values);
    if (gs_workspace_ok(w))
        memcpy(axis->values, values, n * sizeof *values);
    gs_rewind(w, mark);
}

static void decompose_matrix(gs_workspace *w, const gs_car_structure *s, gs_car_axis *axis) {
    solve(w, s->entries, axis);
    if (!gs_workspace_ok(w))
        return;
    size_t n = s->length, null = 0;
    double largest = axis->values[n - 1];
    double noise = largest * fmax(4 * s->rounding, 2 * fmax(16, sqrt((double)n)) * DBL_EPSILON);
    if (!(axis->values[0] >= -noise && largest > 0))
        GS_STOP(w, GS_ERROR_VALUE,
                "Q is not positive semi-definite: its eigenvalues run from %.3g to %.3g",
                axis->values[0], largest);
    while (null + 1 < n && axis->values[null] <= noise)
        axis->values[null++] = 0;
    axis->blur = null ? largest * fmax(s->rounding, DBL_EPSILON) / axis->values[null] : 0;
}

static size_t root_of(size_t *parents, size_t area) {
    while (parents[area] != area)
        area = parents[area] = parents[parents[area]];
    return area;
}

/* Names each area's component by its first area, and counts the members there. */
static void find_components(const gs_car_structure *s, size_t *first, double *members) {
    for (size_t i = 0; i < s->length; i++)
        first[i] = i;
    for (size_t link = 0; link < s->links; link++) {
        size_t a = root_of(first, (size_t)s->ends[2 * link]);
        size_t b = root_of(first, (size_t)s->ends[2 * link + 1]);
        first[gs_max(a, b)] = gs_min(a, b);
    }
    for (size_t i = 0; i < s->length; i++)
        members[first[i] = root_of(first, i)]++;
}

/* Gives the largest entry of the diagonal. */
static double fill_laplacian(const gs_car_structure *s, double *q) {
    size_t n = s->length;
    double largest = 0;
    for (size_t end = 0; end < 2 * s->links; end++) {
        size_t from = (size_t)s->ends[end], to = (size_t)s->ends[end ^ 1];
        q[from * n + to] -= s->entries[end / 2];
        q[from * n + from] += s->entries[end / 2];
        largest = fmax(largest, q[from * n + from]);
    }
    return largest;
}

/* The null space is known: a level for each component. Moving its eigenvalue far below the others
 * keeps the solver from mixing it with the smoothest modes. */
static void decompose_graph(gs_workspace *w, const gs_car_structure *s, gs_car_axis *axis) {
    size_t n = s->length, null = 0;
    size_t *first = gs_new_sizes(w, n);
    double *members = gs_new_doubles(w, n, 1), *q = gs_new_doubles(w, n, n);
    if (!gs_workspace_ok(w))
        return;
    find_components(s, first, members);
    double degree = fill_laplacian(s, q);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            q[i * n + j] -= first[i] == first[j] ? degree / members[first[i]] : 0;
    solve(w, q, axis);
    for (size_t i = 0; i < n; i++)
        if (first[i] == i) {
            for (size_t j = 0; j < n; j++)
                q[null * n + j] = first[j] == i ? 1 / sqrt(members[i]) : 0;
            null++;
        }
    gs_store(w, gs_columns(axis->vectors, 0, null), q);
    /* A link of almost no weight leaves an eigenvalue that is lost in rounding, but is not 0. */
    for (size_t k = 0; k < n; k++)
        axis->values[k] = k < null ? 0 : fmax(axis->values[k], degree * DBL_EPSILON);
}

enum { VALUES_ROW, BLUR_ROW, VECTOR_ROWS };

static void read_spectrum(gs_workspace *w, const gs_car_structure *s, gs_car_axis *axis) {
    size_t n = s->length;
    if (gs_workspace_ok(w))
        memcpy(axis->values, s->spectrum + VALUES_ROW * n, n * sizeof(double));
    axis->blur = s->spectrum[BLUR_ROW * n];
    gs_store(w, axis->vectors, s->spectrum + VECTOR_ROWS * n);
}

void gs_car_write_spectrum(gs_workspace *w, const gs_car_axis *axis, double *spectrum) {
    size_t n = axis->vectors.rows;
    memcpy(spectrum + VALUES_ROW * n, axis->values, n * sizeof(double));
    for (size_t k = 0; k < n; k++)
        spectrum[BLUR_ROW * n + k] = k ? 0 : axis->blur;
    const double *vectors = gs_fetch(w, axis->vectors);
    if (gs_workspace_ok(w))
        memcpy(spectrum + VECTOR_ROWS * n, vectors, n * n * sizeof(double));
}

gs_car_axis gs_car_decompose(gs_workspace *w, const gs_car_structure *structure) {
    size_t n = structure->length;
    gs_car_axis axis = {gs_new(w, 1, n, n), gs_new_doubles(w, n, 1), 0};
    gs_workspace inner = gs_begin_inner(w);
    if (structure->spectrum)
        read_spectrum(&inner, structure, &axis);
    else if (structure->kind == GS_CAR_GRAPH)
        decompose_graph(&inner, structure, &axis);
    else if (structure->kind == GS_CAR_MATRIX)
        decompose_matrix(&inner, structure, &axis);
    else
        decompose_walk(&inner, structure, &axis);
    gs_end_inner(w, &inner);
    return axis;
}

static gs_matrix reshaped(gs_matrix a, size_t rows) {
    return (gs_matrix){a.storage, a.dtype, 1, rows,           a.rows * a.columns / rows,
                       a.offset,  0,       1, (ptrdiff_t)rows};
}

/* Each product takes the slowest axis and leaves it the fastest, so all are plain products of two
 * matrices, and in the end the axes are back in their order. */
gs_matrix gs_car_transform(gs_workspace *w, const gs_car_axis *axes, size_t count, gs_matrix fields,
                           gs_car_direction direction) {
    size_t cells = fields.columns, size = fields.rows * cells;
    gs_matrix from = fields, to = gs_new(w, 1, size, 1);
    for (size_t i = 0; i < count; i++) {
        gs_mark mark = gs_mark_of(w);
        gs_matrix factor = gs_turned(axes[i].vectors, direction == GS_CAR_TO_MODES), done = to;
        if (direction == GS_CAR_TO_VARIANCES) {
            factor = gs_new(w, 1, factor.rows, factor.rows);
            gs_combine(w, factor, axes[i].vectors, GS_OP_multiply, axes[i].vectors);
        }
        gs_set_product(w, reshaped(to, factor.rows), factor,
                       gs_transposed(reshaped(from, size / factor.rows)));
        to = from;
        from = done;
        gs_rewind(w, mark);
    }
    return reshaped(from, cells);
}
