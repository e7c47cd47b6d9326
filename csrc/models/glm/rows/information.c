#include "models/glm/rows/information.h"

#include <math.h>
#include <string.h>

#include "kernels/math/glm/multinomial.h"
#include "models/glm/passes/passes.h"
#include "models/glm/rows/probe.h"
#include "models/glm/rows/results.h"

/* The device finds the weights itself where it has their formula. */
static bool has_own_weights(const gs_information *wanted) {
    return wanted->kind <= GS_EXPECTED && wanted->rows.model->design.family->row_function;
}

/* A row with frequency f stands for f rows, each with an f-th of its weight and leverage. */
static gs_status find_emphasis(gs_information *wanted, const gs_query *query, gs_arena *arena,
                               gs_call *call) {
    const gs_glm *block = wanted->rows.model;
    const gs_sides *sides = &block->sides;
    int power = query->leverage_power;
    double *emphasis = gs_arena_doubles(arena, block->design.rows);
    GS_TRY(gs_arena_check(arena, call));
    if (power > 0)
        GS_TRY(gs_glm_leverage(&wanted->rows, query->hat, emphasis, call));
    double least = gs_glm_is_single(&block->design) ? 1e-4 : 1e-9;
    for (size_t row = 0; row < block->design.rows; row++) {
        if (!gs_row_counts(sides, row))
            continue;
        double frequency = gs_side_or_one(sides, GS_SIDE_FREQUENCIES, row);
        double weight = gs_multiplier(sides, row) / block->design.y_scale;
        double rest = 1 - emphasis[row] / frequency;
        if (!(rest > least) && query->skips_exact_rows)
            rest = INFINITY;
        else if (!(rest > least))
            return GS_FAIL(
                call, GS_ERROR_VALUE,
                "row %zu has a leverage of 1, so cov_type='HC%d' is not defined: it alone "
                "determines some estimate. Use 'HC0' or 'HC1', or merge rare levels",
                gs_row_number(sides->row_numbers, sides->first_row + row), power + 1);
        emphasis[row] = weight * weight / frequency / (power == 2 ? rest * rest : rest);
    }
    wanted->emphasis = emphasis;
    return GS_OK;
}

gs_status gs_information_init(gs_information *wanted, const gs_glm *block, const gs_query *query,
                              gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &block->design;
    *wanted = (gs_information){query->information,
                               query->stored,
                               gs_query_side(design, query),
                               1,
                               {.model = block},
                               NULL,
                               NULL};
    if (wanted->kind == GS_GEOMETRY)
        return query->probe ? gs_probe_residuals(block, query, arena, &wanted->probed, call)
                            : GS_OK;
    bool has_shape = query->with_shape && gs_has_aux_in_deviance(design->family);
    wanted->channels = design->predictors + gs_glm_cuts(design) + has_shape;
    if (query->kind == GS_MATRIX && wanted->channels == 1 && has_own_weights(wanted))
        return GS_OK;
    GS_TRY(gs_glm_rows_init(&wanted->rows, block, query->stored, arena, call));
    return wanted->kind == GS_OUTER ? find_emphasis(wanted, query, arena, call) : GS_OK;
}

double gs_information_weight(const gs_information *wanted, const gs_glm_tile *tile, size_t i) {
    if (tile->multipliers[i] == 0)
        return 0;
    if (wanted->kind == GS_OUTER)
        return wanted->emphasis[tile->first + i];
    if (wanted->probed)
        return wanted->probed[tile->first + i] * wanted->probed[tile->first + i];
    return wanted->kind == GS_GEOMETRY ? 1 : tile->multipliers[i];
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
    const gs_family *family = wanted->rows.model->design.family;
    if (wanted->kind == GS_GEOMETRY) {
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            entries[i] = 1;
    } else if (wanted->kind == GS_OUTER) {
        double other[GS_TILE_ROWS];
        gs_tile_scores(tile, p.a, entries);
        gs_tile_scores(tile, p.b, other);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            entries[i] *= other[i];
    } else if (gs_has_class_predictors(family)) {
        multinomial_entries(tile, p, entries);
    } else if (gs_has_cutpoints(family)) {
        ordinal_entries(tile, p, entries);
    } else { /* a negative binomial's, with its shape */
        memcpy(entries, p.a ? terms->extra_weight : terms->cross, sizeof terms->cross);
    }
}

typedef struct {
    const gs_information *wanted;
    size_t count;
    pair pairs[GS_MAX_ROW_VECTORS];
} batch;

static void write_entries(const void *context, const gs_glm_tile *tile, double *out) {
    const batch *b = context;
    for (size_t k = 0; k < b->count; k++, out += GS_TILE_ROWS) {
        find_entries(b->wanted, tile, b->pairs[k], out);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            out[i] = gs_times(gs_information_weight(b->wanted, tile, i), out[i]);
    }
}

static gs_status add_block(const gs_information *wanted, pair p, double *matrix, gs_call *call) {
    const gs_glm_design *design = &wanted->rows.model->design;
    size_t n = wanted->size, side = design->columns + 1;
    double *block = matrix + (p.a * n + p.b) * side, *mirror = matrix + (p.b * n + p.a) * side;
    gs_buffer weights;
    gs_status status = has_own_weights(wanted)
                           ? gs_glm_row_weights(design, wanted->stored, wanted->kind == GS_EXPECTED,
                                                &weights, call)
                           : gs_glm_upload_rows(&wanted->rows, write_entries,
                                                &(batch){wanted, 1, {p}}, 1, &weights, call);
    if (status == GS_OK)
        status = gs_glm_gram(design, &weights, block, n, call);
    gs_buffer_release(&weights);
    for (size_t i = 0; p.a != p.b && i < side; i++)
        memcpy(mirror + i * n, block + i * n, side * sizeof *block);
    return status;
}

/* A model with extras has one predictor, so channel b's place is columns + b. */
static gs_status add_batch(batch *b, double *blocks, double *matrix, gs_call *call) {
    const gs_glm_rows *rows = &b->wanted->rows;
    size_t n = b->wanted->size, columns = rows->model->design.columns;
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
static gs_status add_extras(const gs_information *wanted, double *matrix, gs_arena *arena,
                            gs_call *call) {
    size_t channels = wanted->channels;
    double *blocks =
        gs_arena_doubles(arena, GS_MAX_ROW_VECTORS * (wanted->rows.model->design.columns + 1));
    GS_TRY(gs_arena_check(arena, call));
    batch b = {.wanted = wanted};
    for (size_t extra = 1; extra < channels; extra++) {
        b.pairs[b.count++] = (pair){0, extra};
        b.pairs[b.count++] = (pair){extra, extra};
        if (extra > 1)
            b.pairs[b.count++] = (pair){extra - 1, extra};
        if (b.count + 3 > GS_MAX_ROW_VECTORS || extra + 1 == channels)
            GS_TRY(add_batch(&b, blocks, matrix, call));
    }
    return GS_OK;
}

gs_status gs_block_matrix(const gs_glm *block, const gs_query *query, double *matrix,
                          gs_arena *arena, gs_call *call) {
    gs_information wanted;
    GS_TRY(gs_information_init(&wanted, block, query, arena, call));
    size_t entries = wanted.size * wanted.size;
    size_t predictors = gs_min(wanted.channels, block->design.predictors);
    memset(matrix, 0, entries * sizeof *matrix);
    for (size_t b = 0; b < predictors; b++)
        for (size_t a = 0; a <= b; a++)
            GS_TRY(add_block(&wanted, (pair){a, b}, matrix, call));
    if (wanted.channels > predictors)
        GS_TRY(add_extras(&wanted, matrix, arena, call));
    for (size_t at = 0; wanted.emphasis && at < entries; at++)
        matrix[at] *= block->design.y_scale * block->design.y_scale;
    return GS_OK;
}

gs_status gs_glm_information(const gs_glm *model, const gs_query *query, const gs_sparse *to_stored,
                             double *matrix, gs_call *call) {
    gs_arena arena = {0};
    double *stored =
        gs_arena_take_raw(&arena, gs_answer_size(&model->design, query), sizeof(double));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_ask(model, query, stored, call);
    if (status == GS_OK)
        status = gs_sparse_pull_matrix(to_stored, stored, matrix, call);
    gs_arena_free(&arena);
    return status;
}
