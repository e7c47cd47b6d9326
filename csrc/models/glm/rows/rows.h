/* A model's rows at one stored vector, on the host and in float64. The device gives the linear
 * predictors, and whatever a fit needs only once or twice is worked out from them here.
 *
 * A row's log-likelihood depends on the parameters through its channels: the linear predictors,
 * then the extras. */
#ifndef GS_MODELS_GLM_ROWS_ROWS_H
#define GS_MODELS_GLM_ROWS_ROWS_H

#include "models/glm/model.h"
#include "models/glm/passes/terms.h"

typedef struct {
    const gs_glm *model;
    double *eta; /* in tiles, with the offset; NULL if the rows have not been evaluated */
    double *row_parameters;
} gs_glm_rows;

/* As gs_glm_products, for all of a model's blocks. */
gs_status gs_glm_row_products(const gs_glm *model, size_t count, const double *coef_blocks,
                              bool wants_squares, double *result, gs_call *call);

gs_status gs_glm_rows_init(gs_glm_rows *rows, const gs_glm *model, const double *standardized,
                           gs_arena *arena, gs_call *call);

typedef struct {
    const gs_glm *model;
    size_t first, count; /* its rows */
    gs_tile_input input;
    gs_tile_terms terms;
    double scaled_weights[GS_TILE_ROWS]; /* 0 for a row that does not count */
} gs_glm_tile;

void gs_glm_open_tile(const gs_glm_rows *rows, size_t number, gs_glm_tile *tile);

/* A multinomial's chances of the class that has this predictor. */
void gs_tile_probabilities(const gs_glm_tile *tile, size_t predictor, double *probabilities);

/* The derivative by a channel, not yet weighted. */
void gs_tile_scores(const gs_glm_tile *tile, size_t component, double *scores);

/* Visitors run on the thread pool. `out` is what each function says. */
typedef void gs_tile_visitor(const void *context, const gs_glm_tile *tile, double *out);

/* `out` is `values`, moved on by `width` for each earlier row. */
gs_status gs_glm_write_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                            size_t width, double *values, gs_call *call);

/* The visitor adds to `count` sums, at most GS_MAX_ROW_SUMS. */
enum { GS_MAX_ROW_SUMS = 8 };
gs_status gs_glm_sum_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                          size_t count, double *sums, gs_call *call);

/* For the rows of one block. The visitor writes a whole tile of `count` vectors, at most
 * GS_MAX_ROW_VECTORS, which go to the device. The caller releases the buffer, whatever the status.
 */
gs_status gs_glm_upload_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                             size_t count, gs_buffer *buffer, gs_call *call);

/* V'X for such vectors: a block of columns + 1 totals for each. */
gs_status gs_glm_project_rows(const gs_glm_rows *rows, gs_tile_visitor *visit, const void *context,
                              size_t count, double *coef_blocks, gs_call *call);

#endif
