#include "models/glm/query.h"

#include <string.h>

#include "linalg/host/tall.h"
#include "models/glm/passes/passes.h"
#include "models/glm/rows/qr.h"
#include "models/glm/rows/sums.h"
#include "models/glm/shards/message.h"
#include "models/glm/visit.h"

size_t gs_answer_size(const gs_glm_design *design, const gs_query *query) {
    switch (query->kind) {
    case GS_TOTALS:
        return gs_size_product(query->count, gs_glm_total_count(design));
    case GS_FIRTH:
    case GS_EXCESS:
        return gs_glm_coefficient_count(design);
    case GS_SHAPE:
        return 2;
    case GS_PEARSON:
        return 1;
    default:
        return gs_query_side(design, query) * gs_query_side(design, query);
    }
}

static gs_status answer_block(const gs_glm *block, const gs_query *query, double *answer,
                              gs_call *call) {
    if (query->kind == GS_TOTALS)
        return gs_glm_totals(&block->design, query->count, query->stored, answer, call);
    static gs_block_answer *const answers[] = {
        [GS_MATRIX] = gs_block_matrix, [GS_TRIANGLE] = gs_block_triangle,
        [GS_FIRTH] = gs_block_firth,   [GS_EXCESS] = gs_block_excess,
        [GS_SHAPE] = gs_block_shape,   [GS_PEARSON] = gs_block_pearson};
    gs_arena arena = {0};
    gs_status status = answers[query->kind](block, query, answer, &arena, call);
    gs_arena_free(&arena);
    return status;
}

typedef struct {
    const gs_query *query;
    size_t size;
    double *answer, *scratch;
    gs_tall stack;
} gathering;

static gs_status receive(void *sink, const double *answer, gs_call *call) {
    gathering *g = sink;
    if (gs_is_stacked(g->query))
        return gs_tall_add_rows(&g->stack, answer, g->stack.n, call);
    for (size_t i = 0; i < g->size; i++)
        g->answer[i] += answer[i];
    return GS_OK;
}

static gs_status ask_block(void *context, const gs_glm *block, size_t first, gs_call *call) {
    (void)first;
    gathering *g = context;
    if (!g->scratch)
        return answer_block(block, g->query, g->answer, call);
    GS_TRY(answer_block(block, g->query, g->scratch, call));
    return receive(g, g->scratch, call);
}

static gs_status gather(const gs_glm *model, gathering *g, gs_arena *arena, gs_call *call) {
    size_t size = model->parts.ask ? gs_question_size(&model->design, g->query) : g->size;
    g->scratch = gs_arena_take_raw(arena, size, sizeof(double));
    if (gs_is_stacked(g->query))
        g->stack = gs_tall_take(arena, gs_query_side(&model->design, g->query));
    GS_TRY(gs_arena_check(arena, call));
    memset(g->answer, 0, g->size * sizeof(double));
    if (model->parts.ask) {
        gs_question_write(model, g->query, g->scratch);
        GS_TRY(model->parts.ask(model->parts.context, g->scratch, size, g->size, receive, g, call));
    } else {
        GS_TRY(gs_glm_visit(model, ask_block, g, call));
    }
    if (gs_is_stacked(g->query)) {
        gs_tall_flush(&g->stack);
        memcpy(g->answer, g->stack.r, g->size * sizeof(double));
    }
    return GS_OK;
}

static gs_status ask_sample(const gs_glm *model, const gs_query *query, double *answer,
                            gs_call *call) {
    gs_arena arena = {0};
    double *frame = gs_arena_doubles(&arena, gs_frame_size(&model->design));
    GS_TRY(gs_arena_check(&arena, call));
    gs_frame_write(model, frame);
    gs_status status = gs_part_answer(
        model->sample, &(gs_question){*query, model->design.setting, frame}, answer, call);
    gs_arena_free(&arena);
    for (size_t at = 0; status == GS_OK && at < gs_answer_size(&model->design, query); at++)
        answer[at] *= (double)model->design.rows / (double)model->sample_rows;
    return status;
}

gs_status gs_glm_ask(const gs_glm *model, const gs_query *query, double *answer, gs_call *call) {
    if (query->is_sampled && model->sample)
        return ask_sample(model, query, answer, call);
    gathering g = {.query = query, .size = gs_answer_size(&model->design, query), .answer = answer};
    if (!model->parts.ask && model->blocks.count <= 1)
        return gs_glm_visit(model, ask_block, &g, call);
    gs_arena arena = {0};
    gs_status status = gather(model, &g, &arena, call);
    gs_arena_free(&arena);
    return status;
}
