/* The CPU's loop for pass.h, compiled for each instruction set. It takes a tile's worth of rows at
 * a time, so that it can use the vectorised row functions of passes/terms.h. The CPU absorbs in
 * double whatever the model's precision, so only those variants are chosen. */
#include <string.h>

#include "backend/cpu/vector.h"
#include "models/glm/absorb/pass.h"
#include "models/glm/passes/terms.h"

/* Up to GS_TILE_ROWS rows. */
typedef struct {
    size_t first, count;
    real y[GS_TILE_ROWS], trials[GS_TILE_ROWS], weights[GS_TILE_ROWS], eta[GS_TILE_ROWS];
    gs_tile_terms terms;
    real scores[GS_TILE_ROWS];
    real value_sums[GS_TILE_ROWS]; /* over the tiles so far */
} tile;

GS_INLINE void store(const tile *t, const real *values, const gs_buffer *buffer) {
    if (buffer->handle && t->count == GS_TILE_ROWS)
        memcpy((real *)buffer->handle + t->first, values, sizeof t->y);
    else if (buffer->handle)
        memcpy((real *)buffer->handle + t->first, values, t->count * sizeof *values);
}

GS_INLINE real dot(const real *x, const real *slopes, size_t count) {
    real even = 0, odd = 0;
    size_t j = 0;
    for (; j + 1 < count; j += 2) {
        even += x[j] * slopes[j];
        odd += x[j + 1] * slopes[j + 1];
    }
    return (j < count ? even + x[j] * slopes[j] : even) + odd;
}

GS_INLINE void add_predictors(const gs_absorbed_pass *pass, tile *t) {
    const gs_absorbed_job job = pass->job;
    const real *vector = (const real *)pass->vector, *x = pass->rows->x.buffer.handle;
    const uint32_t *major = pass->rows->crossing.row_levels.major.handle;
    const uint32_t *minor = pass->rows->crossing.row_levels.minor.handle;
    for (size_t i = 0; i < t->count; i++)
        t->eta[i] += vector[job.first_major + major[t->first + i]];
    for (size_t k = 0; k < job.minors; k++)
        for (size_t i = 0; i < t->count; i++)
            t->eta[i] += vector[job.first_minor + minor[(t->first + i) * job.minors + k]];
    for (size_t i = 0; job.has_slopes && i < t->count; i++)
        t->eta[i] += dot(x + (t->first + i) * job.width, vector, job.slopes);
}

GS_INLINE gs_row plain_row(const gs_tile_terms *terms, size_t i) {
    return gs_plain_row(terms->value[i], terms->score[i], terms->weight[i], terms->expected[i], 0);
}

static void write_aux(const gs_absorbed_pass *pass, const tile *t) {
    const gs_absorbed_job job = pass->job;
    real *aux_terms = pass->rows->aux_terms.handle, *x = pass->rows->x.buffer.handle;
    for (size_t i = 0; i < t->count; i++) {
        gs_row row = plain_row(&t->terms, i);
        row.aux_score = t->terms.aux_score[i];
        row.cross_weight = t->terms.cross_weight[i];
        row.aux_weight = t->terms.aux_weight[i];
        gs_write_aux_terms(job, row, t->weights[i], aux_terms + (t->first + i) * GS_AUX_TERMS);
        if (job.cutpoints && job.width)
            gs_write_cutpoint_columns(job, row, t->weights[i], (uint32_t)t->y[i],
                                      x + (t->first + i) * job.width);
    }
}

GS_INLINE void write_results(const gs_absorbed_pass *pass, tile *t) {
    const gs_absorbed_job job = pass->job;
    real working[GS_TILE_ROWS];
    for (size_t i = t->count; i < GS_TILE_ROWS; i++)
        t->weights[i] = 0;
    GS_ROLLED
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        gs_row row = plain_row(&t->terms, i);
        t->value_sums[i] += gs_times(t->weights[i], gs_absorbed_value(job, row));
        t->scores[i] = job.wants_score_rows ? 1 : t->weights[i] * row.score;
        working[i] = t->weights[i] * gs_absorbed_weight(job, row);
    }
    store(t, t->scores, &pass->rows->scores);
    store(t, working, &pass->working);
}

/* Loads may run past the end of a row, or into the buffer's padding. Those products are unused. */
GS_INLINE void add_gradient(const gs_absorbed_pass *pass, const tile *t, double *gradient) {
    size_t width = pass->job.width, slopes = pass->job.slopes;
    const real *x = (const real *)pass->rows->x.buffer.handle + t->first * width;
    for (size_t left = 0; left < slopes; left += GS_LANES) {
        gs_vector sums = {0};
        for (size_t i = 0; i < t->count; i++)
            sums += t->scores[i] * gs_vector_load(x + i * width + left);
        for (size_t lane = 0; lane < gs_min(GS_LANES, slopes - left); lane++)
            gradient[left + lane] += sums[lane];
    }
}

static void run(const gs_absorbed_pass *pass, size_t first, size_t end, double *totals) {
    const gs_sorted_rows *rows = pass->rows;
    tile t = {0};
    gs_tile_input input = {.y = t.y,
                           .trials = t.trials,
                           .eta = t.eta,
                           .row_parameters = (const real *)pass->vector + pass->job.slopes};
    for (t.first = first; t.first < end; t.first += GS_TILE_ROWS) {
        t.count = gs_min(GS_TILE_ROWS, end - t.first);
        gs_load_tile(rows->y.handle, t.first, t.count, 0, t.y);
        gs_load_tile(rows->trials.handle, t.first, t.count, 1, t.trials);
        gs_load_tile(rows->weights.handle, t.first, t.count, 1, t.weights);
        gs_load_tile(rows->offset.handle, t.first, t.count, 0, t.eta);
        add_predictors(pass, &t);
        bool reads_x = pass->job.has_slopes || pass->wants_gradient;
        if (reads_x && t.first + (size_t)2 * GS_TILE_ROWS <= rows->x.rows) {
            input.ahead_bytes = GS_TILE_ROWS * rows->x.width * sizeof(real);
            input.ahead = (const char *)rows->x.buffer.handle +
                          (t.first / GS_TILE_ROWS + 1) * input.ahead_bytes;
        }
        GS_SIMD_SYMBOL(gs_terms_loops).find(pass->design, &input, &t.terms);
        write_results(pass, &t);
        if (rows->aux_terms.handle)
            write_aux(pass, &t);
        if (pass->wants_gradient)
            add_gradient(pass, &t, totals + 1);
    }
    for (size_t half = GS_TILE_ROWS / 2; half > 0; half /= 2)
        for (size_t i = 0; i < half; i++)
            t.value_sums[i] += t.value_sums[i + half];
    totals[0] += t.value_sums[0];
}

const gs_absorbed_loops GS_SIMD_SYMBOL(gs_absorbed_loops) = {run};
