#include "models/glm/fit/sandwich.h"

#include <math.h>

#include "backend/cpu/threads.h"
#include "kernels/math/glm/row.h"
#include "linalg/host/dense.h"
#include "linalg/host/tall.h"
#include "models/glm/data/unpack.h"
#include "models/glm/rows/factor.h"
#include "models/glm/rows/results.h"

/* A row with frequency f stands for f rows, each with an f-th of its weight and leverage. Scores
 * are in units of y_scale, since their squares may have to fit float32. */
static gs_status find_emphasis(const gs_objective *objective, int power, const double *hat,
                               double *emphasis, gs_arena *arena, gs_call *call) {
    const gs_glm *model = &objective->model;
    const gs_sides *sides = &model->sides;
    if (power > 0) {
        gs_glm_rows rows;
        GS_TRY(gs_glm_rows_init(&rows, model, objective->stored, arena, call));
        GS_TRY(gs_glm_leverage(&rows, objective->coordinates.size, hat, emphasis, call));
    }
    double least = gs_glm_is_single(&model->design) ? 1e-4 : 1e-9;
    for (size_t row = 0; row < model->design.rows; row++) {
        if (!gs_row_counts(sides, row))
            continue;
        double frequency = gs_side_or_one(sides, GS_SIDE_FREQUENCIES, row);
        double weight = gs_multiplier(sides, row) / model->design.y_scale;
        double rest = 1 - emphasis[row] / frequency;
        if (!(rest > least))
            return GS_FAIL(
                call, GS_ERROR_VALUE,
                "row %zu has a leverage of 1, so cov_type='HC%d' is not defined: it alone "
                "determines some estimate. Use 'HC0' or 'HC1', or merge rare levels",
                gs_row_number(sides->row_numbers, row), power + 1);
        emphasis[row] = weight * weight / frequency / (power == 2 ? rest * rest : rest);
    }
    return GS_OK;
}

static gs_status factor_rows(const gs_objective *objective, int power, const double *hat, double *l,
                             gs_arena *arena, gs_call *call) {
    size_t n = objective->coordinates.size;
    double *emphasis = gs_arena_doubles(arena, objective->model.design.rows);
    double *unused = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(find_emphasis(objective, power, hat, emphasis, arena, call));
    gs_information wanted = {&objective->model, GS_OUTER, objective->stored, emphasis, false};
    GS_TRY(gs_glm_factor(&wanted, &objective->coordinates.to_stored, l, unused, call));
    for (size_t at = 0; at < n * n; at++)
        l[at] *= objective->model.design.y_scale;
    return GS_OK;
}

enum { TASK_COLUMNS = 16 };

typedef struct {
    const int64_t *groups;
    size_t channels;
    double *scores; /* for each row and channel, weighted */
    double *sums;   /* a stored vector for each group */
    const gs_stored_tiles *tiles;
} clustering;

static void write_scores(const void *context, const gs_glm_tile *tile, double *out) {
    const clustering *c = context;
    for (size_t k = 0; k < c->channels; k++) {
        double scores[GS_TILE_ROWS];
        gs_tile_scores(tile, k, scores);
        for (size_t i = 0; i < tile->count; i++)
            out[i * c->channels + k] = gs_times(tile->multipliers[i], scores[i]);
    }
}

/* Each task owns some columns, and the first also the constants and the cutpoints. */
static void cluster_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const clustering *c = context;
    const gs_glm_design *design = c->tiles->design;
    size_t side = design->columns + 1, first = task * TASK_COLUMNS;
    size_t count = gs_min(TASK_COLUMNS, design->columns - first);
    size_t end = gs_min((c->tiles->first + c->tiles->count) * GS_TILE_ROWS, design->rows);
    for (size_t row = c->tiles->first * GS_TILE_ROWS; row < end; row++) {
        double x[TASK_COLUMNS],
            *sum = c->sums + (size_t)c->groups[row] * gs_glm_stored_size(design);
        const double *scores = c->scores + row * c->channels;
        gs_read_stored(c->tiles, row, first, count, x);
        for (size_t k = 0; k < design->predictors; k++)
            for (size_t j = 0; j < count; j++)
                sum[k * side + 1 + first + j] += scores[k] * x[j];
        for (size_t k = 0; task == 0 && k < c->channels; k++)
            sum[k < design->predictors ? k * side : side + k - 1] += scores[k];
    }
}

static gs_status cluster_tiles(void *context, const gs_stored_tiles *tiles, gs_call *call) {
    clustering *c = context;
    c->tiles = tiles;
    return gs_parallel(gs_max(gs_divide_up(tiles->design->columns, TASK_COLUMNS), 1), cluster_task,
                       c, call);
}

static gs_status factor_clusters(const gs_objective *objective, const gs_sandwich *choice,
                                 double *l, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &objective->model.design;
    clustering c = {.groups = choice->groups, .channels = design->predictors + gs_glm_cuts(design)};
    c.scores = gs_arena_doubles(arena, gs_size_product(design->rows, c.channels));
    c.sums =
        gs_arena_doubles(arena, gs_size_product(choice->group_count, gs_glm_stored_size(design)));
    gs_glm_rows rows;
    GS_TRY(gs_glm_rows_init(&rows, &objective->model, objective->stored, arena, call));
    GS_TRY(gs_glm_write_rows(&rows, write_scores, &c, c.channels, c.scores, call));
    GS_TRY(gs_visit_stored(design, 0, design->tiles, cluster_tiles, &c, call));
    return gs_tall_factor(c.sums, choice->group_count, &objective->coordinates.to_stored, l, call);
}

/* C = U (U' L), where L L' sums the products of the scores. */
static gs_status find_sandwich(const gs_objective *objective, const gs_sandwich *choice,
                               const double *hat, double *u, gs_arena *arena, gs_call *call) {
    size_t n = objective->coordinates.size;
    double *l = gs_arena_doubles(arena, n * n), *inner = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(choice->groups ? factor_clusters(objective, choice, l, arena, call)
                          : factor_rows(objective, choice->leverage_power, hat, l, arena, call));
    gs_transpose(l, n);
    gs_transpose(u, n);
    GS_TRY(gs_multiply_transposed(inner, l, n, u, n, call));
    gs_transpose(u, n);
    GS_TRY(gs_multiply_transposed(l, u, n, inner, n, call));
    for (size_t at = 0; at < n * n; at++)
        u[at] = l[at];
    return GS_OK;
}

gs_status gs_glm_sandwich(const gs_objective *objective, const gs_sandwich *choice,
                          const double *hat, double *u, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = find_sandwich(objective, choice, hat, u, &arena, call);
    gs_arena_free(&arena);
    return status;
}
