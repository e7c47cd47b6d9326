/* A model's rows at one standardized vector, on the host and in float64. The device supplies the
 * linear predictors. Quantities that a fit needs only once or twice are computed from them here.
 *
 * A row's log-likelihood depends on the parameters through a few numbers, called its components:
 * first its linear predictors, then the auxiliary parameters. */
#ifndef GS_MODELS_GLM_ROWS_ROWS_H
#define GS_MODELS_GLM_ROWS_ROWS_H

#include "models/glm/model.h"
#include "models/glm/passes/terms.h"

typedef struct {
    const gs_glm *model;
    double *eta; /* in tiles, with the offset added; NULL if the visitor needs no predictors */
    double *row_parameters;
} gs_glm_rows;

/* As gs_glm_products, over all of a model's row chunks. */
gs_status gs_glm_row_products(const gs_glm *model, size_t count, const double *coef_blocks,
                              bool wants_squares, double *result, gs_call *call);

/* Writes the coefficient blocks whose products, times y_scale, are the linear predictors without
 * their constants and offset. */
void gs_glm_column_coefficients(const gs_glm_design *design, const double *standardized,
                                double *coef_blocks);

gs_status gs_glm_rows_init(gs_glm_rows *rows, const gs_glm *model, const double *standardized,
                           gs_arena *arena, gs_call *call);

typedef struct {
    const gs_glm *model;
    size_t first, count; /* the tile's first row, and its rows without the padding */
    gs_tile_input input;
    gs_tile_terms terms;
    double scaled_weights[GS_TILE_ROWS]; /* 0 for a row that is inactive, or outside the subset */
} gs_glm_tile;

void gs_glm_open_tile(const gs_glm_rows *rows, size_t number, gs_glm_tile *tile);

/* For GS_SOFTMAX_ROW: each row's probability of the class that has this predictor. */
void gs_tile_probabilities(const gs_glm_tile *tile, size_t predictor, double *probabilities);

/* Each row's derivative by one component, not yet weighted. */
void gs_tile_scores(const gs_glm_tile *tile, size_t component, double *scores);

/* A visitor runs on the thread pool. Each function below says what its `out` is. */
typedef void gs_tile_visitor(const void *context, const gs_glm_tile *tile, double *out);

/* Here `out` points to the tile's first row in `values`, which has `width` numbers for each row. */
gs_status gs_glm_write_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                            size_t width, double *values, gs_call *call);

/* Here the visitor adds to `count` sums in `out`. `count` is at most GS_MAX_ROW_SUMS. */
enum { GS_MAX_ROW_SUMS = 8 };
gs_status gs_glm_sum_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                          size_t count, double *sums, gs_call *call);

/* Here the visitor writes `count` values for each row to `out`, laid out as a whole tile of `count`
 * columns. They are uploaded to `buffer`. The rows must be one row chunk, and `count` at most
 * GS_MAX_ROW_VECTORS. The caller releases the buffer, whatever the status. */
gs_status gs_glm_upload_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                             size_t count, gs_buffer *buffer, gs_call *call);

/* Uploads `count` columns V as gs_glm_upload_rows does, and computes V'X: a block of columns + 1
 * totals for each column of V. */
gs_status gs_glm_project_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                              size_t count, double *coef_blocks, gs_call *call);

#endif
