/* Uploads each row chunk's weights, and adds up the chunks' matrices. */
#include "models/glm/rows/weighted_gram.h"

#include "models/glm/passes/passes.h"
#include "models/glm/rows/rows.h"
#include "models/glm/visit.h"

typedef struct {
    const double *weights;
    double *gram, *scratch;
} weighting;

static void write_weights(const void *context, const gs_glm_tile *tile, double *out) {
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] = tile->scaled_weights[i] > 0 ? ((const double *)context)[tile->first + i] : 0;
}

static gs_status add_gram(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    const weighting *w = context;
    size_t dim = chunk->design.columns + 1;
    gs_buffer weights;
    gs_status status = gs_glm_upload_rows(&(gs_glm_rows){.model = chunk}, write_weights,
                                          w->weights + first, 1, &weights, call);
    if (status == GS_OK)
        status = gs_glm_gram(&chunk->design, &weights, first ? w->scratch : w->gram, dim, call);
    gs_buffer_release(&weights);
    for (size_t at = 0; status == GS_OK && first && at < dim * dim; at++)
        w->gram[at] += w->scratch[at];
    return status;
}

gs_status gs_glm_weighted_gram(const gs_glm *model, const double *weights, double *gram,
                               gs_call *call) {
    size_t dim = model->design.columns + 1;
    gs_arena arena = {0};
    double *scratch = gs_arena_doubles(&arena, model->chunks.count > 1 ? dim * dim : 0);
    GS_TRY(gs_arena_check(&arena, call));
    gs_status status = gs_glm_visit(model, add_gram, &(weighting){weights, gram, scratch}, call);
    gs_arena_free(&arena);
    return status;
}
