/* Finds the null space axis by axis, and then the part of it that the observations determine. */
#include "models/car/sparse/null_space.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "linalg/host/eigen.h"
#include "linalg/sparse/components.h"

/* A null direction is undetermined if the observed cells hold less than this share of its squares.
 * A cell is undetermined if such directions hold more than MIN_SHARE of its row's squares. */
#define MIN_OBSERVED_SHARE 1e-13
#define MIN_SHARE 1e-12

enum { MAX_WIDTH = 256, PROJECTIONS = 3 };

/* One axis's null space, in the form of gs_car_null_space. */
typedef struct {
    size_t length, blocks, width, *block_of;
    double *vectors;
} axis_null_space;

static void fill_graph(gs_workspace *w, axis_null_space *a, const gs_car_structure *structure) {
    double *members = gs_new_doubles(w, a->length, 1);
    if (!gs_workspace_ok(w))
        return;
    gs_find_components(a->length, structure->links, structure->ends, a->block_of);
    a->blocks = 0;
    for (size_t i = 0; i < a->length; i++)
        members[a->block_of[i] = a->block_of[i] == i ? a->blocks++ : a->block_of[a->block_of[i]]]++;
    for (size_t i = 0; i < a->length; i++)
        a->vectors[i] = 1 / sqrt(members[a->block_of[i]]);
}

static void fill_walk(axis_null_space *a) {
    double n = (double)a->length;
    for (size_t i = 0; i < a->length; i++) {
        a->vectors[i * a->width] = 1 / sqrt(n);
        if (a->width == 2)
            a->vectors[2 * i + 1] = (2 * (double)i + 1 - n) / sqrt(n * (n * n - 1) / 3);
    }
}

static axis_null_space null_space_of(gs_workspace *w, const gs_car_structure *structure,
                                     const gs_car_axis *axis) {
    size_t n = structure->length;
    axis_null_space a = {n, 1, structure->kind != GS_CAR_DEFINITE, .block_of = gs_new_sizes(w, n)};
    if (structure->kind == GS_CAR_RW2 || structure->kind == GS_CAR_MATRIX)
        a.width = gs_workspace_ok(w) ? gs_car_nullity(axis->values, n) : 0;
    a.vectors = structure->kind == GS_CAR_MATRIX && a.width > 0
                    ? gs_download(w, gs_transposed(gs_columns(axis->vectors, 0, a.width)))
                    : gs_new_doubles(w, n, a.width);
    if (structure->kind == GS_CAR_GRAPH)
        fill_graph(w, &a, structure);
    else if (gs_workspace_ok(w) && gs_car_is_walk(structure->kind))
        fill_walk(&a);
    return a;
}

static void multiply_axes(const gs_car_null_space *null, const axis_null_space *axes,
                          size_t count) {
    for (size_t cell = 0; cell < null->cells; cell++) {
        double *row = null->vectors + cell * null->width;
        size_t rest = cell, block = 0, width = 1;
        row[0] = 1;
        for (const axis_null_space *a = axes + count; a-- > axes; rest /= a->length) {
            size_t i = rest % a->length;
            block = block * a->blocks + a->block_of[i];
            for (size_t k = a->width * width; k-- > 0;)
                row[k] = row[k % width] * a->vectors[i * a->width + k / width];
            width *= a->width;
        }
        null->block_of[cell] = (uint32_t)block;
    }
}

/* Sets `inverses`. Returns each block's projection on its undetermined directions, and counts
 * those in `missing`. */
static double *invert_blocks(gs_workspace *w, const gs_car_null_space *null, const double *weights,
                             size_t *missing) {
    size_t b = null->width;
    double *projections = gs_new_doubles(w, null->blocks, b * b);
    double *vectors = gs_new_doubles(w, b, b), *values = gs_new_doubles(w, b, 2);
    for (size_t cell = 0; gs_workspace_ok(w) && cell < null->cells; cell++)
        for (size_t i = 0; weights[cell] > 0 && i < b; i++)
            gs_add_multiple(null->inverses + (null->block_of[cell] * b + i) * b,
                            null->vectors[cell * b + i], null->vectors + cell * b, b);
    for (size_t block = 0; gs_workspace_ok(w) && block < null->blocks; block++) {
        double *gram = null->inverses + block * b * b, *is_missing = values + b;
        gs_small_eigen(gram, b, values, vectors);
        for (size_t i = 0; i < b; i++) {
            is_missing[i] = !(values[i] > MIN_OBSERVED_SHARE);
            missing[block] += is_missing[i] != 0;
            values[i] = is_missing[i] != 0 ? 0 : 1 / values[i];
        }
        gs_from_eigen(values, vectors, b, gram);
        gs_from_eigen(is_missing, vectors, b, projections + block * b * b);
        GS_DO(w, gs_poll(w->call));
    }
    return projections;
}

/* Sets `projected` to the cell's row times its block's projection, and returns its squares. */
static double project_row(const gs_car_null_space *null, const double *projections, size_t cell,
                          double *projected) {
    size_t b = null->width;
    for (size_t i = 0; i < b; i++)
        projected[i] =
            gs_dot(projections + (null->block_of[cell] * b + i) * b, null->vectors + cell * b, b);
    return gs_dot(projected, projected, b);
}

/* Gives each block that needs a pin one, at the gap where the undetermined directions are largest,
 * and removes that direction from its projection. Returns whether there was such a block. */
static bool add_pins(gs_workspace *w, gs_car_null_space *null, const bool *is_unidentified,
                     double *projections, size_t *missing) {
    size_t b = null->width, count = null->pin_count, *best = gs_new_sizes(w, null->blocks);
    double *largest = gs_new_doubles(w, null->blocks, 1), *row = gs_new_doubles(w, b, 1);
    for (size_t cell = 0; gs_workspace_ok(w) && cell < null->cells; cell++) {
        size_t block = null->block_of[cell];
        double squares =
            is_unidentified[cell] && missing[block] ? project_row(null, projections, cell, row) : 0;
        if (squares > largest[block])
            largest[block] = squares, best[block] = cell;
    }
    for (size_t block = 0; gs_workspace_ok(w) && block < null->blocks; block++)
        if (largest[block] > 0) {
            project_row(null, projections, null->pins[null->pin_count++] = best[block], row);
            for (size_t i = 0; i < b; i++)
                gs_add_multiple(projections + (block * b + i) * b, -row[i] / largest[block], row,
                                b);
            missing[block]--;
        }
    GS_DO(w, gs_poll(w->call));
    return null->pin_count > count;
}

static void find_pins(gs_workspace *w, gs_car_null_space *null, const double *weights,
                      bool *is_unidentified) {
    size_t b = null->width, *missing = gs_new_sizes(w, null->blocks);
    double *projections = invert_blocks(w, null, weights, missing), *row = gs_new_doubles(w, b, 1);
    for (size_t cell = 0; gs_workspace_ok(w) && cell < null->cells; cell++) {
        const double *vector = null->vectors + cell * b;
        is_unidentified[cell] =
            weights[cell] == 0 && missing[null->block_of[cell]] > 0 &&
            project_row(null, projections, cell, row) > MIN_SHARE * gs_dot(vector, vector, b);
    }
    while (gs_workspace_ok(w) && add_pins(w, null, is_unidentified, projections, missing))
        continue;
}

gs_car_null_space gs_car_find_null_space(gs_workspace *w, const gs_car *model,
                                         const gs_car_data *data, const double *weights,
                                         bool *is_unidentified) {
    gs_car_null_space null = {model->cells, 1, .width = !data->is_leroux};
    axis_null_space axes[GS_CAR_MAX_AXES];
    for (size_t i = 0; i < data->axes; i++) {
        axes[i] = null_space_of(w, &data->structures[i], &model->axis[i]);
        null.blocks *= axes[i].blocks, null.width *= axes[i].width;
    }
    if (null.width > MAX_WIDTH)
        GS_STOP(w, GS_ERROR_VALUE,
                "the structures' null space has %zu dimensions for each connected component, and "
                "the sparse method's limit is %d",
                null.width, MAX_WIDTH);
    if (null.width == 0)
        return null;
    null.block_of = gs_new_host(w, null.cells, sizeof *null.block_of);
    null.vectors = gs_new_doubles(w, null.cells, null.width);
    null.inverses = gs_new_doubles(w, null.blocks, null.width * null.width);
    null.pins = gs_new_sizes(w, null.blocks * null.width);
    if (gs_workspace_ok(w))
        multiply_axes(&null, axes, data->axes);
    gs_workspace inner = gs_begin_inner(w);
    find_pins(&inner, &null, weights, is_unidentified);
    gs_end_inner(w, &inner);
    return null;
}

void gs_car_remove_null(gs_workspace *outer, const gs_car_null_space *null, const double *weights,
                        double *column) {
    gs_workspace inner = gs_begin_inner(outer), *w = &inner;
    size_t b = null->width, size = null->blocks * b;
    double *sums = gs_new_doubles(w, size, 1), *fit = gs_new_doubles(w, size, 1);
    for (int round = 0; gs_workspace_ok(w) && b > 0 && round < PROJECTIONS; round++) {
        memset(sums, 0, size * sizeof *sums);
        for (size_t cell = 0; cell < null->cells; cell++)
            for (size_t i = 0; i < b; i++)
                sums[null->block_of[cell] * b + i] += column[cell] * null->vectors[cell * b + i];
        for (size_t k = 0; k < size; k++)
            column[null->cells + k] += fit[k] = gs_dot(null->inverses + k * b, sums + k / b * b, b);
        for (size_t cell = 0; cell < null->cells; cell++)
            for (size_t i = 0; weights[cell] > 0 && i < b; i++)
                column[cell] -= fit[null->block_of[cell] * b + i] * null->vectors[cell * b + i];
        GS_DO(w, gs_poll(w->call));
    }
    gs_end_inner(outer, w);
}

void gs_car_add_null(const gs_car_null_space *null, const double *coordinates, double *field,
                     size_t step) {
    for (size_t cell = 0, b = null->width; b > 0 && cell < null->cells; cell++)
        field[cell * step] +=
            gs_dot(null->vectors + cell * b, coordinates + null->block_of[cell] * b, b);
}
