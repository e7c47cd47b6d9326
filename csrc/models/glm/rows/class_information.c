/* Computes the cross-products of the pairs of classes, and places them in the matrix. */
#include "models/glm/rows/class_information.h"

#include <math.h>
#include <string.h>

#include "array/convert.h"
#include "backend/cpu/threads.h"
#include "kernels/math/glm/multinomial.h"
#include "models/glm/passes/passes.h"
#include "models/glm/rows/pair_products.h"

enum {
    /* With fewer pairs of classes, or more columns, an X'WX pass for each pair is quicker than one
     * product for all of them. */
    MIN_JOINT_PAIRS = 15,
    MAX_JOINT_DIM = 48,
    MAX_JOINT_SUMS = 1 << 21, /* the pairs are taken in batches with this many sums */
    TASK_TILES = 256,
};

typedef struct {
    const gs_glm_design *design;
    const double *sandwich_weights;
    gs_paired_columns u; /* a column for each predictor, then for the information the reference */
    double *matrix;
} assembly;

static void write_factors(const void *context, const gs_glm_tile *tile, double *out) {
    const assembly *s = context;
    double roots[GS_TILE_ROWS];
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        double weight = tile->scaled_weights[i];
        roots[i] =
            sqrt(weight && s->sandwich_weights ? s->sandwich_weights[tile->first + i] : weight);
    }
    for (size_t k = 0; k < s->u.columns; k++, out += GS_TILE_ROWS) {
        if (s->sandwich_weights)
            gs_tile_scores(tile, k, out);
        else if (k < s->design->predictors)
            gs_tile_probabilities(tile, k, out);
        else
            for (size_t i = 0; i < GS_TILE_ROWS; i++)
                out[i] = gs_softmax_probability(
                    (gs_softmax){tile->terms.max_eta[i], tile->terms.other_odds[i], 0}, 0);
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            out[i] = gs_times(roots[i], out[i]);
    }
}

/* Lists the pairs a <= b of the columns, or without `has_squares` those with a < b. */
static void list_pairs(gs_paired_columns *matrix, bool has_squares, gs_arena *arena) {
    gs_column_pair *pairs =
        gs_arena_alloc(arena, matrix->columns * (matrix->columns + 1) / 2, sizeof *pairs);
    matrix->pairs = pairs;
    for (uint32_t b = 0; pairs && b < matrix->columns; b++)
        for (uint32_t a = 0; a < b + has_squares; a++)
            pairs[matrix->count++] = (gs_column_pair){a, b};
}

static void add_submatrix(const assembly *s, size_t a, size_t b, double sign,
                          const double *product) {
    size_t dim = s->design->columns + 1, size = s->design->predictors * dim;
    double *submatrix = s->matrix + (a * size + b) * dim;
    for (size_t i = 0; i < dim; i++)
        for (size_t j = 0; j < dim; j++)
            submatrix[i * size + j] += sign * product[i * dim + j];
}

static void place(const assembly *s, gs_column_pair pair, const double *product) {
    if (pair.b < s->design->predictors) {
        double sign = s->sandwich_weights ? 1 : -1;
        add_submatrix(s, pair.a, pair.b, sign, product);
        if (pair.a != pair.b)
            add_submatrix(s, pair.b, pair.a, sign, product);
        if (!s->sandwich_weights)
            add_submatrix(s, pair.b, pair.b, 1, product);
    }
    if (!s->sandwich_weights)
        add_submatrix(s, pair.a, pair.a, 1, product);
}

/* One pair's weights, on their way to the device. */
typedef struct {
    const assembly *assembly;
    size_t pair, first_tile, tile_bytes;
    char *piece;
} weighting;

static void weigh_tile(void *context, size_t tile, size_t worker) {
    (void)worker;
    const weighting *w = context;
    double weights[GS_TILE_ROWS];
    gs_multiply_pair(&w->assembly->u, w->first_tile + tile, w->pair, weights);
    gs_convert(gs_packed_run(weights, GS_FLOAT64), GS_TILE_ROWS, w->assembly->design->compute,
               w->piece + tile * w->tile_bytes);
}

static gs_status weigh_piece(void *context, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    weighting *w = context;
    w->piece = piece;
    w->first_tile = offset / w->tile_bytes;
    return gs_parallel_steps(bytes / w->tile_bytes, TASK_TILES, weigh_tile, w, call);
}

static gs_status add_separately(const assembly *s, double *product, gs_call *call) {
    gs_buffer weights;
    GS_TRY(gs_glm_allocate_rows(s->design, 1, &weights, call));
    weighting w = {.assembly = s, .tile_bytes = weights.bytes / s->design->tiles};
    gs_stream stream = {0, weights.bytes, w.tile_bytes, weigh_piece, &w};
    gs_status status = GS_OK;
    for (; status == GS_OK && w.pair < s->u.count; w.pair++) {
        status = gs_buffer_produce(&weights, &stream, call);
        if (status == GS_OK)
            status = gs_glm_gram(s->design, &weights, product, s->design->columns + 1, call);
        if (status == GS_OK)
            place(s, s->u.pairs[w.pair], product);
    }
    gs_buffer_release(&weights);
    return status;
}

/* X times the identity gives all its columns, the constant first, however they are stored. */
static gs_status read_columns(const gs_glm_design *design, gs_paired_columns *x, gs_arena *arena,
                              gs_call *call) {
    size_t dim = design->columns + 1;
    double *identity = gs_arena_doubles(arena, dim * dim);
    double *values = gs_arena_alloc_raw(arena, design->tiles * GS_TILE_ROWS, dim * sizeof *values);
    *x = (gs_paired_columns){.values = values, .columns = dim};
    list_pairs(x, true, arena);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < dim; j++)
        identity[j * dim + j] = 1;
    return gs_glm_products(design, dim, identity, false, values, call);
}

static gs_status add_jointly(const assembly *s, double *product, gs_arena *arena, gs_call *call) {
    gs_paired_columns x;
    GS_TRY(read_columns(s->design, &x, arena, call));
    size_t step = gs_min(MAX_JOINT_SUMS / gs_max(x.count, 1), s->u.count);
    double *sums = gs_arena_alloc_raw(arena, step * x.count, sizeof *sums);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t first = 0; first < s->u.count; first += step) {
        gs_paired_columns batch = {s->u.values, s->u.columns, s->u.pairs + first,
                                   gs_min(step, s->u.count - first)};
        memset(sums, 0, batch.count * x.count * sizeof *sums);
        GS_TRY(gs_add_pair_products(s->design, &batch, &x, sums, call));
        for (size_t k = 0; k < batch.count; k++) {
            for (size_t e = 0; e < x.count; e++) {
                size_t i = x.pairs[e].a, j = x.pairs[e].b;
                product[i * x.columns + j] = product[j * x.columns + i] = sums[k * x.count + e];
            }
            place(s, batch.pairs[k], product);
        }
    }
    return GS_OK;
}

gs_status gs_add_class_information(const gs_glm_rows *rows, const double *sandwich_weights,
                                   double *matrix, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &rows->model->design;
    size_t dim = design->columns + 1, columns = design->predictors + !sandwich_weights;
    double *factors =
        gs_arena_alloc_raw(arena, design->tiles * GS_TILE_ROWS, columns * sizeof *factors);
    double *product = gs_arena_doubles(arena, dim * dim);
    assembly s = {design, sandwich_weights, {.values = factors, .columns = columns}, matrix};
    list_pairs(&s.u, sandwich_weights != NULL, arena);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_write_rows(rows, write_factors, &s, columns, factors, call));
    return s.u.count >= MIN_JOINT_PAIRS && dim <= MAX_JOINT_DIM
               ? add_jointly(&s, product, arena, call)
               : add_separately(&s, product, call);
}
