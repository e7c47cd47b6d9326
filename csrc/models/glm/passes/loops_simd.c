/* The loops of loops.h, compiled for each instruction set and compute type. */
#ifdef __F16C__
#include <immintrin.h>
#endif

#include "array/half.h"
#include "backend/cpu/vector.h"
#include "design/term_tiles.h"
#include "kernels/math/glm/row.h"
#include "models/glm/passes/loops.h"
#include "models/glm/passes/terms.h"

enum {
    VECTORS = GS_TILE_ROWS / GS_LANES, /* SIMD vectors in one column of a tile */
    /* Tiles that are summed in the compute type before the sum moves to float64. */
    RUN_TILES = 32,
    LINE = GS_ALIGNMENT,
    EARLY_BYTES = 64 * LINE,
};

static void widen(const uint16_t *halves, size_t count, real *wide) {
#if defined(__F16C__) && GS_SINGLE
    for (size_t i = 0; i < count; i += 8)
        _mm256_storeu_ps(wide + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + i))));
#else
    for (size_t i = 0; i < count; i++)
        wide[i] = gs_half_to_float(halves[i]);
#endif
}

/* Returns `count` columns of a tile, from column `first`, in the compute type. */
GS_INLINE const real *read_columns(const gs_glm_design *design, size_t tile, size_t first,
                                   size_t count, real *scratch) {
    size_t start = (tile * design->columns + first) * GS_TILE_ROWS;
    if (design->storage != GS_FLOAT16)
        return (const real *)design->x.handle + start;
    widen((const uint16_t *)design->x.handle + start, count * GS_TILE_ROWS, scratch);
    return scratch;
}

/* A buffer's values for a tile, or NULL if the buffer is empty. */
GS_INLINE const real *tile_of(const gs_buffer *buffer, size_t tile, size_t width) {
    return buffer->handle ? (const real *)buffer->handle + tile * width * GS_TILE_ROWS : NULL;
}

GS_INLINE void linear_predictor(size_t columns, const real *x, const real *coef_block,
                                const real *offset, real *eta) {
    gs_vector sums[VECTORS];
    GS_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        sums[v] = coef_block[0] + (offset ? gs_vector_load(offset + v * GS_LANES) : (gs_vector){0});
    for (size_t j = 0; j < columns; j++) {
        GS_UNROLL
        for (size_t v = 0; v < VECTORS; v++)
            sums[v] += gs_vector_load(x + j * GS_TILE_ROWS + v * GS_LANES) * coef_block[1 + j];
    }
    GS_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        gs_vector_store(eta + v * GS_LANES, sums[v]);
}

/* Adds the levels' effects under one of the pass's coefficient blocks, if the design has any. */
GS_INLINE void add_effects(const gs_glm_design *design, size_t tile, size_t block, real *eta) {
    const gs_level_arrays *levels = design->levels;
    if (levels)
        gs_add_tile_effects(gs_host_term_rows(design->stored_terms), tile,
                            (const real *)levels->effects.handle + block, levels->blocks, eta);
}

GS_INLINE size_t column_bytes(const gs_glm_design *design) {
    return GS_TILE_ROWS * gs_dtypes[design->storage].size;
}

/* How many columns of the next tile are prefetched while the row functions run. add_gradient
 * prefetches the rest. */
GS_INLINE size_t early_columns(const gs_glm_design *design) {
    return design->family->row_function
               ? gs_min(design->columns, EARLY_BYTES / column_bytes(design))
               : 0;
}

/* `vector` is number `chain` of the pass's vectors. */
GS_INLINE gs_tile_input find_terms(const gs_glm_design *design, size_t tile, const real *x,
                                   const real *vector, size_t chain, real *eta, const char *ahead,
                                   gs_tile_terms *terms) {
    static const real zeros[GS_TILE_ROWS];
    const real *offset = tile_of(&design->offset, tile, design->predictors);
    for (size_t k = 0; k < design->predictors; k++) {
        linear_predictor(design->columns, x, vector + k * (design->columns + 1),
                         offset ? offset + k * GS_TILE_ROWS : NULL, eta + k * GS_TILE_ROWS);
        add_effects(design, tile, chain * design->predictors + k, eta + k * GS_TILE_ROWS);
    }
    gs_tile_input input = {design->y.handle ? tile_of(&design->y, tile, 1) : zeros,
                           tile_of(&design->trials, tile, 1),
                           eta,
                           vector + gs_glm_coefficient_count(design),
                           ahead,
                           ahead ? early_columns(design) * column_bytes(design) : 0};
    GS_SIMD_SYMBOL(gs_terms_loops).find(design, &input, terms);
    return input;
}

/* Multiplies a tile's terms by the rows' weights. Padding rows get 0, and so do those outside
 * the vector's subset. */
GS_INLINE void apply_weights(const gs_glm_design *design, size_t tile, const real *vector,
                             real *restrict terms) {
    if (design->subsets) {
        const real *folds = tile_of(&design->folds, tile, 1);
        real subset = vector[gs_glm_vector_size(design) - 1];
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            terms[i] = gs_is_in_subset(folds[i], subset) ? terms[i] : 0;
    }
    const real *weights = tile_of(&design->weights, tile, 1);
    if (weights)
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            terms[i] = gs_times(weights[i], terms[i]);
    for (size_t i = design->rows - tile * GS_TILE_ROWS; i < GS_TILE_ROWS; i++)
        terms[i] = 0;
}

GS_INLINE gs_vector sum_tile(const real *terms) {
    gs_vector sum = gs_vector_load(terms);
    GS_UNROLL
    for (size_t v = 1; v < VECTORS; v++)
        sum += gs_vector_load(terms + v * GS_LANES);
    return sum;
}

/* Uses two independent chains of additions, to keep the floating-point units busy. */
GS_INLINE gs_vector column_product(const real *column, const gs_vector *scores) {
    gs_vector even = gs_vector_load(column) * scores[0];
    gs_vector odd = gs_vector_load(column + GS_LANES) * scores[1];
    GS_UNROLL
    for (size_t v = 2; v < VECTORS; v += 2) {
        even += gs_vector_load(column + v * GS_LANES) * scores[v];
        odd += gs_vector_load(column + (v + 1) * GS_LANES) * scores[v + 1];
    }
    return even + odd;
}

/* Adds X' times the scores for one tile. The tile is already in the cache, so this also prefetches
 * the tile at `ahead`, unless that is NULL. */
GS_INLINE void add_gradient(const gs_glm_design *design, const real *x, const real *row_scores,
                            const char *ahead, gs_vector *sums) {
    gs_vector scores[VECTORS];
    GS_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        scores[v] = gs_vector_load(row_scores + v * GS_LANES);
    sums[0] += sum_tile(row_scores);
    size_t bytes = column_bytes(design), early = ahead ? early_columns(design) : SIZE_MAX;
    for (size_t j = 0; j < design->columns; j++) {
        for (size_t at = 0; j >= early && at < bytes; at += LINE)
            __builtin_prefetch(ahead + j * bytes + at);
        sums[1 + j] += column_product(x + j * GS_TILE_ROWS, scores);
    }
}

/* Raising both of a row's cutpoints is the same as lowering eta. So the score of the lower cutpoint
 * is minus the sum of the scores of eta and of the upper cutpoint. */
GS_INLINE void add_aux_scores(const gs_glm_design *design, const real *y,
                              const gs_tile_terms *terms, double *aux_totals) {
    size_t cutpoints = gs_glm_cutpoint_count(design);
    if (!cutpoints)
        aux_totals[0] += gs_vector_sum(sum_tile(terms->aux_score));
    for (size_t i = 0; cutpoints && i < GS_TILE_ROWS; i++) {
        size_t y_class = (size_t)(int)y[i];
        /* The first and last classes lack a cutpoint. The missing cutpoint's index is clamped, and
         * 0 is added there. */
        aux_totals[gs_min(y_class, cutpoints - 1)] += terms->aux_score[i];
        aux_totals[y_class - (y_class > 0)] -=
            (real)(y_class > 0) * (terms->score[i] + terms->aux_score[i]);
    }
}

typedef struct {
    const real *x;
    const char *ahead;
    real *eta;
    double *level_sums;
    size_t chain;
} tile_work;

/* The coefficients' gradient accumulates in the SIMD vectors `sums`. The other totals are added
 * straight to `totals`. */
GS_INLINE void add_tile(const gs_glm_design *design, size_t tile, tile_work work,
                        const real *vector, gs_vector *sums, double *totals) {
    gs_tile_terms terms;
    gs_tile_input input =
        find_terms(design, tile, work.x, vector, work.chain, work.eta, work.ahead, &terms);
    apply_weights(design, tile, vector, terms.value);
    totals[GS_VALUE_TOTAL] += gs_vector_sum(sum_tile(terms.value));
    const gs_family *family = design->family;
    for (size_t k = 0; k < design->predictors; k++) {
        if (gs_has_class_predictors(family))
            GS_SIMD_SYMBOL(gs_terms_loops).find_class(&input, &terms, k, terms.weight, terms.score);
        apply_weights(design, tile, vector, terms.score);
        add_gradient(design, work.x, terms.score, k == 0 ? work.ahead : NULL,
                     sums + GS_CONSTANT_TOTAL + k * (design->columns + 1));
        if (design->levels)
            gs_add_tile_scores(gs_host_term_rows(design->stored_terms), tile, terms.score,
                               work.level_sums + work.chain * design->predictors + k,
                               design->levels->blocks);
    }
    if (gs_has_cutpoints(family) || gs_has_aux_in_deviance(family)) {
        apply_weights(design, tile, vector, terms.aux_score);
        add_aux_scores(design, input.y, &terms,
                       totals + GS_CONSTANT_TOTAL + gs_glm_coefficient_count(design));
    }
}

static void add_totals(gs_tile_range range, size_t count, const void *vectors, double *totals,
                       double *level_sums) {
    const gs_glm_design *design = range.design;
    size_t totals_per_vector = gs_glm_total_count(design), size = gs_glm_vector_size(design);
    size_t tile_bytes = gs_glm_tile_bytes(design);
    gs_vector *sums = range.scratch;
    real *eta = (real *)(sums + count * totals_per_vector),
         *widened = eta + design->predictors * GS_TILE_ROWS;
    for (size_t run = range.first_tile; run < range.end_tile; run += RUN_TILES) {
        memset(sums, 0, count * totals_per_vector * sizeof *sums);
        for (size_t tile = run; tile < gs_min(run + RUN_TILES, range.end_tile); tile++) {
            tile_work work = {read_columns(design, tile, 0, design->columns, widened),
                              (const char *)design->x.handle + (tile + 1) * tile_bytes, eta,
                              level_sums, 0};
            for (; work.chain < count; work.chain++, work.ahead = NULL)
                add_tile(design, tile, work, (const real *)vectors + work.chain * size,
                         sums + work.chain * totals_per_vector,
                         totals + work.chain * totals_per_vector);
        }
        for (size_t i = 0; i < count * totals_per_vector; i++)
            totals[i] += gs_vector_sum(sums[i]);
    }
}

static void write_products(gs_tile_range range, const gs_products_job *job) {
    size_t columns = range.design->columns, width = job->wants_squares ? 1 : job->count;
    for (size_t tile = range.first_tile; tile < range.end_tile; tile++) {
        const real *x = read_columns(range.design, tile, 0, columns, range.scratch);
        real *result = (real *)job->result->handle + tile * width * GS_TILE_ROWS;
        real products[GS_TILE_ROWS], squares[GS_TILE_ROWS] = {0};
        for (size_t k = 0; k < job->count; k++) {
            linear_predictor(columns, x, (const real *)job->coef_blocks + k * (columns + 1), NULL,
                             products);
            add_effects(range.design, tile, k, products);
            for (size_t i = 0; i < GS_TILE_ROWS; i++)
                squares[i] += products[i] * products[i];
            if (!job->wants_squares)
                memcpy(result + k * GS_TILE_ROWS, products, sizeof products);
        }
        if (job->wants_squares)
            memcpy(result, squares, sizeof squares);
    }
}

/* The blocks whose products with one row are summed together, in registers. */
enum { BLOCK_VECTORS = 4, BLOCK_RUN = BLOCK_VECTORS * GS_LANES };

GS_INLINE void add_multiple(gs_vector *sums, real factor, const real *values) {
    GS_UNROLL
    for (size_t v = 0; v < BLOCK_VECTORS; v++)
        sums[v] += factor * gs_vector_load(values + v * GS_LANES);
}

/* One row's products with a run of the blocks. `by_column` and `effects` start at that run. */
GS_INLINE void multiply_run(const gs_glm_design *design, gs_term_rows z, size_t row, const real *x,
                            const real *by_column, const real *effects, real *products) {
    size_t step = design->levels->blocks;
    gs_vector sums[BLOCK_VECTORS] = {0};
    add_multiple(sums, 1, by_column);
    for (size_t j = 0; j < design->columns; j++)
        add_multiple(sums, x[j * GS_TILE_ROWS], by_column + (1 + j) * step);
    for (size_t factor = 0; factor < z.factor_count; factor++)
        add_multiple(sums, gs_factor_value(z, row, factor),
                     effects + z.codes[gs_code_index(z, row, factor)] * step);
    for (size_t k = z.row_starts ? z.row_starts[row] : 0; z.row_starts && k < z.row_starts[row + 1];
         k++)
        add_multiple(sums, z.sparse_values[k], effects + z.indices[k] * step);
    memcpy(products, sums, sizeof sums);
}

/* The last run ends at the last block, and skips the blocks that the run before it has covered. */
static void write_level_squares(gs_tile_range range, const gs_products_job *job,
                                const void *by_column) {
    const gs_glm_design *design = range.design;
    gs_term_rows z = gs_host_term_rows(design->stored_terms);
    for (size_t tile = range.first_tile; tile < range.end_tile; tile++) {
        const real *x = read_columns(design, tile, 0, design->columns, range.scratch);
        for (size_t i = 0, row = tile * GS_TILE_ROWS; i < GS_TILE_ROWS; i++, row++) {
            gs_vector squares = {0};
            for (size_t done = 0; done < job->count; done += BLOCK_RUN) {
                size_t first = gs_min(done, job->count - BLOCK_RUN);
                real products[BLOCK_RUN];
                multiply_run(design, z, row, x + i, (const real *)by_column + first,
                             (const real *)design->levels->effects.handle + first, products);
                for (size_t k = 0; k < done - first; k++)
                    products[k] = 0;
                GS_UNROLL
                for (size_t k = 0; k < BLOCK_RUN; k += GS_LANES)
                    squares += gs_vector_load(products + k) * gs_vector_load(products + k);
            }
            ((real *)job->result->handle)[row] = (real)gs_vector_sum(squares);
        }
    }
}

static void write_weights(gs_tile_range range, const void *vector, bool wants_expected,
                          void *result) {
    const gs_glm_design *design = range.design;
    for (size_t tile = range.first_tile; tile < range.end_tile; tile++) {
        gs_tile_terms terms;
        real eta[GS_TILE_ROWS], *weights = wants_expected ? terms.expected : terms.weight;
        find_terms(design, tile, read_columns(design, tile, 0, design->columns, range.scratch),
                   vector, 0, eta,
                   (const char *)design->x.handle + (tile + 1) * gs_glm_tile_bytes(design), &terms);
        apply_weights(design, tile, vector, weights);
        memcpy((real *)result + tile * GS_TILE_ROWS, weights, sizeof terms.weight);
    }
}

static void copy_panel(gs_tile_range range, size_t first, size_t count, const void *weights,
                       void *panel, size_t step) {
    real ones[GS_TILE_ROWS], widened[GS_TILE_ROWS];
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        ones[i] = 1;
    for (size_t tile = range.first_tile; tile < range.end_tile; tile++) {
        const real *factors = weights ? (const real *)weights + tile * GS_TILE_ROWS : ones;
        real *target = (real *)panel + (tile - range.first_tile) * GS_TILE_ROWS;
        for (size_t j = first; j < first + count; j++, target += step) {
            const real *x = j == 0 ? ones : read_columns(range.design, tile, j - 1, 1, widened);
            GS_UNROLL
            for (size_t at = 0; at < GS_TILE_ROWS; at += GS_LANES)
                gs_vector_store(target + at, gs_vector_load(x + at) * gs_vector_load(factors + at));
        }
    }
}

const gs_glm_loops GS_SIMD_SYMBOL(gs_glm_loops) = {add_totals, write_products, write_level_squares,
                                                   write_weights, copy_panel};
