/* Feeds the weighted rows of a row chunk to several QR decompositions in parallel, and merges
 * them. */
#include "models/glm/rows/qr.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "design/unpack.h"
#include "linalg/host/tsqr.h"

enum {
    MAX_PARTIALS = 16,
    MAX_PARTIAL_ENTRIES = 16 << 20, /* in all their R factors together */
    /* Multiplications for each partial QR between checks for Ctrl-C. */
    ROUND_PRODUCTS = 64 << 20,
};

/* The QR decomposition of some of the tiles. Tiles are dealt to the partial QRs in turn, so the
 * result does not depend on the number of threads. */
typedef struct {
    gs_tsqr qr;
    double *x, *row; /* a stored row with the constant in front, and the row to add to the QR */
    double *by_tile; /* a tile's probabilities or scores, for each component */
    double *loadings;
} partial_qr;

typedef struct {
    gs_information information;
    const gs_glm_design *design;
    size_t predictors;
    partial_qr partials[MAX_PARTIALS];
    size_t partial_count;
    const gs_stored_tiles *tiles;
    size_t first_tile, end_tile; /* of this round */
} factoring;

/* Adds a row to the QR: sqrt(weight) times the gradient of the combination of components that
 * `loadings` gives. */
static void add_row(const factoring *f, partial_qr *p, double weight) {
    if (!(weight > 0))
        return;
    size_t dim = f->design->columns + 1;
    double root = sqrt(weight);
    for (size_t k = 0; k < f->predictors; k++)
        for (size_t j = 0; j < dim; j++)
            p->row[k * dim + j] = root * p->loadings[k] * p->x[j];
    for (size_t k = f->predictors; k < f->information.components; k++)
        p->row[dim + k - 1] = root * p->loadings[k];
    gs_tsqr_add_row(&p->qr, p->row);
}

/* A row's information is diag(p) - p p', the covariance of its class indicators. That is a sum of
 * outer products, one for each class. */
static void add_softmax_rows(const factoring *f, partial_qr *p, const gs_glm_tile *tile, size_t i,
                             double weight) {
    double reference_probability = exp(-tile->terms.max_eta[i]) / (1 + tile->terms.other_odds[i]);
    for (size_t c = 0; c <= f->predictors; c++) {
        for (size_t k = 0; k < f->predictors; k++)
            p->loadings[k] = (k + 1 == c) - p->by_tile[k * GS_TILE_ROWS + i];
        add_row(f, p,
                weight * (c ? p->by_tile[(c - 1) * GS_TILE_ROWS + i] : reference_probability));
    }
}

/* A data row depends only on eta minus its lower cutpoint, and on the gap between its cutpoints.
 * The Cholesky factor of its 2 by 2 information in those gives two rows for the QR, or one row in
 * the first and last classes. */
static void add_cutpoint_rows(const factoring *f, partial_qr *p, const gs_glm_tile *tile, size_t i,
                              double weight) {
    size_t lower = (size_t)tile->input.y[i];
    double eta_weight = tile->terms.weight[i], cross_weight = tile->terms.cross_weight[i];
    double ratio = eta_weight > 0 ? cross_weight / eta_weight : 0;
    const double by_eta[] = {1, 0}, by_upper[] = {ratio, 1};
    const double sizes[] = {eta_weight, tile->terms.aux_weight[i] - ratio * cross_weight};
    for (int k = 0; k < (lower > 0 && lower + 1 < f->information.components ? 2 : 1); k++) {
        memset(p->loadings, 0, f->information.components * sizeof(double));
        if (lower + 1 < f->information.components)
            p->loadings[lower + 1] = by_upper[k];
        p->loadings[lower] = -by_eta[k] - by_upper[k];
        /* Class 0 has no lower cutpoint, and then this overwrites the entry just set. */
        p->loadings[0] = by_eta[k];
        add_row(f, p, weight * sizes[k]);
    }
}

static void add_tile(const factoring *f, partial_qr *p, const gs_glm_tile *tile) {
    gs_information_kind kind = f->information.kind;
    const gs_family *family = f->design->family;
    for (size_t k = 0; kind != GS_GRAM && k < f->information.components; k++)
        if (kind == GS_SCORE_PRODUCTS)
            gs_tile_scores(tile, k, p->by_tile + k * GS_TILE_ROWS);
        else if (gs_has_class_predictors(family))
            gs_tile_probabilities(tile, k, p->by_tile + k * GS_TILE_ROWS);
    for (size_t i = 0; i < tile->count; i++) {
        double weight = gs_information_weight(&f->information, tile, i);
        gs_read_stored(f->tiles, tile->first + i, 0, f->design->columns, p->x + 1);
        for (size_t k = 0; k < f->information.components; k++)
            p->loadings[k] = kind == GS_SCORE_PRODUCTS ? p->by_tile[k * GS_TILE_ROWS + i] : 1;
        if (kind == GS_SCORE_PRODUCTS || kind == GS_GRAM)
            add_row(f, p, weight);
        else if (gs_has_class_predictors(family))
            add_softmax_rows(f, p, tile, i, weight);
        else if (gs_has_cutpoints(family))
            add_cutpoint_rows(f, p, tile, i, weight);
        else
            add_row(f, p,
                    weight * (kind == GS_OBSERVED ? tile->terms.weight : tile->terms.expected)[i]);
    }
}

static void partial_task(void *context, size_t task, size_t worker) {
    (void)worker;
    factoring *f = context;
    /* A local copy, as neighbouring entries share a cache line. */
    partial_qr partial = f->partials[task];
    for (size_t number = f->first_tile; number < f->end_tile; number++)
        if (number % f->partial_count == task) {
            gs_glm_tile tile;
            gs_glm_open_tile(&f->information.rows, number, &tile);
            add_tile(f, &partial, &tile);
        }
    f->partials[task] = partial;
}

static gs_status add_tiles(void *context, const gs_stored_tiles *tiles, gs_call *call) {
    factoring *f = context;
    size_t n = f->partials[0].qr.n, end = tiles->first + tiles->count;
    size_t step = f->partial_count *
                  gs_divide_up(ROUND_PRODUCTS / GS_TILE_ROWS, (n * n + 64) * f->predictors);
    f->tiles = tiles;
    for (f->first_tile = tiles->first; f->first_tile < end; f->first_tile = f->end_tile) {
        f->end_tile = gs_min(f->first_tile + step, end);
        GS_TRY(gs_parallel(f->partial_count, partial_task, f, call));
    }
    return GS_OK;
}

gs_status gs_chunk_r_factor(const gs_glm *chunk, const gs_query *query, double *r, gs_arena *arena,
                            gs_call *call) {
    const gs_glm_design *design = &chunk->design;
    factoring f = {.design = design};
    GS_TRY(gs_information_init(&f.information, chunk, query, arena, call));
    size_t n = f.information.size, components = f.information.components;
    f.predictors = gs_min(components, design->predictors);
    f.partial_count =
        gs_clamp(gs_min(MAX_PARTIAL_ENTRIES / (n * n), design->rows / (8 * n + GS_TSQR_BLOCK)), 1,
                 MAX_PARTIALS);
    for (size_t i = 0; i < f.partial_count; i++) {
        f.partials[i] = (partial_qr){
            gs_tsqr_alloc(arena, n), gs_arena_doubles(arena, design->columns + 1),
            gs_arena_doubles(arena, n), gs_arena_doubles(arena, components * GS_TILE_ROWS),
            gs_arena_doubles(arena, components)};
        GS_TRY(gs_arena_check(arena, call));
        f.partials[i].x[0] = 1;
    }

    gs_tiled_matrix x = gs_glm_x(design);
    GS_TRY(gs_visit_rows(&x, design->stored_terms, 0, x.tiles, add_tiles, &f, call));

    gs_tsqr *combined = &f.partials[0].qr;
    for (size_t i = 1; i < f.partial_count; i++) {
        gs_tsqr_flush(&f.partials[i].qr);
        GS_TRY(gs_tsqr_add_rows(combined, f.partials[i].qr.r, n, call));
    }
    gs_tsqr_flush(combined);
    for (size_t at = 0; at < n * n; at++)
        r[at] = combined->r[at] * (f.information.sandwich_weights ? design->y_scale : 1);
    return GS_OK;
}
