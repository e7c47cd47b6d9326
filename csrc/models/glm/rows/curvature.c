/* With one weight for each row, the device does all the work. For a family with classes, it
 * supplies the predictors and sums the results, and the host applies each row's small matrix. */
#include "models/glm/rows/curvature.h"

#include <string.h>

#include "kernels/math/glm/multinomial.h"
#include "kernels/math/glm/row.h"
#include "models/glm/passes/passes.h"

/* An ordinal row has an entry for its predictor, its lower cutpoint and its upper cutpoint. */
enum { PREDICTOR, LOWER, UPPER, ORDINAL_ENTRIES };

void gs_row_curvature_release(gs_row_curvature *curvature) {
    gs_buffer_release(&curvature->weights);
    gs_arena_free(&curvature->arena);
    *curvature = (gs_row_curvature){0};
}

static bool has_one_weight(const gs_glm *chunk, const gs_query *query) {
    return query->information == GS_GRAM || query->information == GS_WEIGHTED_GRAM ||
           !gs_has_classes(chunk->design.family);
}

static void mark_active(const void *context, const gs_glm_tile *tile, double *out) {
    (void)context;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] = tile->scaled_weights[i] > 0;
}

static void weigh_trials(const void *context, const gs_glm_tile *tile, double *out) {
    (void)context;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] = gs_times(tile->scaled_weights[i],
                          gs_data_or_one(&tile->model->row_data, GS_DATA_TRIALS, tile->first + i));
}

static void weigh_scores(const void *context, const gs_glm_tile *tile, double *out) {
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] = gs_times(gs_information_weight(context, tile, i),
                          tile->terms.score[i] * tile->terms.score[i]);
}

static gs_status prepare_scores(gs_row_curvature *c, const gs_glm *chunk, const gs_query *query,
                                gs_call *call) {
    gs_information information;
    GS_TRY(gs_information_init(&information, chunk, query, &c->arena, call));
    return gs_glm_upload_rows(&information.rows, weigh_scores, &information, 1, &c->weights, call);
}

static gs_status prepare(gs_row_curvature *c, const gs_glm *chunk, const gs_query *query,
                         gs_call *call) {
    c->rows.model = chunk;
    if (c->is_set)
        return GS_OK;
    if (query->information == GS_GRAM)
        GS_TRY(gs_glm_upload_rows(&c->rows, mark_active, NULL, 1, &c->weights, call));
    else if (query->information == GS_WEIGHTED_GRAM)
        GS_TRY(gs_glm_upload_rows(&c->rows, weigh_trials, NULL, 1, &c->weights, call));
    else if (query->information == GS_SCORE_PRODUCTS)
        GS_TRY(prepare_scores(c, chunk, query, call));
    else if (has_one_weight(chunk, query))
        GS_TRY(gs_glm_row_weights(&chunk->design, query->standardized,
                                  query->information == GS_EXPECTED, &c->weights, call));
    else
        GS_TRY(gs_glm_rows_init(&c->rows, chunk, query->standardized, &c->arena, call));
    c->is_set = true;
    return GS_OK;
}

/* `count` of the `width` columns of a tiled matrix on the host, from column `first` on. */
typedef struct {
    const double *values;
    size_t width, first, count;
} tiled_columns;

static void copy_columns(const void *context, const gs_glm_tile *tile, double *out) {
    const tiled_columns *c = context;
    memcpy(out, c->values + tile->first * c->width + c->first * GS_TILE_ROWS,
           c->count * GS_TILE_ROWS * sizeof *out);
}

/* Adds the rows' entries for their lower and upper cutpoints to those cutpoints' sums. */
static void sum_by_cutpoint(const gs_glm *chunk, const double *entries, double *sums) {
    const double *y = chunk->row_data.values[GS_DATA_Y];
    for (size_t row = 0; row < chunk->design.rows; row++) {
        if (!gs_is_active_row(&chunk->row_data, row))
            continue;
        size_t class = (size_t)y[row], i = row % GS_TILE_ROWS;
        const double *entry = entries + (row - i) * ORDINAL_ENTRIES + i;
        if (class > 0)
            sums[class - 1] += entry[(size_t)LOWER * GS_TILE_ROWS];
        if (class < chunk->design.aux_count)
            sums[class] += entry[(size_t)UPPER * GS_TILE_ROWS];
    }
}

typedef struct {
    const double *changes;   /* of the rows' predictors, in tiles */
    const double *cutpoints; /* their changes */
} direction;

static void multiply_softmax(const void *context, const gs_glm_tile *tile, double *out) {
    size_t predictors = tile->model->design.predictors;
    const double *changes = ((const direction *)context)->changes + tile->first * predictors;
    double mean[GS_TILE_ROWS] = {0};
    for (size_t k = 0, at = 0; k < predictors; k++) {
        gs_tile_probabilities(tile, k, out + at);
        for (size_t i = 0; i < GS_TILE_ROWS; i++, at++)
            mean[i] += out[at] * changes[at];
    }
    for (size_t k = 0, at = 0; k < predictors; k++)
        for (size_t i = 0; i < GS_TILE_ROWS; i++, at++)
            out[at] = gs_times(tile->scaled_weights[i], out[at] * (changes[at] - mean[i]));
}

/* A row's terms are derivatives by eta and by its upper cutpoint. Raising the lower cutpoint is the
 * same as lowering both of those. */
static void multiply_ordinal(const void *context, const gs_glm_tile *tile, double *out) {
    const direction *d = context;
    const gs_tile_terms *terms = &tile->terms;
    double *lowers = out + (size_t)LOWER * GS_TILE_ROWS, *uppers = lowers + GS_TILE_ROWS;
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        double weight = tile->scaled_weights[i];
        size_t class = weight > 0 ? (size_t)tile->input.y[i] : 0;
        double lower = class > 0 ? d->cutpoints[class - 1] : 0;
        double eta = d->changes[tile->first + i] - lower;
        double upper = (class < tile->model->design.aux_count ? d->cutpoints[class] : 0) - lower;
        out[i] = gs_times(weight, terms->weight[i] * eta + terms->cross_weight[i] * upper);
        uppers[i] = gs_times(weight, terms->cross_weight[i] * eta + terms->aux_weight[i] * upper);
        lowers[i] = -out[i] - uppers[i];
    }
}

static gs_status multiply_with_classes(const gs_glm_rows *rows, const double *vector,
                                       double *answer, gs_arena *arena, gs_call *call) {
    const gs_glm *chunk = rows->model;
    const gs_glm_design *design = &chunk->design;
    bool is_ordinal = gs_has_cutpoints(design->family);
    size_t predictors = design->predictors, width = is_ordinal ? ORDINAL_ENTRIES : predictors;
    size_t padded = design->tiles * GS_TILE_ROWS, count = gs_glm_coefficient_count(design);
    double *changes = gs_arena_alloc_raw(arena, padded * predictors, sizeof(double));
    double *entries = gs_arena_alloc_raw(arena, padded * width, sizeof(double));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_products(design, predictors, vector, false, changes, call));
    GS_TRY(gs_glm_write_rows(rows, is_ordinal ? multiply_ordinal : multiply_softmax,
                             &(direction){changes, vector + count}, width, entries, call));
    for (size_t k = 0; k < predictors; k += GS_MAX_ROW_VECTORS) {
        tiled_columns batch = {entries, width, k, gs_min(GS_MAX_ROW_VECTORS, predictors - k)};
        GS_TRY(gs_glm_project_rows(&(gs_glm_rows){.model = chunk}, copy_columns, &batch,
                                   batch.count, answer + k * (design->columns + 1), call));
    }
    if (is_ordinal)
        sum_by_cutpoint(chunk, entries, answer + count);
    return GS_OK;
}

typedef gs_status curvature_answer(const gs_row_curvature *c, const gs_query *query, double *answer,
                                   gs_arena *arena, gs_call *call);

static gs_status multiply(const gs_row_curvature *c, const gs_query *query, double *answer,
                          gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &c->rows.model->design;
    const double *vector = query->standardized + gs_glm_standardized_size(design);
    if (!has_one_weight(c->rows.model, query))
        return multiply_with_classes(&c->rows, vector, answer, arena, call);
    for (size_t at = 0; at < gs_glm_coefficient_count(design); at += design->columns + 1)
        GS_TRY(gs_glm_multiply_gram(design, &c->weights, vector + at, answer + at, call));
    for (size_t j = 0; query->information == GS_SCORE_PRODUCTS && j <= design->columns; j++)
        answer[j] *= design->y_scale * design->y_scale; /* see gs_information */
    return GS_OK;
}

/* Each class's p (1 - p), with the reference class last. */
static void weigh_softmax(const void *context, const gs_glm_tile *tile, double *out) {
    (void)context;
    size_t predictors = tile->model->design.predictors;
    for (size_t k = 0, at = 0; k <= predictors; k++)
        for (size_t i = 0; i < GS_TILE_ROWS; i++, at++) {
            gs_softmax softmax = {tile->terms.max_eta[i], tile->terms.other_odds[i], 0};
            double eta = k < predictors ? tile->input.eta[at] : 0;
            double probability = gs_softmax_probability(softmax, eta);
            out[at] = gs_times(tile->scaled_weights[i],
                               probability * gs_softmax_complement(softmax, eta, probability));
        }
}

static void weigh_ordinal(const void *context, const gs_glm_tile *tile, double *out) {
    (void)context;
    const gs_tile_terms *terms = &tile->terms;
    double *lowers = out + (size_t)LOWER * GS_TILE_ROWS, *uppers = lowers + GS_TILE_ROWS;
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        out[i] = gs_times(tile->scaled_weights[i], terms->weight[i]);
        uppers[i] = gs_times(tile->scaled_weights[i], terms->aux_weight[i]);
        lowers[i] =
            out[i] + uppers[i] + 2 * gs_times(tile->scaled_weights[i], terms->cross_weight[i]);
    }
}

static gs_status sum_moments(const gs_glm_design *design, const gs_buffer *weights, double *moments,
                             gs_call *call) {
    GS_TRY(gs_glm_project(design, weights, 1, moments, call));
    return gs_glm_gram_diagonal(design, weights, moments + design->columns + 1, call);
}

static gs_status find_moments(const gs_row_curvature *c, const gs_query *query, double *answer,
                              gs_arena *arena, gs_call *call) {
    const gs_glm *chunk = c->rows.model;
    const gs_glm_design *design = &chunk->design;
    if (has_one_weight(chunk, query))
        return sum_moments(design, &c->weights, answer, call);
    bool is_ordinal = gs_has_cutpoints(design->family);
    size_t blocks = gs_moment_blocks(design), width = is_ordinal ? ORDINAL_ENTRIES : blocks;
    double *entries =
        gs_arena_alloc_raw(arena, design->tiles * GS_TILE_ROWS * width, sizeof(double));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_write_rows(&c->rows, is_ordinal ? weigh_ordinal : weigh_softmax, NULL, width,
                             entries, call));
    for (size_t k = 0; k < blocks; k++, answer += 2 * (design->columns + 1)) {
        gs_buffer weights;
        gs_status status =
            gs_glm_upload_rows(&(gs_glm_rows){.model = chunk}, copy_columns,
                               &(tiled_columns){entries, width, k, 1}, 1, &weights, call);
        if (status == GS_OK)
            status = sum_moments(design, &weights, answer, call);
        gs_buffer_release(&weights);
        GS_TRY(status);
    }
    if (is_ordinal)
        sum_by_cutpoint(chunk, entries, answer);
    return GS_OK;
}

static gs_status answer_by(curvature_answer *find, const gs_glm *chunk, const gs_query *query,
                           double *answer, gs_arena *arena, gs_call *call) {
    gs_row_curvature temporary = {0}, *c = query->kept ? query->kept : &temporary;
    memset(answer, 0, gs_answer_size(&chunk->design, query) * sizeof *answer);
    gs_status status = prepare(c, chunk, query, call);
    if (status == GS_OK)
        status = find(c, query, answer, arena, call);
    gs_row_curvature_release(&temporary);
    return status;
}

gs_status gs_chunk_curvature_product(const gs_glm *chunk, const gs_query *query, double *answer,
                                     gs_arena *arena, gs_call *call) {
    return answer_by(multiply, chunk, query, answer, arena, call);
}

gs_status gs_chunk_curvature_moments(const gs_glm *chunk, const gs_query *query, double *answer,
                                     gs_arena *arena, gs_call *call) {
    return answer_by(find_moments, chunk, query, answer, arena, call);
}
