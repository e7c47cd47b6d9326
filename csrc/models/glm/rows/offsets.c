/* The device multiplies by X and by X'. In between, the host adds the offsets and finds the rows'
 * terms, as the offsets come from the host and their scores go back to it. */
#include "models/glm/rows/offsets.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "kernels/math/glm/row.h"
#include "models/glm/passes/passes.h"
#include "models/glm/rows/rows.h"
#include "models/glm/visit.h"

enum { TASK_TILES = 32 };

/* Some of the vectors, on one row chunk. */
typedef struct {
    const gs_glm *chunk;
    size_t count;
    const double *standardized;
    gs_offsets offsets; /* from the chunk's first row */
    size_t offset_step; /* from one vector's offset to the next */
    double *totals;

    double *products; /* in tiles, with a column for each vector and predictor */
    double *row_parameters;
    double *partials;   /* for each task and vector: the value, and the auxiliary scores */
    size_t first_block; /* the first of the columns of scores that are being projected */
    size_t block_count;
} batch;

static size_t row_parameter_count(const gs_glm_design *design) {
    return GS_ROW_PARAMETERS(gs_glm_cutpoint_count(design));
}

static double weighted_sum(const gs_glm_tile *tile, const double *terms) {
    double sum = 0;
    for (size_t i = 0; i < tile->count; i++)
        sum += gs_times(tile->scaled_weights[i], terms[i]);
    return sum;
}

/* Turns one vector's products in a tile into its linear predictors. */
static void complete_predictors(const batch *b, size_t vector, size_t number,
                                const double *log_exposure, double *eta) {
    const gs_glm_design *design = &b->chunk->design;
    size_t width = design->predictors, first = number * GS_TILE_ROWS,
           rows = gs_min(GS_TILE_ROWS, design->rows - first);
    const double *offset = b->offsets.values + vector * b->offset_step + first * width,
                 *standardized = b->standardized + vector * gs_glm_standardized_size(design);
    for (size_t k = 0; k < width; k++, eta += GS_TILE_ROWS) {
        double constant = standardized[k * (design->columns + 1)];
        for (size_t i = 0; i < rows; i++)
            eta[i] =
                eta[i] * design->y_scale + (constant + offset[i * width + k] + log_exposure[i]);
    }
}

static void add_terms(const gs_glm_tile *tile, double *row_scores, double *sums) {
    const gs_glm_design *design = &tile->model->design;
    size_t width = design->predictors;
    double scores[GS_TILE_ROWS];
    sums[0] += weighted_sum(tile, tile->terms.value);
    for (size_t k = 0; k < width; k++) {
        gs_tile_scores(tile, k, scores);
        for (size_t i = 0; i < tile->count; i++)
            row_scores[(tile->first + i) * width + k] =
                gs_times(tile->scaled_weights[i], scores[i]);
    }
    bool has_aux = gs_has_cutpoints(design->family) || gs_has_aux_in_deviance(design->family);
    for (size_t e = 0; has_aux && e < design->aux_count; e++) {
        gs_tile_scores(tile, width + e, scores);
        sums[1 + e] += weighted_sum(tile, scores);
    }
}

static void terms_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const batch *b = context;
    const gs_glm_design *design = &b->chunk->design;
    const double *exposure = b->chunk->row_data.values[GS_DATA_EXPOSURE];
    size_t end = gs_min((task + 1) * TASK_TILES, design->tiles),
           tile_size = design->predictors * GS_TILE_ROWS;
    double log_exposure[GS_TILE_ROWS] = {0};
    for (size_t number = task * TASK_TILES; number < end; number++) {
        for (size_t i = 0; exposure && i < GS_TILE_ROWS; i++)
            log_exposure[i] = log(exposure[number * GS_TILE_ROWS + i]);
        for (size_t vector = 0; vector < b->count; vector++) {
            double *eta = b->products + (number * b->count + vector) * tile_size;
            complete_predictors(b, vector, number, log_exposure, eta);
            /* The other vectors' predictors lie between this one's tiles, so its rows have a
             * different origin for each tile. */
            gs_glm_rows rows = {b->chunk, eta - number * tile_size,
                                b->row_parameters + vector * row_parameter_count(design)};
            gs_glm_tile tile;
            gs_glm_open_tile(&rows, number, &tile);
            add_terms(&tile, b->offsets.scores + vector * b->offset_step,
                      b->partials + (task * b->count + vector) * (1 + design->aux_count));
        }
    }
}

static void add_partials(const batch *b, size_t tasks) {
    const gs_glm_design *design = &b->chunk->design;
    const double *partial = b->partials;
    for (size_t task = 0; task < tasks; task++)
        for (size_t vector = 0; vector < b->count; vector++) {
            double *totals = b->totals + vector * gs_glm_total_count(design);
            totals[GS_VALUE_TOTAL] += *partial++;
            for (size_t e = 0; e < design->aux_count; e++)
                totals[GS_CONSTANT_TOTAL + gs_glm_coefficient_count(design) + e] += *partial++;
        }
}

static void copy_scores(const void *context, const gs_glm_tile *tile, double *out) {
    const batch *b = context;
    size_t width = tile->model->design.predictors;
    for (size_t block = b->first_block; block < b->first_block + b->block_count; block++) {
        const double *scores = b->offsets.scores + block / width * b->offset_step +
                               tile->first * width + block % width;
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            *out++ = i < tile->count ? scores[i * width] : 0;
    }
}

/* `coef_blocks` is scratch, with a block for each vector and predictor. */
static gs_status add_gradients(batch *b, double *coef_blocks, gs_call *call) {
    const gs_glm_design *design = &b->chunk->design;
    size_t blocks = b->count * design->predictors, size = gs_glm_coefficient_count(design);
    for (b->first_block = 0; b->first_block < blocks; b->first_block += b->block_count) {
        b->block_count = gs_min(GS_MAX_ROW_VECTORS, blocks - b->first_block);
        GS_TRY(gs_glm_project_rows(&(gs_glm_rows){.model = b->chunk}, copy_scores, b,
                                   b->block_count,
                                   coef_blocks + b->first_block * (design->columns + 1), call));
    }
    for (size_t vector = 0; vector < b->count; vector++)
        for (size_t j = 0; j < size; j++)
            b->totals[vector * gs_glm_total_count(design) + GS_CONSTANT_TOTAL + j] +=
                coef_blocks[vector * size + j];
    return GS_OK;
}

static gs_status add_batch(batch *b, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &b->chunk->design;
    size_t blocks = b->count * design->predictors, size = gs_glm_coefficient_count(design),
           tasks = gs_divide_up(design->tiles, TASK_TILES);
    double *coef_blocks = gs_arena_doubles(arena, b->count * size);
    b->products = gs_arena_alloc_raw(arena, design->tiles * GS_TILE_ROWS * blocks, sizeof(double));
    b->row_parameters = gs_arena_doubles(arena, b->count * row_parameter_count(design));
    b->partials = gs_arena_doubles(arena, tasks * b->count * (1 + design->aux_count));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t vector = 0; vector < b->count; vector++) {
        const double *standardized = b->standardized + vector * gs_glm_standardized_size(design);
        gs_glm_row_parameters(design, standardized, 0,
                              b->row_parameters + vector * row_parameter_count(design));
        gs_glm_column_coefficients(design, standardized, coef_blocks + vector * size);
    }
    GS_TRY(gs_glm_products(design, blocks, coef_blocks, false, b->products, call));
    GS_TRY(gs_parallel(tasks, terms_task, b, call));
    add_partials(b, tasks);
    return add_gradients(b, coef_blocks, call);
}

static gs_status add_chunk(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    const batch *all = context;
    const gs_glm_design *design = &chunk->design;
    size_t max_count = gs_max(GS_MAX_ROW_VECTORS / design->predictors, 1);
    for (size_t done = 0; done < all->count; done += max_count) {
        size_t start = done * all->offset_step + first * design->predictors;
        batch b = {.chunk = chunk,
                   .count = gs_min(max_count, all->count - done),
                   .standardized = all->standardized + done * gs_glm_standardized_size(design),
                   .offsets = {all->offsets.values + start, all->offsets.scores + start},
                   .offset_step = all->offset_step,
                   .totals = all->totals + done * gs_glm_total_count(design)};
        gs_arena arena = {0};
        gs_status status = add_batch(&b, &arena, call);
        gs_arena_free(&arena);
        GS_TRY(status);
    }
    return GS_OK;
}

gs_status gs_glm_offset_totals(const gs_glm *model, size_t count, const double *standardized,
                               gs_offsets offsets, double *totals, gs_call *call) {
    const gs_glm_design *design = &model->design;
    memset(totals, 0, count * gs_glm_total_count(design) * sizeof *totals);
    batch all = {.count = count,
                 .standardized = standardized,
                 .offsets = offsets,
                 .offset_step = design->rows * design->predictors,
                 .totals = totals};
    return gs_glm_visit(model, add_chunk, &all, call);
}
