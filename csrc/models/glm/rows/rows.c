/* Computes the linear predictors of all the rows, and runs visitors over their tiles in
 * parallel. */
#include "models/glm/rows/rows.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "models/glm/passes/passes.h"
#include "models/glm/visit.h"

GS_SIMD_VARIANTS(gs_terms_loops, gs_terms_loops);

enum { TASK_TILES = 64 };

static const gs_terms_loops *loops(void) {
    return GS_SIMD_CHOOSE(gs_terms_loops, GS_COMPUTE_DOUBLE);
}

typedef struct {
    const gs_glm_rows *rows;
    const double *standardized;
} completion;

static void add_constant_and_offset(void *context, size_t tile, size_t worker) {
    (void)worker;
    const completion *c = context;
    const gs_glm_design *design = &c->rows->model->design;
    const gs_row_data *row_data = &c->rows->model->row_data;
    const double *total_offset = row_data->total_offset;
    size_t width = design->predictors;
    for (size_t k = 0; k < width; k++) {
        double *eta = c->rows->eta + (tile * width + k) * GS_TILE_ROWS;
        double constant = c->standardized[k * (design->columns + 1)];
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            eta[i] = eta[i] * design->y_scale +
                     (constant +
                      (total_offset ? total_offset[(tile * GS_TILE_ROWS + i) * width + k] : 0));
        for (size_t i = 0; row_data->row_flags && i < GS_TILE_ROWS; i++)
            eta[i] =
                gs_row_has_flag(row_data, tile * GS_TILE_ROWS + i, GS_ROW_BAD_X) ? NAN : eta[i];
    }
}

typedef struct {
    size_t count;
    const double *coef_blocks;
    bool wants_squares;
    double *result;
} multiplication;

static gs_status multiply_chunk(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    const multiplication *m = context;
    return gs_glm_products(&chunk->design, m->count, m->coef_blocks, m->wants_squares,
                           m->result + first * (m->wants_squares ? 1 : m->count), call);
}

gs_status gs_glm_row_products(const gs_glm *model, size_t count, const double *coef_blocks,
                              bool wants_squares, double *result, gs_call *call) {
    return gs_glm_visit(model, multiply_chunk,
                        &(multiplication){count, coef_blocks, wants_squares, result}, call);
}

void gs_glm_column_coefficients(const gs_glm_design *design, const double *standardized,
                                double *coef_blocks) {
    for (size_t j = 0; j < gs_glm_coefficient_count(design); j++)
        coef_blocks[j] = j % (design->columns + 1) ? standardized[j] / design->y_scale : 0;
}

/* The device multiplies the columns by their coefficients. The host adds the constant and the
 * offset. */
gs_status gs_glm_rows_init(gs_glm_rows *rows, const gs_glm *model, const double *standardized,
                           gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t count = gs_glm_coefficient_count(design);
    *rows = (gs_glm_rows){.model = model};
    rows->eta = gs_arena_alloc_raw(arena, design->tiles * GS_TILE_ROWS * design->predictors,
                                   sizeof(double));
    rows->row_parameters =
        gs_arena_doubles(arena, GS_ROW_PARAMETERS(gs_glm_cutpoint_count(design)));
    double *coef_blocks = gs_arena_doubles(arena, count);
    GS_TRY(gs_arena_check(arena, call));
    gs_glm_row_parameters(design, standardized, 0, rows->row_parameters);
    gs_glm_column_coefficients(design, standardized, coef_blocks);
    GS_TRY(gs_glm_row_products(model, design->predictors, coef_blocks, false, rows->eta, call));
    return gs_parallel_steps(design->tiles, TASK_TILES, add_constant_and_offset,
                             &(completion){rows, standardized}, call);
}

void gs_glm_open_tile(const gs_glm_rows *rows, size_t number, gs_glm_tile *tile) {
    const gs_glm *model = rows->model;
    const gs_row_data *row_data = &model->row_data;
    size_t first = number * GS_TILE_ROWS;
    tile->model = model;
    tile->first = first;
    tile->count = gs_min(GS_TILE_ROWS, model->design.rows - first);
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        tile->scaled_weights[i] = i < tile->count && gs_is_active_row(row_data, first + i)
                                      ? gs_scaled_weight(row_data, first + i)
                                      : 0;
    for (size_t i = 0; model->design.subsets && i < tile->count; i++)
        if (!gs_is_in_subset(row_data->folds[first + i], model->design.subsets[0]))
            tile->scaled_weights[i] = 0;
    if (!rows->eta)
        return;
    const double *trials = row_data->values[GS_DATA_TRIALS];
    tile->input = (gs_tile_input){row_data->values[GS_DATA_Y] + first,
                                  trials ? trials + first : NULL,
                                  rows->eta + first * model->design.predictors,
                                  rows->row_parameters,
                                  NULL,
                                  0};
    loops()->find(&model->design, &tile->input, &tile->terms);
}

void gs_tile_probabilities(const gs_glm_tile *tile, size_t predictor, double *probabilities) {
    double scores[GS_TILE_ROWS];
    loops()->find_class(&tile->input, &tile->terms, predictor, probabilities, scores);
}

void gs_tile_scores(const gs_glm_tile *tile, size_t component, double *scores) {
    const gs_tile_terms *terms = &tile->terms;
    const gs_family *family = tile->model->design.family;
    if (gs_has_class_predictors(family)) {
        double probabilities[GS_TILE_ROWS];
        loops()->find_class(&tile->input, terms, component, probabilities, scores);
    } else if (gs_has_cutpoints(family) && component > 0) {
        /* Component c is the lower cutpoint of class c, and the upper cutpoint of class c - 1. */
        const double *y = tile->input.y, number = (double)component;
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            scores[i] = y[i] == number - 1 ? terms->aux_score[i]
                        : y[i] == number   ? -terms->score[i] - terms->aux_score[i]
                                           : 0;
    } else {
        memcpy(scores, component ? terms->aux_score : terms->score, sizeof terms->score);
    }
}

/* A run of a visitor over a range of tiles. */
typedef struct {
    const gs_glm_rows *rows;
    gs_tile_visitor *visit;
    const void *context;
    size_t first_tile, end_tile;
    double *values;
    size_t tile_step, task_step; /* how far `out` advances for each tile, and for each task */
    char *piece;                 /* for an upload: the memory to fill */
    size_t count;                /* for an upload: the number of values for each row */
} walk;

static void walk_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const walk *w = context;
    gs_dtype compute = w->rows->model->design.compute;
    size_t first = w->first_tile + task * TASK_TILES, size = w->count * GS_TILE_ROWS;
    for (size_t number = first; number < gs_min(first + TASK_TILES, w->end_tile); number++) {
        gs_glm_tile tile;
        gs_glm_open_tile(w->rows, number, &tile);
        if (!w->piece) {
            w->visit(w->context, &tile, w->values + number * w->tile_step + task * w->task_step);
            continue;
        }
        double vectors[GS_MAX_ROW_VECTORS * GS_TILE_ROWS];
        w->visit(w->context, &tile, vectors);
        gs_convert(gs_packed_run(vectors, GS_FLOAT64), size, compute,
                   w->piece + (number - w->first_tile) * size * gs_dtypes[compute].size);
    }
}

static gs_status run_walk(walk *w, gs_call *call) {
    return gs_parallel(gs_divide_up(w->end_tile - w->first_tile, TASK_TILES), walk_task, w, call);
}

gs_status gs_glm_write_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                            size_t width, double *values, gs_call *call) {
    return run_walk(&(walk){rows, visit, context, 0, rows->model->design.tiles, values,
                            .tile_step = width * GS_TILE_ROWS},
                    call);
}

gs_status gs_glm_sum_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                          size_t count, double *sums, gs_call *call) {
    size_t tiles = rows->model->design.tiles, tasks = gs_divide_up(tiles, TASK_TILES);
    gs_arena arena = {0};
    double *partials = gs_arena_doubles(&arena, tasks * GS_MAX_ROW_SUMS);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = run_walk(
            &(walk){rows, visit, context, 0, tiles, partials, .task_step = GS_MAX_ROW_SUMS}, call);
    memset(sums, 0, count * sizeof *sums);
    for (size_t task = 0; status == GS_OK && task < tasks; task++)
        for (size_t i = 0; i < count; i++)
            sums[i] += partials[task * GS_MAX_ROW_SUMS + i];
    gs_arena_free(&arena);
    return status;
}

static gs_status upload_piece(void *context, void *piece, size_t offset, size_t bytes,
                              gs_call *call) {
    walk *w = context;
    size_t size = w->count * GS_TILE_ROWS * gs_dtypes[w->rows->model->design.compute].size;
    w->piece = piece;
    w->first_tile = offset / size;
    w->end_tile = (offset + bytes) / size;
    return run_walk(w, call);
}

gs_status gs_glm_upload_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                             size_t count, gs_buffer *buffer, gs_call *call) {
    const gs_glm_design *design = &rows->model->design;
    GS_TRY(gs_glm_allocate_rows(design, count, buffer, call));
    walk w = {rows, visit, context, .count = count};
    return gs_buffer_produce(
        buffer, &(gs_stream){0, buffer->bytes, buffer->bytes / design->tiles, upload_piece, &w},
        call);
}

gs_status gs_glm_project_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                              size_t count, double *coef_blocks, gs_call *call) {
    gs_buffer vectors;
    gs_status status = gs_glm_upload_rows(rows, visit, context, count, &vectors, call);
    if (status == GS_OK)
        status = gs_glm_project(&rows->model->design, &vectors, count, coef_blocks, call);
    gs_buffer_release(&vectors);
    return status;
}
