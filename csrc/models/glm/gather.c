/* Has each row chunk or shard answer a query, and adds or stacks the answers. */
#include "models/glm/gather.h"

#include <string.h>

#include "linalg/host/tsqr.h"
#include "models/glm/passes/passes.h"
#include "models/glm/rows/curvature.h"
#include "models/glm/rows/qr.h"
#include "models/glm/rows/selection.h"
#include "models/glm/rows/sums.h"
#include "models/glm/shards/message.h"
#include "models/glm/visit.h"

static gs_status answer_chunk(const gs_glm *whole_chunk, const gs_query *query, double *answer,
                              gs_call *call) {
    if (query->subsets && !whole_chunk->row_data.folds)
        return GS_FAIL(call, GS_ERROR_VALUE, "this model's rows have no folds");
    gs_glm subset = *whole_chunk;
    subset.design.subsets = query->subsets;
    const gs_glm *chunk = &subset;
    if (query->kind == GS_TOTALS)
        return gs_glm_totals(&chunk->design, query->count, query->standardized, answer, call);
    static gs_chunk_answer *const answers[] = {[GS_INFORMATION] = gs_chunk_information,
                                               [GS_R_FACTOR] = gs_chunk_r_factor,
                                               [GS_FIRTH] = gs_chunk_firth,
                                               [GS_RESIDUAL_PRODUCT] = gs_chunk_residual_product,
                                               [GS_AUX_DERIVATIVES] = gs_chunk_aux_derivatives,
                                               [GS_PEARSON] = gs_chunk_pearson,
                                               [GS_EVENT_COUNTS] = gs_chunk_event_counts,
                                               [GS_CURVATURE_PRODUCT] = gs_chunk_curvature_product,
                                               [GS_CURVATURE_MOMENTS] = gs_chunk_curvature_moments};
    gs_arena arena = {0};
    gs_chunk_answer *find =
        query->selection.count ? gs_chunk_selected_information : answers[query->kind];
    gs_status status = find(chunk, query, answer, &arena, call);
    gs_arena_free(&arena);
    return status;
}

/* The answer so far. Each row chunk's answer, or the message for the shards, is written to
 * `scratch`. R factors are merged by a QR in `stack`. */
typedef struct {
    const gs_query *query;
    size_t size;
    double *answer, *scratch;
    gs_tsqr stack;
} gathering;

static gs_status receive(void *sink, const double *answer, gs_call *call) {
    gathering *g = sink;
    if (gs_is_stacked(g->query))
        return gs_tsqr_add_rows(&g->stack, answer, g->stack.n, call);
    for (size_t i = 0; i < g->size; i++)
        g->answer[i] += answer[i];
    return GS_OK;
}

static gs_status ask_chunk(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    (void)first;
    gathering *g = context;
    if (!g->scratch)
        return answer_chunk(chunk, g->query, g->answer, call);
    GS_TRY(answer_chunk(chunk, g->query, g->scratch, call));
    return receive(g, g->scratch, call);
}

static gs_status gather(const gs_glm *model, gathering *g, gs_arena *arena, gs_call *call) {
    size_t size = model->shards.ask ? gs_message_size(&model->design, g->query) : g->size;
    g->scratch = gs_arena_alloc_raw(arena, size, sizeof(double));
    if (gs_is_stacked(g->query))
        g->stack = gs_tsqr_alloc(arena, gs_query_dim(&model->design, g->query));
    GS_TRY(gs_arena_check(arena, call));
    memset(g->answer, 0, g->size * sizeof(double));
    if (model->shards.ask) {
        gs_message_write(model, g->query, g->scratch);
        GS_TRY(
            model->shards.ask(model->shards.context, g->scratch, size, g->size, receive, g, call));
    } else {
        GS_TRY(gs_glm_visit(model, ask_chunk, g, call));
    }
    if (gs_is_stacked(g->query)) {
        gs_tsqr_flush(&g->stack);
        memcpy(g->answer, g->stack.r, g->size * sizeof(double));
    }
    return GS_OK;
}

gs_status gs_glm_gather(const gs_glm *model, const gs_query *query, double *answer, gs_call *call) {
    gathering g = {.query = query, .size = gs_answer_size(&model->design, query), .answer = answer};
    if (!model->shards.ask && model->chunks.count <= 1)
        return gs_glm_visit(model, ask_chunk, &g, call);
    gs_arena arena = {0};
    gs_status status = gather(model, &g, &arena, call);
    gs_arena_free(&arena);
    return status;
}
