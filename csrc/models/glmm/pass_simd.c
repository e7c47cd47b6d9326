/* The CPU's loop for pass.h, compiled for each instruction set. It takes a tile's worth of rows at
 * a time, so that it can use the vectorised row functions of passes/terms.h. Mixed models are
 * always in double, so the other variants are empty. */
#include "models/glm/passes/terms.h"
#include "models/glmm/pass.h"

#if GS_SINGLE
const gs_mixed_loops GS_SIMD_SYMBOL(gs_mixed_loops) = {NULL};
#else

/* Up to GS_TILE_ROWS rows. */
typedef struct {
    size_t first, count;
    real y[GS_TILE_ROWS], trials[GS_TILE_ROWS], weights[GS_TILE_ROWS], eta[GS_TILE_ROWS];
    gs_tile_terms terms;
} tile;

GS_INLINE void add_effects(tile *t, gs_mixed_job job, gs_grouped_rows z, const real *vector) {
    for (uint32_t g = 0; g < z.count; g++) {
        gs_group_place place = gs_pass_place(job, z, g), plain = {place.first, 1, GS_NO_VALUES};
        bool is_plain = place.first_value == GS_NO_VALUES;
        for (size_t i = 0; is_plain && i < t->count; i++)
            t->eta[i] += gs_group_effect(z, plain, g, t->first + i, vector);
        for (size_t i = 0; !is_plain && i < t->count; i++)
            t->eta[i] += gs_group_effect(z, place, g, t->first + i, vector);
    }
}

GS_INLINE gs_row row_at(gs_mixed_job job, const gs_tile_terms *terms, size_t i) {
    gs_row row = {terms->value[i],
                  terms->score[i],
                  terms->weight[i],
                  terms->expected[i],
                  terms->aux_score[i],
                  terms->cross_weight[i],
                  0,
                  terms->weight_d1[i],
                  terms->weight_by_aux[i]};
    return gs_with_dispersion(job, row);
}

GS_INLINE void write_each(const tile *t, gs_mixed_job job, gs_mixed_results out, real *value_sums) {
    GS_INDEPENDENT
    for (size_t i = 0; i < t->count; i++) {
        gs_write_row(job, out, t->first + i, row_at(job, &t->terms, i),
                     job.precision * t->weights[i]);
        value_sums[i] += out.values[t->first + i];
    }
}

/* The test is outside the loop, because a masked store through a null pointer is very slow. */
GS_INLINE void write_rows(const tile *t, gs_mixed_job job, gs_mixed_results out, real *value_sums) {
    if (out.aux_scores)
        write_each(t, job, out, value_sums);
    else
        write_each(t, job, (gs_mixed_results){out.values, out.scores, .working = out.working},
                   value_sums);
}

/* What all the tiles of a pass share. */
typedef struct {
    const gs_mixed_rows *rows;
    gs_mixed_job job;
    gs_grouped_rows z;
    gs_mixed_results out;
    const real *entries;
} pass_view;

GS_INLINE real variance_at(const pass_view *v, size_t row) {
    return gs_group_form(v->z, row, v->entries, v->rows->z->first_entries.handle);
}

/* A pass without the row function. */
GS_INLINE void combine_rows(const pass_view *v, const tile *t) {
    bool is_shift = v->job.kind == GS_SHIFT_PASS;
    for (size_t i = 0; is_shift && i < t->count; i++)
        v->out.gradients[t->first + i] =
            gs_predictor_shift(v->job, variance_at(v, t->first + i), t->eta[i]);
    for (size_t i = 0; !is_shift && i < t->count; i++)
        gs_add_to_gradients(v->job, v->out, t->first + i, t->eta[i]);
}

GS_INLINE void evaluate_rows(const pass_view *v, tile *t, real *value_sums) {
    const gs_mixed_rows *rows = v->rows;
    const gs_terms_loops *loops = &GS_SIMD_SYMBOL(gs_terms_loops);
    bool is_shifted = v->job.kind == GS_SHIFTED_WEIGHT_PASS;
    gs_load_tile(rows->y.handle, t->first, t->count, 0, t->y);
    gs_load_tile(rows->trials.handle, t->first, t->count, 1, t->trials);
    gs_load_tile(rows->weights.handle, t->first, t->count, 1, t->weights);
    for (size_t i = 0; is_shifted && i < t->count; i++)
        t->eta[i] += v->out.gradients[t->first + i];
    gs_tile_input input = {t->y, t->trials, t->eta, .row_parameters = rows->row_parameters};
    (v->job.kind == GS_VALUE_PASS ? loops->find : loops->find_third)(rows->design, &input,
                                                                     &t->terms);
    for (size_t i = 0; is_shifted && i < t->count; i++)
        v->out.working[t->first + i] += v->out.gradients[t->first + i] * v->job.precision *
                                        t->weights[i] * t->terms.weight_d1[i];
    if (!is_shifted)
        write_rows(t, v->job, v->out, value_sums);
    for (size_t i = 0; v->job.kind == GS_DETERMINANT_PASS && i < t->count; i++)
        gs_write_determinant_terms(v->job, v->out, t->first + i, row_at(v->job, &t->terms, i),
                                   v->job.precision * t->weights[i], variance_at(v, t->first + i));
}

static double run(const gs_mixed_rows *rows, const gs_mixed_pass *pass, gs_mixed_job job,
                  size_t first, size_t end) {
    const gs_grouping *z = rows->z;
    const pass_view view = {rows,
                            job,
                            {(uint32_t)z->group_count, (uint32_t)z->value_count, z->places.handle,
                             z->codes.handle, z->values.handle, z->row_cells.handle},
                            {rows->values.handle, rows->scores.handle, rows->working.handle,
                             rows->gradients.handle, rows->aux_scores.handle,
                             rows->cross_weights.handle, rows->aux_gradients.handle},
                            pass->entries};
    tile t = {0};
    real value_sums[GS_TILE_ROWS] = {0};
    for (t.first = first; t.first < end; t.first += GS_TILE_ROWS) {
        t.count = gs_min(GS_TILE_ROWS, end - t.first);
        gs_load_tile(gs_needs_row_function(job) ? rows->fixed.handle : NULL, t.first, t.count, 0,
                     t.eta);
        add_effects(&t, job, view.z, pass->vector);
        if (gs_needs_row_function(job))
            evaluate_rows(&view, &t, value_sums);
        else
            combine_rows(&view, &t);
    }
    double total = 0;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        total += value_sums[i];
    return total;
}

const gs_mixed_loops GS_SIMD_SYMBOL(gs_mixed_loops) = {run};
#endif
