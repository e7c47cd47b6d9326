#include "models/glm/rows/qr.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "design/unpack.h"
#include "linalg/host/dense.h"
#include "linalg/host/tall.h"

enum {
    MAX_PARTS = 16,
    MAX_PART_ENTRIES = 16 << 20, /* of all their triangles */
    ROUND_PRODUCTS = 64 << 20,   /* per part, between polls */
};

/* Tiles are dealt to the parts in turn, so the result does not depend on the number of threads. */
typedef struct {
    gs_tall tall;
    double *x, *row; /* a stored row with its constant, and a row of the tall matrix */
    double *by_tile; /* a tile's chances or scores, for each channel */
    double *loadings;
} part;

typedef struct {
    gs_information wanted;
    const gs_glm_design *design;
    size_t predictors;
    part parts[MAX_PARTS];
    size_t part_count;
    const gs_stored_tiles *tiles;
    size_t first_tile, end_tile; /* of this round */
} factoring;

/* Adds the row that has these loadings on the channels, times the root of `weight`. */
static void add_row(const factoring *f, part *p, double weight) {
    if (!(weight > 0))
        return;
    size_t side = f->design->columns + 1;
    double root = sqrt(weight);
    for (size_t k = 0; k < f->predictors; k++)
        for (size_t j = 0; j < side; j++)
            p->row[k * side + j] = root * p->loadings[k] * p->x[j];
    for (size_t k = f->predictors; k < f->wanted.channels; k++)
        p->row[side + k - 1] = root * p->loadings[k];
    gs_tall_add_row(&p->tall, p->row);
}

/* diag(p) - p p' is the covariance of the class's indicator: a sum over the classes. */
static void add_multinomial(const factoring *f, part *p, const gs_glm_tile *tile, size_t i,
                            double weight) {
    double first_chance = exp(-tile->terms.top[i]) / (1 + tile->terms.others[i]);
    for (size_t c = 0; c <= f->predictors; c++) {
        for (size_t k = 0; k < f->predictors; k++)
            p->loadings[k] = (k + 1 == c) - p->by_tile[k * GS_TILE_ROWS + i];
        add_row(f, p, weight * (c ? p->by_tile[(c - 1) * GS_TILE_ROWS + i] : first_chance));
    }
}

/* Cholesky's two rows, by eta less the lower cutpoint, and by the gap. */
static void add_ordinal(const factoring *f, part *p, const gs_glm_tile *tile, size_t i,
                        double weight) {
    size_t lower = (size_t)tile->input.y[i];
    double bend = tile->terms.weight[i], cross = tile->terms.cross[i];
    double share = bend > 0 ? cross / bend : 0;
    const double by_eta[] = {1, 0}, by_upper[] = {share, 1};
    const double sizes[] = {bend, tile->terms.extra_weight[i] - share * cross};
    for (int k = 0; k < (lower > 0 && lower + 1 < f->wanted.channels ? 2 : 1); k++) {
        memset(p->loadings, 0, f->wanted.channels * sizeof(double));
        if (lower + 1 < f->wanted.channels)
            p->loadings[lower + 1] = by_upper[k];
        p->loadings[lower] = -by_eta[k] - by_upper[k];
        p->loadings[0] = by_eta[k]; /* which the first class has in place of a lower cutpoint */
        add_row(f, p, weight * sizes[k]);
    }
}

static void add_tile(const factoring *f, part *p, const gs_glm_tile *tile) {
    gs_information_kind kind = f->wanted.kind;
    const gs_family *family = f->design->family;
    for (size_t k = 0; kind != GS_GEOMETRY && k < f->wanted.channels; k++)
        if (kind == GS_OUTER)
            gs_tile_scores(tile, k, p->by_tile + k * GS_TILE_ROWS);
        else if (gs_has_class_predictors(family))
            gs_tile_chances(tile, k, p->by_tile + k * GS_TILE_ROWS);
    for (size_t i = 0; i < tile->count; i++) {
        double weight = gs_information_weight(&f->wanted, tile, i);
        gs_read_stored(f->tiles, tile->first + i, 0, f->design->columns, p->x + 1);
        for (size_t k = 0; k < f->wanted.channels; k++)
            p->loadings[k] = kind == GS_OUTER ? p->by_tile[k * GS_TILE_ROWS + i] : 1;
        if (kind == GS_OUTER || kind == GS_GEOMETRY)
            add_row(f, p, weight);
        else if (gs_has_class_predictors(family))
            add_multinomial(f, p, tile, i, weight);
        else if (gs_has_cutpoints(family))
            add_ordinal(f, p, tile, i, weight);
        else
            add_row(f, p,
                    weight * (kind == GS_OBSERVED ? tile->terms.weight : tile->terms.expected)[i]);
    }
}

static void part_task(void *context, size_t task, size_t worker) {
    (void)worker;
    factoring *f = context;
    part own = f->parts[task]; /* its neighbours share a cache line */
    for (size_t number = f->first_tile; number < f->end_tile; number++)
        if (number % f->part_count == task) {
            gs_glm_tile tile;
            gs_glm_open_tile(&f->wanted.rows, number, &tile);
            add_tile(f, &own, &tile);
        }
    f->parts[task] = own;
}

static gs_status add_tiles(void *context, const gs_stored_tiles *tiles, gs_call *call) {
    factoring *f = context;
    size_t n = f->parts[0].tall.n, end = tiles->first + tiles->count;
    size_t step =
        f->part_count * gs_divide_up(ROUND_PRODUCTS / GS_TILE_ROWS, (n * n + 64) * f->predictors);
    f->tiles = tiles;
    for (f->first_tile = tiles->first; f->first_tile < end; f->first_tile = f->end_tile) {
        f->end_tile = gs_min(f->first_tile + step, end);
        GS_TRY(gs_parallel(f->part_count, part_task, f, call));
    }
    return GS_OK;
}

gs_status gs_block_triangle(const gs_glm *block, const gs_query *query, double *r, gs_arena *arena,
                            gs_call *call) {
    const gs_glm_design *design = &block->design;
    factoring f = {.design = design};
    GS_TRY(gs_information_init(&f.wanted, block, query, arena, call));
    size_t n = f.wanted.size, channels = f.wanted.channels;
    f.predictors = gs_min(channels, design->predictors);
    f.part_count = gs_clamp(
        gs_min(MAX_PART_ENTRIES / (n * n), design->rows / (8 * n + GS_TALL_BLOCK)), 1, MAX_PARTS);
    for (size_t i = 0; i < f.part_count; i++) {
        f.parts[i] =
            (part){gs_tall_take(arena, n), gs_arena_doubles(arena, design->columns + 1),
                   gs_arena_doubles(arena, n), gs_arena_doubles(arena, channels * GS_TILE_ROWS),
                   gs_arena_doubles(arena, channels)};
        GS_TRY(gs_arena_check(arena, call));
        f.parts[i].x[0] = 1;
    }

    GS_TRY(gs_visit_stored(design, 0, design->tiles, add_tiles, &f, call));

    gs_tall *all = &f.parts[0].tall;
    for (size_t i = 1; i < f.part_count; i++) {
        gs_tall_flush(&f.parts[i].tall);
        GS_TRY(gs_tall_add_rows(all, f.parts[i].tall.r, n, call));
    }
    gs_tall_flush(all);
    for (size_t at = 0; at < n * n; at++)
        r[at] = all->r[at] * (f.wanted.emphasis ? design->y_scale : 1);
    return GS_OK;
}

gs_status gs_glm_triangle(const gs_glm *model, const gs_query *query, double *r, gs_call *call) {
    gs_query stacked = *query;
    stacked.kind = gs_is_stacked(query) ? query->kind : GS_TRIANGLE;
    return gs_glm_ask(model, &stacked, r, call);
}

gs_status gs_glm_precise_factor(const gs_glm *model, const gs_query *query,
                                const gs_sparse *to_stored, double *l, gs_call *call) {
    size_t n = gs_query_side(&model->design, query);
    gs_arena arena = {0};
    double *r = gs_arena_doubles(&arena, n * n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_triangle(model, query, r, call);
    if (status == GS_OK)
        status = gs_tall_factor(r, n, to_stored, l, call);
    gs_arena_free(&arena);
    return status;
}

/* The errors keep ten digits in float64, and three in float32. */
bool gs_glm_trusts_cholesky(const gs_glm_design *design, double amplification) {
    return amplification < (gs_glm_is_single(design) ? 4e3 : 3e5);
}

gs_status gs_glm_factor(const gs_glm *model, const gs_query *query, const gs_sparse *to_stored,
                        double *l, double *u, gs_call *call) {
    size_t n = to_stored->inputs;
    GS_TRY(gs_glm_information(model, query, to_stored, l, call));
    GS_TRY(gs_cholesky(l, n, 0, call));
    GS_TRY(gs_inverse_root(u, l, n, call));
    if (gs_glm_trusts_cholesky(&model->design, gs_error_amplification(l, u, n)))
        return GS_OK;
    GS_TRY(gs_glm_precise_factor(model, query, to_stored, l, call));
    return gs_inverse_root(u, l, n, call);
}
