#ifdef __F16C__
#include <immintrin.h>
#endif

#include "array/half.h"
#include "backend/cpu/vector.h"
#include "base/size.h"
#include "kernels/math/families.h"
#include "models/glm/loops.h"

enum {
    VECTORS = GS_TILE_ROWS / GS_LANES, /* in one column of a tile */
    RUN_TILES = 32,                    /* summed in the compute type before a total takes over */
    LINE = GS_ALIGNMENT,
};

typedef struct {
    real value[GS_TILE_ROWS], score[GS_TILE_ROWS], weight[GS_TILE_ROWS];
} tile_terms;

static void widen(const uint16_t *halves, size_t count, real *wide) {
#if defined(__F16C__) && GS_SINGLE
    for (size_t i = 0; i < count; i += 8)
        _mm256_storeu_ps(wide + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + i))));
#else
    for (size_t i = 0; i < count; i++)
        wide[i] = gs_half_to_float(halves[i]);
#endif
}

/* `count` columns of a tile from `first`, in the compute type. */
GS_INLINE const real *read_columns(const gs_glm_design *design, size_t tile, size_t first,
                                   size_t count, real *scratch) {
    size_t start = (tile * design->columns + first) * GS_TILE_ROWS;
    if (design->storage != GS_FLOAT16)
        return (const real *)design->x.handle + start;
    widen((const uint16_t *)design->x.handle + start, count * GS_TILE_ROWS, scratch);
    return scratch;
}

GS_INLINE void predict(const gs_glm_design *design, size_t tile, const real *x,
                       const real *coefficients, real *eta) {
    const real *offset = design->offset.handle;
    gs_vector sums[VECTORS];
    GS_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        sums[v] =
            coefficients[0] +
            (offset ? gs_vector_load(offset + tile * GS_TILE_ROWS + v * GS_LANES) : (gs_vector){0});
    for (size_t j = 0; j < design->columns; j++) {
        GS_UNROLL
        for (size_t v = 0; v < VECTORS; v++)
            sums[v] += gs_vector_load(x + j * GS_TILE_ROWS + v * GS_LANES) * coefficients[1 + j];
    }
    GS_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        gs_vector_store(eta + v * GS_LANES, sums[v]);
}

/* One loop for each family, with its row function inlined so that the compiler vectorises it. */
#define FAMILY_LOOP(name, link, row, start, allows, outcomes)                                      \
    if (design->family == candidate++)                                                             \
        for (size_t i = 0; i < GS_TILE_ROWS; i++) {                                                \
            gs_row one = row(y[i], eta[i]);                                                        \
            terms->value[i] = one.value;                                                           \
            terms->score[i] = one.score;                                                           \
            terms->weight[i] = one.weight;                                                         \
        }

GS_INLINE void find_terms(const gs_glm_design *design, size_t tile, const real *x,
                          const real *coefficients, tile_terms *terms) {
    const real *y = (const real *)design->y.handle + tile * GS_TILE_ROWS;
    real eta[GS_TILE_ROWS];
    predict(design, tile, x, coefficients, eta);
    const gs_family *candidate = gs_families;
    GS_FAMILIES(FAMILY_LOOP)
    for (size_t i = design->rows - tile * GS_TILE_ROWS; i < GS_TILE_ROWS; i++)
        terms->value[i] = terms->score[i] = terms->weight[i] = 0;
}

/* Two chains of additions, to keep the multipliers busy. */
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

/* This reads the cache only, so meanwhile it asks memory for the tile at `ahead`, if any. */
GS_INLINE void add_tile(const gs_glm_design *design, const real *x, const tile_terms *terms,
                        const char *ahead, gs_vector *sums, double *value) {
    gs_vector scores[VECTORS], values = {0};
    GS_UNROLL
    for (size_t v = 0; v < VECTORS; v++) {
        scores[v] = gs_vector_load(terms->score + v * GS_LANES);
        sums[GS_CONSTANT_TOTAL] += scores[v];
        values += gs_vector_load(terms->value + v * GS_LANES);
    }
    *value += gs_vector_sum(values);
    size_t column_bytes = GS_TILE_ROWS * gs_dtypes[design->storage].size;
    for (size_t j = 0; j < design->columns; j++) {
        for (size_t at = 0; ahead && at < column_bytes; at += LINE)
            __builtin_prefetch(ahead + j * column_bytes + at);
        sums[GS_COLUMN_TOTALS + j] += column_product(x + j * GS_TILE_ROWS, scores);
    }
}

static void add_totals(gs_tile_range range, size_t count, const void *coefficients,
                       double *totals) {
    const gs_glm_design *design = range.design;
    size_t columns = design->columns, each = gs_glm_total_count(design);
    size_t tile_bytes = gs_glm_tile_bytes(design);
    gs_vector *sums = range.scratch;
    real *widened = (real *)(sums + count * each);
    for (size_t run = range.first_tile; run < range.end_tile; run += RUN_TILES) {
        double values[GS_GLM_MOST_BATCH] = {0};
        memset(sums, 0, count * each * sizeof *sums);
        for (size_t tile = run; tile < gs_min(run + RUN_TILES, range.end_tile); tile++) {
            const real *x = read_columns(design, tile, 0, columns, widened);
            const char *ahead = (const char *)design->x.handle + (tile + 1) * tile_bytes;
            for (size_t chain = 0; chain < count; chain++) {
                tile_terms terms;
                find_terms(design, tile, x, (const real *)coefficients + chain * (columns + 1),
                           &terms);
                add_tile(design, x, &terms, chain == 0 ? ahead : NULL, sums + chain * each,
                         &values[chain]);
            }
        }
        for (size_t i = 0; i < count * each; i++)
            totals[i] += gs_vector_sum(sums[i]);
        for (size_t chain = 0; chain < count; chain++)
            totals[chain * each + GS_VALUE_TOTAL] += values[chain];
    }
}

static void write_rows(gs_tile_range range, const void *coefficients, bool wants_weight,
                       void *result) {
    const gs_glm_design *design = range.design;
    for (size_t tile = range.first_tile; tile < range.end_tile; tile++) {
        tile_terms terms;
        find_terms(design, tile, read_columns(design, tile, 0, design->columns, range.scratch),
                   coefficients, &terms);
        memcpy((real *)result + tile * GS_TILE_ROWS, wants_weight ? terms.weight : terms.score,
               sizeof terms.score);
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

const gs_glm_loops GS_SIMD_SYMBOL(gs_glm_loops) = {add_totals, write_rows, copy_panel};
