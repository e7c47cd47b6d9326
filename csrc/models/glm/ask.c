/* Routes a query to a model's subsample or to all its rows, and translates between the
 * standardization (shards/message.h) of a shard and that of the whole model. */
#include "models/glm/ask.h"

#include <math.h>
#include <string.h>

#include "models/glm/gather.h"
#include "models/glm/rows/clusters.h"

/* The map from the whole model's standardized vectors to the shard's, for vectors with this many
 * coefficient blocks and auxiliary parameters, and with the selected columns. If z is the shard's
 * stored column, the whole model's is (shard scale * z + shard centre - centre) / scale. */
static gs_sparse map_to_shard(const gs_glm *shard, const double *standardization,
                              gs_selection selection, size_t block_count, size_t aux_count,
                              gs_arena *arena) {
    size_t columns = selection.count ? selection.count : shard->design.columns;
    size_t count = block_count * (columns + 1);
    gs_sparse map =
        gs_sparse_alloc(arena, count + aux_count, count + aux_count, 2 * count + aux_count);
    for (size_t first = 0; !arena->failed_bytes && first < count; first += columns + 1) {
        gs_sparse_add(&map, first, first, 1);
        for (size_t j = 0; j < columns; j++) {
            size_t at = gs_selected_column(selection, j);
            double centre = standardization[1 + 2 * at], scale = standardization[2 + 2 * at];
            gs_sparse_add(&map, first, first + 1 + j,
                          shard->scaling[at].centre / scale - centre / scale);
        }
        for (size_t j = 0; j < columns; j++) {
            size_t at = gs_selected_column(selection, j);
            /* A constant column has z = 0, and an arbitrary scale. */
            if (!gs_is_constant(&shard->scaling[at]))
                gs_sparse_add(&map, first + 1 + j, first + 1 + j,
                              shard->scaling[at].scale / standardization[2 + 2 * at]);
        }
    }
    for (size_t e = count; !arena->failed_bytes && e < count + aux_count; e++)
        gs_sparse_add(&map, e, e, 1);
    return map;
}

/* The factor that turns the shard's scaled weights into the whole model's. */
static double weight_ratio(const gs_glm *shard, const double *standardization) {
    return shard->row_data.weight_unit / standardization[0];
}

gs_status gs_shard_hat(const gs_glm *shard, const double *standardization, gs_hat hat,
                       double *coef_blocks, gs_call *call) {
    gs_arena arena = {0};
    gs_sparse map = map_to_shard(shard, standardization, (gs_selection){0}, 1, 0, &arena);
    gs_status status = gs_arena_check(&arena, call);
    for (size_t k = 0; status == GS_OK && k < hat.count; k++)
        gs_sparse_apply(&map, hat.coef_blocks + k * map.inputs, coef_blocks + k * map.inputs);
    for (size_t at = 0; status == GS_OK && at < hat.count * map.inputs; at++)
        coef_blocks[at] *= sqrt(weight_ratio(shard, standardization));
    gs_arena_free(&arena);
    return status;
}

/* A query, translated to the shard's standardization. */
typedef struct {
    gs_glm model;
    gs_query query;
    /* To the shard's values of the parameters that the answer is differentiated by. */
    gs_sparse map;
    double *pulled;
} translation;

static gs_status translate(const gs_glm *shard, const gs_message *message, translation *t,
                           gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &shard->design;
    const gs_query *query = &message->query;
    size_t size = gs_glm_standardized_size(design);
    bool is_gram = query->information == GS_GRAM && !gs_asks_curvature(query);
    bool has_aux = !is_gram && query->kind != GS_FIRTH && query->kind != GS_RESIDUAL_PRODUCT &&
                   query->kind != GS_EVENT_COUNTS;
    gs_sparse full_map = map_to_shard(shard, message->standardization, (gs_selection){0},
                                      design->predictors, design->aux_count, arena);
    *t = (translation){*shard, *query, full_map, gs_arena_doubles(arena, size)};
    if (!has_aux || query->selection.count)
        t->map =
            map_to_shard(shard, message->standardization, query->selection,
                         is_gram ? 1 : design->predictors, has_aux ? design->aux_count : 0, arena);
    double *standardized = gs_arena_doubles(arena, query->count * size);
    double *hat = gs_arena_doubles(arena, query->hat.count * (design->columns + 1));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < query->count; i++)
        gs_sparse_apply(&full_map, query->standardized + i * size, standardized + i * size);
    t->model.design.row_parameter = message->row_parameter;
    t->query.standardized = standardized;
    t->query.hat.coef_blocks = hat;
    return query->hat.count ? gs_shard_hat(shard, message->standardization, query->hat, hat, call)
                            : GS_OK;
}

/* Converts `count` gradients, `step` apart, to the whole model's standardization. */
static void pull_rows(const translation *t, double *rows, size_t count, size_t step) {
    for (size_t i = 0; i < count; i++) {
        gs_sparse_apply_transposed(&t->map, rows + i * step, t->pulled);
        memcpy(rows + i * step, t->pulled, t->map.inputs * sizeof *rows);
    }
}

static void pull_moments(const translation *t, const double *moments, double *answer, size_t size) {
    size_t dim = t->model.design.columns + 1;
    memcpy(answer, moments, size * sizeof *answer);
    for (size_t at = 0; at < gs_moment_blocks(&t->model.design) * 2 * dim; at += 2 * dim)
        gs_pull_moments(&t->map, dim, dim, moments + at, answer + at, answer + at + dim);
}

/* An answer is proportional to this power of the weights. */
static double weight_power(const gs_query *query) {
    if (query->probe)
        return 0;
    if (query->kind != GS_INFORMATION && query->kind != GS_R_FACTOR && !gs_asks_curvature(query))
        return query->kind == GS_TOTALS || query->kind == GS_AUX_DERIVATIVES ||
               query->kind == GS_CLUSTERS;
    double power = query->information == GS_GRAM             ? 0
                   : query->information == GS_SCORE_PRODUCTS ? 2
                                                             : 1;
    return query->kind == GS_R_FACTOR ? power / 2 : power;
}

static void rescale_weights(const gs_glm *shard, const gs_message *message, double *answer,
                            size_t size) {
    double factor =
        pow(weight_ratio(shard, message->standardization), weight_power(&message->query));
    for (size_t at = 0; at < size; at++)
        answer[at] *= factor;
}

typedef gs_status asker(const gs_glm *model, const gs_query *query, double *answer, gs_call *call);

/* Translates the query, has `ask` answer it for the shard, and converts the answer back. */
static gs_status find_answer(const gs_glm *shard, const gs_message *message, asker *ask,
                             double *answer, gs_arena *arena, gs_call *call) {
    translation t;
    GS_TRY(translate(shard, message, &t, arena, call));
    gs_query_kind kind = t.query.kind;
    size_t size = gs_answer_size(&shard->design, &t.query), n = t.map.inputs;
    double *shard_answer = kind == GS_INFORMATION || kind == GS_CURVATURE_MOMENTS
                               ? gs_arena_alloc_raw(arena, size, sizeof(double))
                               : answer;
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(ask(&t.model, &t.query, shard_answer, call));
    if (kind == GS_INFORMATION)
        GS_TRY(gs_sparse_congruence(&t.map, shard_answer, answer, call));
    else if (kind == GS_CURVATURE_MOMENTS)
        pull_moments(&t, shard_answer, answer, size);
    else if (kind == GS_TOTALS)
        pull_rows(&t, answer + GS_CONSTANT_TOTAL, t.query.count, GS_CONSTANT_TOTAL + n);
    else if (kind != GS_AUX_DERIVATIVES && kind != GS_PEARSON)
        pull_rows(&t, answer, size / n, n);
    rescale_weights(shard, message, answer, size);
    return GS_OK;
}

gs_status gs_shard_answer(const gs_glm *shard, const gs_message *message, double *answer,
                          gs_call *call) {
    if (message->query.kind == GS_CLUSTERS)
        return GS_FAIL(call, GS_ERROR_VALUE, "that query needs the groups");
    gs_arena arena = {0};
    gs_status status = find_answer(shard, message, gs_glm_ask, answer, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_shard_clusters(const gs_glm *shard, const gs_message *message, const int64_t *groups,
                            size_t group_count, double *sums, gs_call *call) {
    if (message->query.kind != GS_CLUSTERS)
        return GS_FAIL(call, GS_ERROR_VALUE, "that query takes no groups");
    gs_arena arena = {0};
    translation t;
    gs_status status = translate(shard, message, &t, &arena, call);
    gs_cluster_scores scores = {0};
    if (status == GS_OK)
        status = gs_cluster_scores_init(&scores, &t.model, &t.query,
                                        (gs_clusters){groups, .count = group_count}, call);
    if (status == GS_OK)
        status = gs_cluster_score_rows(&scores, 0, group_count, sums, call);
    gs_cluster_scores_release(&scores);
    if (status == GS_OK) {
        pull_rows(&t, sums, group_count, t.map.inputs);
        rescale_weights(shard, message, sums, group_count * t.map.inputs);
    }
    gs_arena_free(&arena);
    return status;
}

static gs_status ask_subsample(const gs_glm *model, const gs_query *query, double *answer,
                               gs_call *call) {
    gs_arena arena = {0};
    double *standardization = gs_arena_doubles(&arena, gs_standardization_size(&model->design));
    GS_TRY(gs_arena_check(&arena, call));
    gs_standardization_write(model, standardization);
    gs_message message = {*query, model->design.row_parameter, standardization};
    gs_status status = find_answer(model->subsample, &message, gs_glm_gather, answer, &arena, call);
    gs_arena_free(&arena);
    for (size_t at = 0; status == GS_OK && at < gs_answer_size(&model->design, query); at++)
        answer[at] *= (double)model->design.rows / (double)model->subsample_rows;
    return status;
}

gs_status gs_glm_ask(const gs_glm *model, const gs_query *query, double *answer, gs_call *call) {
    if (query->uses_subsample && model->subsample)
        return ask_subsample(model, query, answer, call);
    return gs_glm_gather(model, query, answer, call);
}

gs_status gs_glm_information(const gs_glm *model, const gs_query *query,
                             const gs_sparse *to_standardized, double *matrix, gs_call *call) {
    gs_arena arena = {0};
    double *standardized =
        gs_arena_alloc_raw(&arena, gs_answer_size(&model->design, query), sizeof(double));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_ask(model, query, standardized, call);
    if (status == GS_OK)
        status = gs_sparse_congruence(to_standardized, standardized, matrix, call);
    gs_arena_free(&arena);
    return status;
}
