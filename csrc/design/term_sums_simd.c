/* The CPU's loops for term_sums.h, compiled for each instruction set and compute type. */
#include "backend/cpu/simd.h"
#include "base/system.h"
#include "design/term_sums.h"

enum { ROWS_AHEAD = 8 * GS_TILE_ROWS };

typedef double quad __attribute__((vector_size(4 * sizeof(double)), aligned(sizeof(double))));

/* Adds a multiple of a row of `step` values to a level's sums. */
GS_INLINE void add_row(const double *row, size_t step, double factor, double *sums) {
    if (step == 1)
        sums[0] += factor * row[0];
    GS_UNROLL
    for (size_t j = 0; j + 1 < step; j += 4)
        *(quad *)(sums + j) += factor * *(const quad *)(row + j);
}

GS_INLINE void scatter_tile(gs_term_rows z, size_t tile, const double *rows, size_t count,
                            size_t step, bool is_squared, double *sums) {
    size_t first = tile * GS_TILE_ROWS;
    for (size_t factor = 0; factor < z.factor_count; factor++) {
        const uint32_t *codes = z.codes + gs_code_index(z, first, factor);
        for (size_t i = 0; i < count; i++) {
            double value = gs_factor_value(z, first + i, factor);
            add_row(rows + i * step, step, is_squared ? value * value : value,
                    sums + codes[i] * step);
        }
    }
    for (size_t i = 0; z.row_starts && i < count; i++)
        for (size_t k = z.row_starts[first + i]; k < z.row_starts[first + i + 1]; k++) {
            double value = z.sparse_values[k];
            add_row(rows + i * step, step, is_squared ? value * value : value,
                    sums + z.indices[k] * step);
        }
}

static void scatter(const gs_stored_terms *stored, const gs_weighted_columns *columns, size_t first,
                    size_t end, double *sums) {
    gs_term_rows z = gs_host_term_rows(stored);
    size_t step = gs_scatter_step(columns->count);
    double rows[GS_TILE_ROWS * GS_INTERLEAVED_COLUMNS] = {0};
    for (size_t tile = first; tile < end; tile++) {
        size_t count = gs_min(GS_TILE_ROWS, stored->rows - tile * GS_TILE_ROWS);
        gs_interleave_tile(columns, tile, rows, step);
        /* A constant step lets the compiler unroll each row's additions. */
        if (step == 1)
            scatter_tile(z, tile, rows, count, 1, columns->is_squared, sums);
        else if (step == 4)
            scatter_tile(z, tile, rows, count, 4, columns->is_squared, sums);
        else if (step == 8)
            scatter_tile(z, tile, rows, count, 8, columns->is_squared, sums);
        else if (step == 12)
            scatter_tile(z, tile, rows, count, 12, columns->is_squared, sums);
        else
            scatter_tile(z, tile, rows, count, GS_INTERLEAVED_COLUMNS, columns->is_squared, sums);
    }
}

/* The rows of Z'WZ that one task writes. */
typedef struct {
    gs_term_rows z;
    size_t term, first_level, width, band, bands;
    double *rows;
} crossing;

/* Bands alternate in runs of levels, so that two tasks rarely write to one cache line. */
GS_INLINE bool is_in_band(const crossing *c, size_t level) {
    return (level / 8 & (c->bands - 1)) == c->band;
}

GS_INLINE double *row_of(const crossing *c, size_t level) {
    return c->rows + (level - c->first_level) * c->width;
}

/* A term reads only some of each tile's codes, a pattern that the processor does not prefetch. */
GS_INLINE void fetch_codes(const crossing *c, size_t first) {
    const uint32_t *codes = c->z.codes + gs_code_index(c->z, first, 0);
    for (size_t at = 0; at < (c->term + 1) * GS_TILE_ROWS; at += GS_ALIGNMENT / sizeof *codes)
        __builtin_prefetch(codes + at);
}

/* First lists the tile's rows that are in the band, so that the loops need no branch. */
GS_INLINE void cross_factor(const crossing *c, size_t first, size_t count, const real *weights) {
    gs_term_rows z = c->z;
    double *targets[GS_TILE_ROWS], products[GS_TILE_ROWS];
    size_t picks[GS_TILE_ROWS], picked = 0;
    for (size_t i = 0; i < count; i++) {
        size_t level = z.codes[gs_code_index(z, first, c->term) + i];
        targets[picked] = row_of(c, level);
        products[picked] = (double)weights[first + i] * gs_factor_value(z, first + i, c->term);
        picks[picked] = i;
        picked += is_in_band(c, level);
    }
    for (size_t factor = 0; factor < c->term; factor++) {
        const uint32_t *codes = z.codes + gs_code_index(z, first, factor);
        for (size_t k = 0; k < picked; k++)
            targets[k][codes[picks[k]]] +=
                products[k] * gs_factor_value(z, first + picks[k], factor);
    }
    for (size_t k = 0; k < picked; k++)
        targets[k][c->width - 1] += products[k] * gs_factor_value(z, first + picks[k], c->term);
}

GS_INLINE void cross_sparse(const crossing *c, size_t row, double weight) {
    gs_term_rows z = c->z;
    for (size_t first = z.row_starts[row], k = first; k < z.row_starts[row + 1]; k++) {
        if (!is_in_band(c, z.indices[k]))
            continue;
        double *target = row_of(c, z.indices[k]), product = weight * z.sparse_values[k];
        for (size_t factor = 0; factor < z.factor_count; factor++)
            target[z.codes[gs_code_index(z, row, factor)]] +=
                product * gs_factor_value(z, row, factor);
        for (size_t other = first; other <= k; other++)
            target[z.indices[other]] += product * z.sparse_values[other];
    }
}

static void cross(const gs_stored_terms *stored, size_t t, const void *weights, size_t first,
                  size_t end, size_t band, size_t bands, double *rows) {
    const crossing c = {gs_host_term_rows(stored),
                        t,
                        stored->terms->terms[t].first_level,
                        gs_cross_width(stored->terms, t),
                        band,
                        bands,
                        rows};
    size_t end_row = gs_min(end * GS_TILE_ROWS, stored->rows);
    if (t < c.z.factor_count)
        for (size_t row = first * GS_TILE_ROWS; row < end_row; row += GS_TILE_ROWS) {
            fetch_codes(&c, gs_min(row + ROWS_AHEAD, (end - 1) * GS_TILE_ROWS));
            cross_factor(&c, row, gs_min(GS_TILE_ROWS, end_row - row), weights);
        }
    else
        for (size_t row = first * GS_TILE_ROWS; row < end_row; row++)
            cross_sparse(&c, row, ((const real *)weights)[row]);
}

const gs_term_loops GS_SIMD_SYMBOL(gs_term_loops) = {scatter, cross};
