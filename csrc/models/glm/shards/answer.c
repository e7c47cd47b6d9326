/* A part's answers, in the asker's frame. */
#include <math.h>
#include <string.h>

#include "models/glm/rows/clusters.h"
#include "models/glm/shards/message.h"

/* From the asker's vectors of that many blocks and extras to the part's. The asker's column is
 * (scale * z + centre - its centre) / its scale, where z is the part's. */
static gs_sparse map_from(const gs_glm *part, const double *frame, size_t blocks, size_t extras,
                          gs_arena *arena) {
    size_t columns = part->design.columns, count = blocks * (columns + 1);
    gs_sparse map = gs_sparse_take(arena, count + extras, count + extras, 2 * count + extras);
    for (size_t first = 0; !arena->refused && first < count; first += columns + 1) {
        gs_sparse_add(&map, first, first, 1);
        for (size_t j = 0; j < columns; j++) {
            double centre = frame[1 + 2 * j], scale = frame[2 + 2 * j];
            gs_sparse_add(&map, first, first + 1 + j,
                          part->scaling[j].centre / scale - centre / scale);
        }
        for (size_t j = 0; j < columns; j++)
            if (!gs_is_constant(&part->scaling[j])) /* whose z is 0, and whose scale is arbitrary */
                gs_sparse_add(&map, first + 1 + j, first + 1 + j,
                              part->scaling[j].scale / frame[2 + 2 * j]);
    }
    for (size_t e = count; !arena->refused && e < count + extras; e++)
        gs_sparse_add(&map, e, e, 1);
    return map;
}

/* What turns the part's weights into the asker's. */
static double weight_ratio(const gs_glm *part, const double *frame) {
    return part->sides.weight_unit / frame[0];
}

gs_status gs_part_hat(const gs_glm *part, const double *frame, gs_hat hat, double *blocks,
                      gs_call *call) {
    gs_arena arena = {0};
    gs_sparse map = map_from(part, frame, 1, 0, &arena);
    gs_status status = gs_arena_check(&arena, call);
    for (size_t k = 0; status == GS_OK && k < hat.count; k++)
        gs_sparse_apply(&map, hat.blocks + k * map.inputs, blocks + k * map.inputs);
    for (size_t at = 0; status == GS_OK && at < hat.count * map.inputs; at++)
        blocks[at] *= sqrt(weight_ratio(part, frame));
    gs_arena_free(&arena);
    return status;
}

/* The question, as the part would have put it. */
typedef struct {
    gs_glm model;
    gs_query query;
    gs_sparse map; /* of the vectors that the answer is by */
    double *pulled;
} translation;

static gs_status translate(const gs_glm *part, const gs_question *question, translation *t,
                           gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &part->design;
    const gs_query *query = &question->query;
    size_t size = gs_glm_stored_size(design);
    bool is_geometry = query->information == GS_GEOMETRY;
    bool has_extras = !is_geometry && query->kind != GS_FIRTH && query->kind != GS_EXCESS;
    gs_sparse whole = map_from(part, question->frame, design->predictors, design->extras, arena);
    *t = (translation){*part, *query, whole, gs_arena_doubles(arena, size)};
    if (!has_extras)
        t->map = map_from(part, question->frame, is_geometry ? 1 : design->predictors, 0, arena);
    double *stored = gs_arena_doubles(arena, query->count * size);
    double *hat = gs_arena_doubles(arena, query->hat.count * (design->columns + 1));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < query->count; i++)
        gs_sparse_apply(&whole, query->stored + i * size, stored + i * size);
    t->model.design.setting = question->setting;
    t->query.stored = stored;
    t->query.hat.blocks = hat;
    return query->hat.count ? gs_part_hat(part, question->frame, query->hat, hat, call) : GS_OK;
}

/* Pulls back `count` gradients that lie `step` apart. */
static void pull_rows(const translation *t, double *rows, size_t count, size_t step) {
    for (size_t i = 0; i < count; i++) {
        gs_sparse_pull(&t->map, rows + i * step, t->pulled);
        memcpy(rows + i * step, t->pulled, t->map.inputs * sizeof *rows);
    }
}

/* The power of the weights that an answer is proportional to. */
static double weight_power(const gs_query *query) {
    if (query->probe)
        return 0;
    if (query->kind != GS_MATRIX && query->kind != GS_TRIANGLE)
        return query->kind == GS_TOTALS || query->kind == GS_SHAPE || query->kind == GS_CLUSTERS;
    double power = query->information == GS_GEOMETRY ? 0 : query->information == GS_OUTER ? 2 : 1;
    return query->kind == GS_TRIANGLE ? power / 2 : power;
}

static void reweigh(const gs_glm *part, const gs_question *question, double *answer, size_t size) {
    double factor = pow(weight_ratio(part, question->frame), weight_power(&question->query));
    for (size_t at = 0; at < size; at++)
        answer[at] *= factor;
}

static gs_status find_answer(const gs_glm *part, const gs_question *question, double *answer,
                             gs_arena *arena, gs_call *call) {
    translation t;
    GS_TRY(translate(part, question, &t, arena, call));
    gs_query_kind kind = t.query.kind;
    size_t size = gs_answer_size(&part->design, &t.query), n = t.map.inputs;
    double *own = kind == GS_MATRIX ? gs_arena_take_raw(arena, size, sizeof(double)) : answer;
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_ask(&t.model, &t.query, own, call));
    if (kind == GS_MATRIX)
        GS_TRY(gs_sparse_pull_matrix(&t.map, own, answer, call));
    else if (kind == GS_TOTALS)
        pull_rows(&t, answer + GS_CONSTANT_TOTAL, t.query.count, GS_CONSTANT_TOTAL + n);
    else if (kind != GS_SHAPE && kind != GS_PEARSON)
        pull_rows(&t, answer, size / n, n);
    reweigh(part, question, answer, size);
    return GS_OK;
}

gs_status gs_part_answer(const gs_glm *part, const gs_question *question, double *answer,
                         gs_call *call) {
    if (question->query.kind == GS_CLUSTERS)
        return GS_FAIL(call, GS_ERROR_VALUE, "that question needs the groups");
    gs_arena arena = {0};
    gs_status status = find_answer(part, question, answer, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_part_clusters(const gs_glm *part, const gs_question *question, const int64_t *groups,
                           size_t group_count, double *sums, gs_call *call) {
    if (question->query.kind != GS_CLUSTERS)
        return GS_FAIL(call, GS_ERROR_VALUE, "that question takes no groups");
    gs_arena arena = {0};
    translation t;
    gs_status status = translate(part, question, &t, &arena, call);
    if (status == GS_OK)
        status = gs_glm_add_clusters(&t.model, &t.query, groups, sums, call);
    if (status == GS_OK) {
        pull_rows(&t, sums, group_count, t.map.inputs);
        reweigh(part, question, sums, group_count * t.map.inputs);
    }
    gs_arena_free(&arena);
    return status;
}
