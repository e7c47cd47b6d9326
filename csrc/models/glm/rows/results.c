/* Computes linear predictors, scores, log-likelihoods, residuals and leverages, row by row. */
#include "models/glm/rows/results.h"

#include <math.h>

#include "kernels/math/glm/row.h"

const char *const gs_row_result_names[GS_ROW_RESULT_COUNT] = {"predictors", "scores",  "likelihood",
                                                              "deviance",   "pearson", "working"};

typedef struct {
    gs_row_result result;
    double aux;
    double factor; /* turns a row's weighted `value` (gs_row) into its term of the log-likelihood */
    const double *constants; /* each row's saturated constant */
} request;

static size_t width_of(const gs_glm *model, gs_row_result result) {
    return result <= GS_ROW_SCORES ? model->design.predictors : 1;
}

/* The residuals follow from the score, (y - mu) mu' / V, and the expected weight, mu'^2 / V. */
double gs_residual(gs_row_result result, const gs_glm_tile *tile, size_t i) {
    const gs_family *family = tile->model->design.family;
    const gs_row_data *row_data = &tile->model->row_data;
    size_t row = tile->first + i;
    double score = gs_has_classes(family) ? 1 : tile->terms.score[i];
    if (result != GS_ROW_DEVIANCE_RESIDUAL && score == 0)
        return 0;
    if (result == GS_ROW_WORKING_RESIDUAL)
        return score / tile->terms.expected[i];
    double size = result == GS_ROW_PEARSON_RESIDUAL ? score / sqrt(tile->terms.expected[i])
                                                    : sqrt(fmax(-2 * tile->terms.value[i], 0));
    double sign = family->link == GS_LINK_INVERSE ? -score : score;
    double residual =
        gs_times(sqrt(gs_data_or_one(row_data, GS_DATA_WEIGHTS, row)), copysign(size, sign));
    bool is_undefined =
        !isfinite(residual) || isnan(score) || gs_row_has_flag(row_data, row, GS_ROW_BAD_Y);
    return is_undefined && gs_row_has_flag(row_data, row, GS_ROW_INACTIVE) ? 0 : residual;
}

static void write_result(const void *context, const gs_glm_tile *tile, double *out) {
    const request *r = context;
    const gs_glm *model = tile->model;
    size_t width = width_of(model, r->result);
    for (size_t k = 0; k < width; k++) {
        double scores[GS_TILE_ROWS];
        if (r->result == GS_ROW_SCORES)
            gs_tile_scores(tile, k, scores);
        for (size_t i = 0, row = tile->first; i < tile->count; i++, row++) {
            double weight = r->factor * tile->scaled_weights[i];
            if (r->result == GS_ROW_PREDICTORS)
                out[i * width + k] = tile->input.eta[k * GS_TILE_ROWS + i];
            else if (r->result == GS_ROW_SCORES)
                out[i * width + k] = gs_times(weight, scores[i]);
            else if (r->result == GS_ROW_LIKELIHOOD)
                out[i] = gs_times(weight, tile->terms.value[i]) + r->constants[row] +
                         gs_row_saturated(model->design.family, &model->row_data, row, r->aux);
            else
                out[i] = gs_residual(r->result, tile, i);
        }
    }
}

static gs_status write_for_vector(const gs_glm *model, request r, const double *parameters,
                                  double *values, gs_arena *arena, gs_call *call) {
    double *standardized = gs_arena_doubles(arena, model->to_standardized.outputs);
    GS_TRY(gs_arena_check(arena, call));
    gs_sparse_apply(&model->to_standardized, parameters, standardized);
    r.aux = gs_glm_scalar_aux(model, standardized);
    r.factor = gs_precision(model->design.family, r.aux).value * model->row_data.weight_unit;
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, model, standardized, arena, call));
    return gs_glm_write_rows(&rows, write_result, &r, width_of(model, r.result), values, call);
}

gs_status gs_glm_row_results(const gs_glm *model, gs_row_result result, size_t count,
                             const double *parameters, double *values, gs_call *call) {
    size_t rows = model->design.rows, constant_count = result == GS_ROW_LIKELIHOOD ? rows : 0;
    gs_arena arena = {0};
    double *constants = gs_arena_doubles(&arena, constant_count);
    gs_status status = gs_arena_check(&arena, call);
    for (size_t row = 0; status == GS_OK && row < constant_count; row++)
        constants[row] = gs_row_constant(model->design.family, &model->row_data, row);
    for (size_t i = 0; status == GS_OK && i < count; i++) {
        gs_arena scratch = {0};
        status = write_for_vector(model, (request){.result = result, .constants = constants},
                                  parameters + i * gs_glm_size(model),
                                  values + i * rows * width_of(model, result), &scratch, call);
        gs_arena_free(&scratch);
    }
    gs_arena_free(&arena);
    return status;
}

static void write_leverage(const void *context, const gs_glm_tile *tile, double *out) {
    const double *quadratic_forms = (const double *)context + tile->first;
    for (size_t i = 0; i < tile->count; i++)
        out[i] = gs_times(tile->scaled_weights[i], tile->terms.expected[i] * quadratic_forms[i]);
}

gs_status gs_glm_leverage(const gs_glm_rows *rows, gs_hat hat, double *leverage, gs_call *call) {
    const gs_glm_design *design = &rows->model->design;
    gs_arena arena = {0};
    double *quadratic_forms =
        gs_arena_alloc_raw(&arena, design->tiles * GS_TILE_ROWS, sizeof(double));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_row_products(rows->model, hat.count, hat.coef_blocks, true, quadratic_forms,
                                     call);
    if (status == GS_OK)
        status = gs_glm_write_rows(rows, write_leverage, quadratic_forms, 1, leverage, call);
    gs_arena_free(&arena);
    return status;
}
