/* Sums the rows' scores by cluster, on the host. */
#include "models/glm/rows/clusters.h"

#include "backend/cpu/threads.h"
#include "design/unpack.h"
#include "kernels/math/glm/row.h"
#include "models/glm/rows/probe.h"
#include "models/glm/rows/rows.h"
#include "models/glm/visit.h"

enum { TASK_COLUMNS = 16, ROWS_AHEAD = 16, LINE_DOUBLES = 8 };

typedef struct {
    const gs_query *query;
    const int64_t *groups;
    size_t components;
    double *scores;              /* weighted, for each row and component (rows.h) */
    double *sums;                /* a gradient in standardized coordinates for each cluster */
    const gs_glm_design *design; /* of the current row chunk */
    const gs_stored_tiles *tiles;
} clustering;

static void write_scores(const void *context, const gs_glm_tile *tile, double *out) {
    const clustering *c = context;
    for (size_t k = 0; k < c->components; k++) {
        double scores[GS_TILE_ROWS];
        gs_tile_scores(tile, k, scores);
        for (size_t i = 0; i < tile->count; i++)
            out[i * c->components + k] = gs_times(tile->scaled_weights[i], scores[i]);
    }
}

/* Prefetches a cluster's sums. With many clusters they do not fit in the cache, and the rows may
 * come in any order. */
static void fetch_sums(const double *sums, size_t count) {
    for (size_t j = 0; j < count; j += LINE_DOUBLES)
        __builtin_prefetch(sums + j, 1);
    __builtin_prefetch(sums + count, 1);
}

/* Each task sums its own range of columns. The first task also sums the constants and the
 * cutpoints. */
static void cluster_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const clustering *c = context;
    const gs_glm_design *design = c->design;
    size_t dim = design->columns + 1, first = task * TASK_COLUMNS;
    size_t count = gs_min(TASK_COLUMNS, design->columns - first);
    size_t end = gs_min((c->tiles->first + c->tiles->count) * GS_TILE_ROWS, design->rows);
    for (size_t row = c->tiles->first * GS_TILE_ROWS; row < end; row++) {
        size_t later = (size_t)c->groups[gs_min(row + ROWS_AHEAD, end - 1)];
        fetch_sums(c->sums + later * gs_glm_standardized_size(design) + first, count);
        double x[TASK_COLUMNS],
            *sum = c->sums + (size_t)c->groups[row] * gs_glm_standardized_size(design);
        const double *scores = c->scores + row * c->components;
        gs_read_stored(c->tiles, row, first, count, x);
        for (size_t k = 0; k < gs_min(design->predictors, c->components); k++)
            for (size_t j = 0; j < count; j++)
                sum[k * dim + 1 + first + j] += scores[k] * x[j];
        for (size_t k = 0; task == 0 && k < c->components; k++)
            sum[k < design->predictors ? k * dim : dim + k - 1] += scores[k];
    }
}

static gs_status cluster_tiles(void *context, const gs_stored_tiles *tiles, gs_call *call) {
    clustering *c = context;
    c->tiles = tiles;
    return gs_parallel(gs_max(gs_divide_up(c->design->columns, TASK_COLUMNS), 1), cluster_task, c,
                       call);
}

static gs_status find_scores(clustering *c, const gs_glm *chunk, gs_arena *arena, gs_call *call) {
    if (c->query->probe)
        return gs_probe_residuals(chunk, c->query, arena, &c->scores, call);
    gs_glm_rows rows;
    c->scores = gs_arena_doubles(arena, gs_size_product(chunk->design.rows, c->components));
    GS_TRY(gs_glm_rows_init(&rows, chunk, c->query->standardized, arena, call));
    return gs_glm_write_rows(&rows, write_scores, c, c->components, c->scores, call);
}

static gs_status add_chunk(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    clustering c = *(const clustering *)context;
    gs_arena arena = {0};
    gs_tiled_matrix x = gs_glm_x(&chunk->design);
    c.groups += first;
    c.design = &chunk->design;
    gs_status status = find_scores(&c, chunk, &arena, call);
    if (status == GS_OK)
        status = gs_visit_rows(&x, chunk->design.stored_terms, 0, x.tiles, cluster_tiles, &c, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_add_clusters(const gs_glm *model, const gs_query *query, const int64_t *groups,
                              double *sums, gs_call *call) {
    size_t components =
        query->probe ? 1 : model->design.predictors + gs_glm_cutpoint_count(&model->design);
    return gs_glm_visit(model, add_chunk, &(clustering){query, groups, components, .sums = sums},
                        call);
}
