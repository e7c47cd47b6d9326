#include "models/glm/rows/information.h"

#include <string.h>

#include "kernels/math/glm/multinomial.h"
#include "models/glm/passes/passes.h"

size_t gs_information_size(const gs_information *wanted) {
    const gs_glm_design *design = &wanted->model->design;
    return wanted->kind == GS_GEOMETRY ? design->columns + 1 : gs_glm_stored_size(design);
}

size_t gs_information_channels(const gs_information *wanted) {
    const gs_glm_design *design = &wanted->model->design;
    if (wanted->kind == GS_GEOMETRY)
        return 1;
    bool has_shape = wanted->with_shape && design->family->distribution == GS_NEGATIVE_BINOMIAL;
    return design->predictors + gs_glm_cuts(design) + has_shape;
}

double gs_information_weight(const gs_information *wanted, const gs_glm_tile *tile, size_t i) {
    if (tile->multipliers[i] == 0)
        return 0;
    if (wanted->kind == GS_OUTER)
        return wanted->emphasis[tile->first + i];
    return wanted->kind == GS_GEOMETRY ? 1 : tile->multipliers[i];
}

gs_status gs_information_rows(const gs_information *wanted, gs_arena *arena, gs_glm_rows *rows,
                              gs_call *call) {
    *rows = (gs_glm_rows){.model = wanted->model};
    if (wanted->kind == GS_GEOMETRY)
        return GS_OK;
    return gs_glm_rows_init(rows, wanted->model, wanted->stored, arena, call);
}

typedef struct {
    size_t a, b; /* channels, with a <= b */
} pair;

static void multinomial_entries(const gs_glm_tile *tile, pair p, double *entries) {
    double other[GS_TILE_ROWS];
    gs_tile_chances(tile, p.a, entries);
    if (p.a != p.b)
        gs_tile_chances(tile, p.b, other);
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        gs_softmax all = {tile->terms.top[i], tile->terms.others[i], 0};
        entries[i] *=
            p.a != p.b ? -other[i]
                       : gs_softmax_rest(all, tile->input.eta[p.a * GS_TILE_ROWS + i], entries[i]);
    }
}

/* The row's terms are by eta and the upper cutpoint. Moving the lower one is the same as moving
 * both of those the other way. */
static void ordinal_entries(const gs_glm_tile *tile, pair p, double *entries) {
    const gs_tile_terms *terms = &tile->terms;
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        size_t lower = (size_t)tile->input.y[i], channels[] = {p.a, p.b};
        double by_eta[2], by_upper[2];
        for (int side = 0; side < 2; side++) {
            double is_lower = channels[side] > 0 && channels[side] == lower;
            by_eta[side] = (channels[side] == 0) - is_lower;
            by_upper[side] = (channels[side] == lower + 1) - is_lower;
        }
        entries[i] = by_eta[0] * by_eta[1] * terms->weight[i] +
                     (by_eta[0] * by_upper[1] + by_upper[0] * by_eta[1]) * terms->cross[i] +
                     by_upper[0] * by_upper[1] * terms->extra_weight[i];
    }
}

static void find_entries(const gs_information *wanted, const gs_glm_tile *tile, pair p,
                         double *entries) {
    const gs_tile_terms *terms = &tile->terms;
    gs_distribution distribution = wanted->model->design.family->distribution;
    if (wanted->kind == GS_GEOMETRY) {
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            entries[i] = 1;
    } else if (wanted->kind == GS_OUTER) {
        double other[GS_TILE_ROWS];
        gs_tile_scores(tile, p.a, entries);
        gs_tile_scores(tile, p.b, other);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            entries[i] *= other[i];
    } else if (distribution == GS_MULTINOMIAL) {
        multinomial_entries(tile, p, entries);
    } else if (distribution == GS_ORDINAL) {
        ordinal_entries(tile, p, entries);
    } else { /* a negative binomial's, with its shape */
        memcpy(entries, p.a ? terms->extra_weight : terms->cross, sizeof terms->cross);
    }
}

typedef struct {
    const gs_information *wanted;
    size_t count;
    pair pairs[GS_MOST_ROW_VECTORS];
} batch;

static void write_entries(const void *context, const gs_glm_tile *tile, double *out) {
    const batch *b = context;
    for (size_t k = 0; k < b->count; k++, out += GS_TILE_ROWS) {
        find_entries(b->wanted, tile, b->pairs[k], out);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            out[i] = gs_times(gs_information_weight(b->wanted, tile, i), out[i]);
    }
}

/* The device finds the weights itself where it has their formula. */
static bool has_own_weights(const gs_information *wanted) {
    return wanted->kind <= GS_EXPECTED && wanted->model->design.family->row_function;
}

static gs_status add_block(const gs_information *wanted, const gs_glm_rows *rows, pair p,
                           double *matrix, gs_call *call) {
    const gs_glm_design *design = &wanted->model->design;
    size_t n = gs_information_size(wanted), side = design->columns + 1;
    double *block = matrix + (p.a * n + p.b) * side, *mirror = matrix + (p.b * n + p.a) * side;
    gs_buffer weights;
    gs_status status =
        has_own_weights(wanted)
            ? gs_glm_row_weights(design, wanted->stored, wanted->kind == GS_EXPECTED, &weights,
                                 call)
            : gs_glm_upload_rows(rows, write_entries, &(batch){wanted, 1, {p}}, 1, &weights, call);
    if (status == GS_OK)
        status = gs_glm_gram(design, &weights, block, n, call);
    gs_buffer_release(&weights);
    for (size_t i = 0; p.a != p.b && i < side; i++)
        memcpy(mirror + i * n, block + i * n, side * sizeof *block);
    return status;
}

/* A model with extras has one predictor, so channel b's place is columns + b. */
static gs_status add_batch(const gs_glm_rows *rows, batch *b, double *blocks, double *matrix,
                           gs_call *call) {
    size_t n = gs_information_size(b->wanted), columns = rows->model->design.columns;
    GS_TRY(gs_glm_project_rows(rows, write_entries, b, b->count, blocks, call));
    for (size_t k = 0; k < b->count; k++) {
        pair p = b->pairs[k];
        size_t first = p.a ? columns + p.a : 0, place = columns + p.b;
        for (size_t j = 0; j < (p.a ? 1 : columns + 1); j++)
            matrix[place * n + first + j] = matrix[(first + j) * n + place] =
                blocks[k * (columns + 1) + j];
    }
    b->count = 0;
    return GS_OK;
}

/* An extra meets the predictor, itself and the extra before it. */
static gs_status add_extras(const gs_information *wanted, const gs_glm_rows *rows, double *matrix,
                            gs_arena *arena, gs_call *call) {
    size_t channels = gs_information_channels(wanted);
    double *blocks =
        gs_arena_doubles(arena, GS_MOST_ROW_VECTORS * (rows->model->design.columns + 1));
    GS_TRY(gs_arena_check(arena, call));
    batch b = {.wanted = wanted};
    for (size_t extra = 1; extra < channels; extra++) {
        b.pairs[b.count++] = (pair){0, extra};
        b.pairs[b.count++] = (pair){extra, extra};
        if (extra > 1)
            b.pairs[b.count++] = (pair){extra - 1, extra};
        if (b.count + 3 > GS_MOST_ROW_VECTORS || extra + 1 == channels)
            GS_TRY(add_batch(rows, &b, blocks, matrix, call));
    }
    return GS_OK;
}

static gs_status find_matrix(const gs_information *wanted, const gs_sparse *to_stored,
                             double *result, gs_arena *arena, gs_call *call) {
    size_t n = gs_information_size(wanted), channels = gs_information_channels(wanted);
    size_t predictors = gs_min(channels, wanted->model->design.predictors);
    double *matrix = to_stored ? gs_arena_take_raw(arena, n * n, sizeof(double)) : result;
    GS_TRY(gs_arena_check(arena, call));
    memset(matrix, 0, n * n * sizeof *matrix);
    gs_glm_rows rows = {.model = wanted->model};
    if (channels > 1 || !has_own_weights(wanted))
        GS_TRY(gs_information_rows(wanted, arena, &rows, call));
    for (size_t b = 0; b < predictors; b++)
        for (size_t a = 0; a <= b; a++)
            GS_TRY(add_block(wanted, &rows, (pair){a, b}, matrix, call));
    if (channels > predictors)
        GS_TRY(add_extras(wanted, &rows, matrix, arena, call));
    return to_stored ? gs_sparse_pull_matrix(to_stored, matrix, result, call) : GS_OK;
}

gs_status gs_glm_information(const gs_information *wanted, const gs_sparse *to_stored,
                             double *matrix, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = find_matrix(wanted, to_stored, matrix, &arena, call);
    gs_arena_free(&arena);
    return status;
}
