#include "models/glm/rows/sums.h"

#include <math.h>
#include <string.h>

#include "kernels/math/glm/row.h"
#include "models/glm/rows/probe.h"
#include "models/glm/rows/results.h"

/* Half the leverage times the derivative of the log of the row's weight. */
static void write_adjustment(const void *context, const gs_glm_tile *tile, double *out) {
    const double *leverage = (const double *)context + tile->first;
    const gs_distribution *distribution = tile->model->design.family->distribution;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] = gs_times(leverage[i] / 2, distribution->log_weight_d1(tile->input.eta[i]));
}

gs_status gs_block_firth(const gs_glm *block, const gs_query *query, double *answer,
                         gs_arena *arena, gs_call *call) {
    double *leverage = gs_arena_doubles(arena, block->design.tiles * GS_TILE_ROWS);
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, block, query->stored, arena, call));
    GS_TRY(gs_glm_leverage(&rows, query->hat, leverage, call));
    return gs_glm_project_rows(&rows, write_adjustment, leverage, 1, answer, call);
}

typedef struct {
    double centre;
    size_t predictor;
} excess;

static void write_excess(const void *context, const gs_glm_tile *tile, double *out) {
    const excess *e = context;
    const double *shifts = tile->model->sides.shifts;
    size_t width = tile->model->design.predictors;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] = tile->multipliers[i] > 0
                     ? e->centre - (shifts ? shifts[(tile->first + i) * width + e->predictor] : 0)
                     : 0;
}

static void write_residuals(const void *context, const gs_glm_tile *tile, double *out) {
    memcpy(out, (const double *)context + tile->first, GS_TILE_ROWS * sizeof *out);
}

gs_status gs_block_excess(const gs_glm *block, const gs_query *query, double *answer,
                          gs_arena *arena, gs_call *call) {
    if (query->probe) {
        double *residuals;
        GS_TRY(gs_probe_residuals(block, query, arena, &residuals, call));
        memset(answer, 0, gs_glm_coefficient_count(&block->design) * sizeof *answer);
        return gs_glm_project_rows(&(gs_glm_rows){.model = block}, write_residuals, residuals, 1,
                                   answer, call);
    }
    for (size_t k = 0; k < block->design.predictors; k++)
        GS_TRY(gs_glm_project_rows(&(gs_glm_rows){.model = block}, write_excess,
                                   &(excess){query->centre, k}, 1,
                                   answer + k * (block->design.columns + 1), call));
    return GS_OK;
}

static void add_shape_terms(const void *context, const gs_glm_tile *tile, double *sums) {
    (void)context;
    double slope = 0, bend = 0;
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        slope += gs_times(tile->multipliers[i], tile->terms.extra_score[i]);
        bend += gs_times(tile->multipliers[i], tile->terms.extra_weight[i]);
    }
    sums[0] += slope;
    sums[1] += bend;
}

gs_status gs_sum_by_shape(const gs_glm_rows *rows, double shape, double *answer, gs_call *call) {
    rows->settings[0] = shape;
    rows->settings[1] = log(shape);
    return gs_glm_sum_rows(rows, add_shape_terms, NULL, 2, answer, call);
}

gs_status gs_block_shape(const gs_glm *block, const gs_query *query, double *answer,
                         gs_arena *arena, gs_call *call) {
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, block, query->stored, arena, call));
    return gs_sum_by_shape(&rows, gs_glm_shape(block, query->stored), answer, call);
}

static void add_squares(const void *context, const gs_glm_tile *tile, double *sums) {
    (void)context;
    double sum = 0;
    for (size_t i = 0; i < tile->count; i++) {
        if (tile->multipliers[i] == 0)
            continue;
        double residual = gs_residual(GS_ROW_PEARSON_RESIDUAL, tile, i);
        sum += gs_times(gs_side_or_one(&tile->model->sides, GS_SIDE_FREQUENCIES, tile->first + i),
                        residual * residual);
    }
    sums[0] += sum;
}

gs_status gs_block_pearson(const gs_glm *block, const gs_query *query, double *answer,
                           gs_arena *arena, gs_call *call) {
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, block, query->stored, arena, call));
    return gs_glm_sum_rows(&rows, add_squares, NULL, 1, answer, call);
}
