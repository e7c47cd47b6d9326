/* Assembles a row chunk's information matrix from X'WX and X'V passes. */
#include "models/glm/rows/information.h"

#include <math.h>
#include <string.h>

#include "kernels/math/glm/row.h"
#include "models/glm/passes/passes.h"
#include "models/glm/rows/class_information.h"
#include "models/glm/rows/probe.h"
#include "models/glm/rows/results.h"

/* Whether the device can compute the rows' weights itself, from the row function. */
static bool device_has_weights(const gs_information *information) {
    return information->kind <= GS_EXPECTED && information->rows.model->design.family->row_function;
}

/* A row with frequency f stands for f rows, each with 1 / f of its weight and leverage. */
static gs_status find_sandwich_weights(gs_information *information, const gs_query *query,
                                       gs_arena *arena, gs_call *call) {
    const gs_glm *chunk = information->rows.model;
    const gs_row_data *row_data = &chunk->row_data;
    int power = query->leverage_power;
    double *sandwich_weights = gs_arena_doubles(arena, chunk->design.rows);
    GS_TRY(gs_arena_check(arena, call));
    if (power > 0)
        GS_TRY(gs_glm_leverage(&information->rows, query->hat, sandwich_weights, call));
    double min_complement = gs_glm_is_single(&chunk->design) ? 1e-4 : 1e-9;
    for (size_t row = 0; row < chunk->design.rows; row++) {
        if (!gs_is_active_row(row_data, row))
            continue;
        double frequency = gs_data_or_one(row_data, GS_DATA_FREQUENCIES, row);
        double weight = gs_scaled_weight(row_data, row) / chunk->design.y_scale;
        double complement = 1 - sandwich_weights[row] / frequency;
        if (!(complement > min_complement) && query->skips_exact_rows)
            complement = INFINITY;
        else if (!(complement > min_complement))
            return GS_FAIL(
                call, GS_ERROR_VALUE,
                "row %zu has a leverage of 1, so cov_type='HC%d' is not defined: it alone "
                "determines some estimate. Use 'HC0' or 'HC1', or merge rare levels",
                gs_row_number(row_data->row_numbers, row_data->first_row + row), power + 1);
        sandwich_weights[row] =
            weight * weight / frequency / (power == 2 ? complement * complement : complement);
    }
    information->sandwich_weights = sandwich_weights;
    return GS_OK;
}

gs_status gs_information_init(gs_information *information, const gs_glm *chunk,
                              const gs_query *query, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &chunk->design;
    *information = (gs_information){query->information,
                                    query->standardized,
                                    gs_query_dim(design, query),
                                    1,
                                    {.model = chunk},
                                    NULL,
                                    NULL};
    if (information->kind == GS_GRAM)
        return query->probe
                   ? gs_probe_residuals(chunk, query, arena, &information->probe_residuals, call)
                   : GS_OK;
    bool has_aux = query->with_aux && gs_has_aux_in_deviance(design->family);
    information->components = design->predictors + gs_glm_cutpoint_count(design) + has_aux;
    if (query->kind == GS_INFORMATION && information->components == 1 &&
        device_has_weights(information))
        return GS_OK;
    GS_TRY(gs_glm_rows_init(&information->rows, chunk, query->standardized, arena, call));
    return information->kind == GS_SCORE_PRODUCTS
               ? find_sandwich_weights(information, query, arena, call)
               : GS_OK;
}

double gs_information_weight(const gs_information *information, const gs_glm_tile *tile, size_t i) {
    if (tile->scaled_weights[i] == 0)
        return 0;
    if (information->kind == GS_SCORE_PRODUCTS)
        return information->sandwich_weights[tile->first + i];
    if (information->probe_residuals)
        return information->probe_residuals[tile->first + i] *
               information->probe_residuals[tile->first + i];
    return information->kind == GS_GRAM ? 1 : tile->scaled_weights[i];
}

typedef struct {
    size_t a, b; /* components, with a <= b */
} pair;

/* A row's terms are derivatives by eta and by its upper cutpoint. Raising the lower cutpoint is the
 * same as lowering both of those. */
static void cutpoint_entries(const gs_glm_tile *tile, pair p, double *entries) {
    const gs_tile_terms *terms = &tile->terms;
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        size_t lower = (size_t)tile->input.y[i], components[] = {p.a, p.b};
        double by_eta[2], by_upper[2];
        for (int which = 0; which < 2; which++) {
            double is_lower = components[which] > 0 && components[which] == lower;
            by_eta[which] = (components[which] == 0) - is_lower;
            by_upper[which] = (components[which] == lower + 1) - is_lower;
        }
        entries[i] = by_eta[0] * by_eta[1] * terms->weight[i] +
                     (by_eta[0] * by_upper[1] + by_upper[0] * by_eta[1]) * terms->cross_weight[i] +
                     by_upper[0] * by_upper[1] * terms->aux_weight[i];
    }
}

static void find_entries(const gs_information *information, const gs_glm_tile *tile, pair p,
                         double *entries) {
    const gs_tile_terms *terms = &tile->terms;
    const gs_family *family = information->rows.model->design.family;
    if (information->kind == GS_GRAM) {
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            entries[i] = 1;
    } else if (information->kind == GS_SCORE_PRODUCTS) {
        double other[GS_TILE_ROWS];
        gs_tile_scores(tile, p.a, entries);
        gs_tile_scores(tile, p.b, other);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            entries[i] *= other[i];
    } else if (gs_has_cutpoints(family)) {
        cutpoint_entries(tile, p, entries);
    } else { /* GS_AUX_ROW */
        memcpy(entries, p.a ? terms->aux_weight : terms->cross_weight, sizeof terms->cross_weight);
    }
}

typedef struct {
    const gs_information *information;
    size_t count;
    pair pairs[GS_MAX_ROW_VECTORS];
} batch;

static void write_entries(const void *context, const gs_glm_tile *tile, double *out) {
    const batch *b = context;
    for (size_t k = 0; k < b->count; k++, out += GS_TILE_ROWS) {
        find_entries(b->information, tile, b->pairs[k], out);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            out[i] = gs_times(gs_information_weight(b->information, tile, i), out[i]);
    }
}

static gs_status add_coefficients(const gs_information *information, double *matrix,
                                  gs_call *call) {
    const gs_glm_design *design = &information->rows.model->design;
    gs_buffer weights;
    gs_status status =
        device_has_weights(information)
            ? gs_glm_row_weights(design, information->standardized,
                                 information->kind == GS_EXPECTED, &weights, call)
            : gs_glm_upload_rows(&information->rows, write_entries,
                                 &(batch){information, 1, {{0, 0}}}, 1, &weights, call);
    if (status == GS_OK)
        status = gs_glm_gram(design, &weights, matrix, information->size, call);
    gs_buffer_release(&weights);
    return status;
}

/* A model with auxiliary parameters has one predictor, so component b is at index columns + b. */
static gs_status add_batch(batch *b, double *coef_blocks, double *matrix, gs_call *call) {
    const gs_glm_rows *rows = &b->information->rows;
    size_t n = b->information->size, columns = rows->model->design.columns;
    GS_TRY(gs_glm_project_rows(rows, write_entries, b, b->count, coef_blocks, call));
    for (size_t k = 0; k < b->count; k++) {
        pair p = b->pairs[k];
        size_t first = p.a ? columns + p.a : 0, position = columns + p.b;
        for (size_t j = 0; j < (p.a ? 1 : columns + 1); j++)
            matrix[position * n + first + j] = matrix[(first + j) * n + position] =
                coef_blocks[k * (columns + 1) + j];
    }
    b->count = 0;
    return GS_OK;
}

/* An auxiliary parameter has non-zero entries only with the predictor, with itself, and with its
 * neighbouring auxiliary parameters. */
static gs_status add_aux_entries(const gs_information *information, double *matrix, gs_arena *arena,
                                 gs_call *call) {
    size_t components = information->components;
    double *coef_blocks =
        gs_arena_doubles(arena, GS_MAX_ROW_VECTORS * (information->rows.model->design.columns + 1));
    GS_TRY(gs_arena_check(arena, call));
    batch b = {.information = information};
    for (size_t aux = 1; aux < components; aux++) {
        b.pairs[b.count++] = (pair){0, aux};
        b.pairs[b.count++] = (pair){aux, aux};
        if (aux > 1)
            b.pairs[b.count++] = (pair){aux - 1, aux};
        if (b.count + 3 > GS_MAX_ROW_VECTORS || aux + 1 == components)
            GS_TRY(add_batch(&b, coef_blocks, matrix, call));
    }
    return GS_OK;
}

gs_status gs_chunk_information(const gs_glm *chunk, const gs_query *query, double *matrix,
                               gs_arena *arena, gs_call *call) {
    gs_information information;
    GS_TRY(gs_information_init(&information, chunk, query, arena, call));
    size_t entries = information.size * information.size;
    memset(matrix, 0, entries * sizeof *matrix);
    if (gs_has_class_predictors(chunk->design.family) && information.kind != GS_GRAM)
        return gs_add_class_information(&information.rows, information.sandwich_weights, matrix,
                                        arena, call);
    GS_TRY(add_coefficients(&information, matrix, call));
    if (information.components > 1)
        GS_TRY(add_aux_entries(&information, matrix, arena, call));
    for (size_t at = 0; information.sandwich_weights && at < entries; at++)
        matrix[at] *= chunk->design.y_scale * chunk->design.y_scale;
    return GS_OK;
}
