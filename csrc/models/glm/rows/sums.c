/* The sums over rows for Firth's term, the starting values, the auxiliary parameter, Pearson's
 * statistic and the counts of events. */
#include "models/glm/rows/sums.h"

#include <math.h>
#include <string.h>

#include "kernels/math/glm/row.h"
#include "models/glm/rows/probe.h"
#include "models/glm/rows/results.h"

/* Firth's adjustment to a row's score: half its leverage, times the derivative of the log of its
 * working weight. */
static void write_adjustment(const void *context, const gs_glm_tile *tile, double *out) {
    const double *leverage = (const double *)context + tile->first;
    const gs_distribution *distribution = tile->model->design.family->distribution;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] = gs_times(leverage[i] / 2, distribution->log_weight_d1(tile->input.eta[i]));
}

gs_status gs_chunk_firth(const gs_glm *chunk, const gs_query *query, double *answer,
                         gs_arena *arena, gs_call *call) {
    double *leverage = gs_arena_doubles(arena, chunk->design.tiles * GS_TILE_ROWS);
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, chunk, query->standardized, arena, call));
    GS_TRY(gs_glm_leverage(&rows, query->hat, leverage, call));
    return gs_glm_project_rows(&rows, write_adjustment, leverage, 1, answer, call);
}

typedef struct {
    double centre;
    size_t predictor;
} offset_residual;

static void write_offset_residuals(const void *context, const gs_glm_tile *tile, double *out) {
    const offset_residual *e = context;
    const double *total_offset = tile->model->row_data.total_offset;
    size_t width = tile->model->design.predictors;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] =
            tile->scaled_weights[i] > 0
                ? e->centre -
                      (total_offset ? total_offset[(tile->first + i) * width + e->predictor] : 0)
                : 0;
}

static void write_residuals(const void *context, const gs_glm_tile *tile, double *out) {
    memcpy(out, (const double *)context + tile->first, GS_TILE_ROWS * sizeof *out);
}

gs_status gs_chunk_residual_product(const gs_glm *chunk, const gs_query *query, double *answer,
                                    gs_arena *arena, gs_call *call) {
    if (query->probe) {
        double *residuals;
        GS_TRY(gs_probe_residuals(chunk, query, arena, &residuals, call));
        memset(answer, 0, gs_glm_coefficient_count(&chunk->design) * sizeof *answer);
        return gs_glm_project_rows(&(gs_glm_rows){.model = chunk}, write_residuals, residuals, 1,
                                   answer, call);
    }
    for (size_t k = 0; k < chunk->design.predictors; k++)
        GS_TRY(gs_glm_project_rows(&(gs_glm_rows){.model = chunk}, write_offset_residuals,
                                   &(offset_residual){query->centre, k}, 1,
                                   answer + k * (chunk->design.columns + 1), call));
    return GS_OK;
}

static void add_aux_terms(const void *context, const gs_glm_tile *tile, double *sums) {
    (void)context;
    double d1 = 0, neg_d2 = 0;
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        d1 += gs_times(tile->scaled_weights[i], tile->terms.aux_score[i]);
        neg_d2 += gs_times(tile->scaled_weights[i], tile->terms.aux_weight[i]);
    }
    sums[0] += d1;
    sums[1] += neg_d2;
}

gs_status gs_sum_aux_derivatives(const gs_glm_rows *rows, double aux, double *answer,
                                 gs_call *call) {
    rows->row_parameters[0] = aux;
    rows->row_parameters[1] = log(aux);
    return gs_glm_sum_rows(rows, add_aux_terms, NULL, 2, answer, call);
}

gs_status gs_chunk_aux_derivatives(const gs_glm *chunk, const gs_query *query, double *answer,
                                   gs_arena *arena, gs_call *call) {
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, chunk, query->standardized, arena, call));
    return gs_sum_aux_derivatives(&rows, gs_glm_scalar_aux(chunk, query->standardized), answer,
                                  call);
}

static void add_squares(const void *context, const gs_glm_tile *tile, double *sums) {
    (void)context;
    double sum = 0;
    for (size_t i = 0; i < tile->count; i++) {
        if (tile->scaled_weights[i] == 0)
            continue;
        double residual = gs_residual(GS_ROW_PEARSON_RESIDUAL, tile, i);
        sum +=
            gs_times(gs_data_or_one(&tile->model->row_data, GS_DATA_FREQUENCIES, tile->first + i),
                     residual * residual);
    }
    sums[0] += sum;
}

gs_status gs_chunk_pearson(const gs_glm *chunk, const gs_query *query, double *answer,
                           gs_arena *arena, gs_call *call) {
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, chunk, query->standardized, arena, call));
    return gs_glm_sum_rows(&rows, add_squares, NULL, 1, answer, call);
}

static void mark_events(const void *context, const gs_glm_tile *tile, double *out) {
    (void)context;
    const gs_row_data *row_data = &tile->model->row_data;
    for (size_t i = 0, row = tile->first; i < GS_TILE_ROWS; i++, row++)
        out[i] = tile->scaled_weights[i] > 0 && row_data->values[GS_DATA_Y][row] > 0;
    for (size_t i = 0, row = tile->first;
         gs_event_sides(&tile->model->design) > 1 && i < GS_TILE_ROWS; i++, row++)
        out[GS_TILE_ROWS + i] =
            tile->scaled_weights[i] > 0 &&
            row_data->values[GS_DATA_Y][row] < gs_data_or_one(row_data, GS_DATA_TRIALS, row);
}

gs_status gs_chunk_event_counts(const gs_glm *chunk, const gs_query *query, double *answer,
                                gs_arena *arena, gs_call *call) {
    (void)query, (void)arena;
    return gs_glm_project_rows(&(gs_glm_rows){.model = chunk}, mark_events, NULL,
                               gs_event_sides(&chunk->design), answer, call);
}
