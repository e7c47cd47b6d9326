/* The CPU's loop for rows.h, compiled for each instruction set. One gather fetches an effect in
 * four lanes. The tile is then transposed, so that the rest runs along the rows of one lane. Mixed
 * models are always in double, so the other variants are empty. */
#include "backend/cpu/vector.h"
#include "kernels/math/glm/bernoulli.h"
#include "models/glm/passes/terms.h"
#include "models/glmm/sample/rows.h"

#if GS_SINGLE
const gs_sampled_loops GS_SIMD_SYMBOL(gs_sampled_loops) = {NULL};
#else

enum { VECTORS = GS_TILE_ROWS / GS_LANES };

typedef double quad __attribute__((vector_size(GS_LANE_QUAD * sizeof(double)), aligned(8)));

typedef struct {
    const gs_sampled_rows *rows;
    uint32_t kind;
    bool is_factored;
    double *table; /* from the first lane on */
    size_t width;

    /* The tile. */
    size_t first;
    const real *x;
    real weights[GS_TILE_ROWS]; /* 0 for the padding */
    real eta[GS_LANE_QUAD][GS_TILE_ROWS];
    real scores[GS_LANE_QUAD][GS_TILE_ROWS], aux_scores[GS_LANE_QUAD][GS_TILE_ROWS];
    gs_tile_terms terms;
    real products[GS_LANE_QUAD][GS_TILE_ROWS]; /* of the factors of gs_factored_logit_row */
    real parameters[GS_LANE_QUAD][GS_ROW_PARAMETERS(GS_GLM_MAX_CLASSES)];
} task;

GS_INLINE void gather_effects(task *t) {
    const gs_rows_job *job = &t->rows->job;
    const quad constant = *(const quad *)(t->table + job->coefficient_row * t->width);
    real sums[GS_TILE_ROWS * GS_LANE_QUAD];
    quad *by_row = (quad *)sums;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        by_row[i] = constant;
    for (size_t g = 0; g < job->gathers; g++) {
        const uint32_t *indices =
            (const uint32_t *)t->rows->indices.handle + g * job->slots + t->first;
        for (size_t i = 0; g < job->plain && i < GS_TILE_ROWS; i++)
            by_row[i] += *(const quad *)(t->table + indices[i] * t->width);
        if (g < job->plain)
            continue;
        const real *values =
            (const real *)t->rows->values.handle + (g - job->plain) * job->slots + t->first;
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            by_row[i] += values[i] * *(const quad *)(t->table + indices[i] * t->width);
    }
    GS_ROLLED
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        for (size_t lane = 0; lane < GS_LANE_QUAD; lane++)
            t->eta[lane][i] = sums[i * GS_LANE_QUAD + lane];
}

GS_INLINE void add_columns(task *t, size_t lane) {
    const gs_rows_job *job = &t->rows->job;
    const real *offset = t->kind == GS_CURVATURE_PASS ? NULL : t->rows->offset.handle;
    gs_vector eta[VECTORS];
    GS_UNROLL
    for (size_t v = 0; v < VECTORS; v++) {
        eta[v] = gs_vector_load(t->eta[lane] + v * GS_LANES);
        if (offset)
            eta[v] += gs_vector_load(offset + t->first + v * GS_LANES);
    }
    for (size_t j = 0; j < job->columns; j++) {
        real coefficient = t->table[(job->coefficient_row + 1 + j) * t->width + lane];
        GS_UNROLL
        for (size_t v = 0; v < VECTORS; v++)
            eta[v] += coefficient * gs_vector_load(t->x + j * GS_TILE_ROWS + v * GS_LANES);
    }
    GS_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        gs_vector_store(t->eta[lane] + v * GS_LANES, eta[v]);
}

/* Adds the products of two tiles to a vector of running sums. `b` may be NULL, for ones. */
GS_INLINE void add_products(real *sums, const real *a, const real *b) {
    gs_vector sum = gs_vector_load(sums);
    GS_UNROLL
    for (size_t at = 0; at < GS_TILE_ROWS; at += GS_LANES)
        sum += b ? gs_vector_load(a + at) * gs_vector_load(b + at) : gs_vector_load(a + at);
    gs_vector_store(sums, sum);
}

GS_INLINE void find_factored_scores(task *t, size_t lane, real *value_sums) {
    const real *y = (const real *)t->rows->y.handle + t->first;
    GS_INDEPENDENT
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        real factor;
        gs_row row = gs_factored_logit_row((gs_row_input){y[i], .eta = t->eta[lane][i]}, &factor);
        t->products[lane][i] *= t->weights[i] > 0 ? factor : 1;
        t->terms.value[i] = row.value;
        t->scores[lane][i] = t->weights[i] * row.score;
    }
    add_products(value_sums, t->weights, t->terms.value);
}

GS_INLINE void find_scores(task *t, size_t lane, real *value_sums, bool keeps_weights) {
    const gs_sampled_rows *rows = t->rows;
    real *kept = (real *)rows->kept_weights.handle + t->first;
    if (t->kind == GS_CURVATURE_PASS) {
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            t->scores[lane][i] = -kept[i] * t->eta[lane][i];
        return;
    }
    size_t x_bytes = (size_t)rows->job.columns * GS_TILE_ROWS * sizeof(real);
    gs_tile_input input = {(const real *)rows->y.handle + t->first,
                           rows->trials.handle ? (const real *)rows->trials.handle + t->first
                                               : NULL,
                           t->eta[lane],
                           t->parameters[lane],
                           (const char *)t->x + x_bytes + lane * (x_bytes / GS_LANE_QUAD),
                           x_bytes / GS_LANE_QUAD};
    GS_SIMD_SYMBOL(gs_terms_loops).find(&rows->model->design, &input, &t->terms);
    add_products(value_sums, t->weights, t->terms.value);
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        t->scores[lane][i] = t->weights[i] * t->terms.score[i];
    for (size_t i = 0; rows->job.aux_row && i < GS_TILE_ROWS; i++)
        t->aux_scores[lane][i] = t->weights[i] * t->terms.aux_score[i];
    for (size_t i = 0; keeps_weights && i < GS_TILE_ROWS; i++)
        kept[i] = t->weights[i] * t->terms.expected[i];
}

GS_INLINE void write_rows(const task *t, size_t first_row, real (*by_lane)[GS_TILE_ROWS]) {
    real *target = t->table + (first_row + t->first) * t->width;
    real by_row[GS_TILE_ROWS * GS_LANE_QUAD];
    GS_ROLLED
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        for (size_t lane = 0; lane < GS_LANE_QUAD; lane++)
            by_row[i * GS_LANE_QUAD + lane] = by_lane[lane][i];
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        *(quad *)(target + i * t->width) = ((const quad *)by_row)[i];
}

GS_INLINE void run_tile(task *t, uint32_t first_lane, real *running) {
    const gs_rows_job *job = &t->rows->job;
    t->x = job->columns ? (const real *)t->rows->x.handle + t->first * job->columns : t->weights;
    gs_load_tile(t->rows->weights.handle, t->first, GS_TILE_ROWS, 1, t->weights);
    for (size_t i = job->rows - t->first; i < GS_TILE_ROWS; i++)
        t->weights[i] = 0;
    gather_effects(t);
    for (size_t lane = 0; lane < GS_LANE_QUAD; lane++) {
        real *sums = running + lane * (GS_COLUMN_TOTALS + job->columns) * GS_LANES;
        if (t->table[GS_ACTIVE_ROW * t->width + lane] == 0)
            continue;
        add_columns(t, lane);
        if (t->is_factored)
            find_factored_scores(t, lane, sums);
        else
        find_scores(t, lane, sums, t->kind == GS_WEIGHT_PASS && first_lane + lane == 0);
        add_products(sums + (size_t)GS_CONSTANT_TOTAL * GS_LANES, t->scores[lane], NULL);
        for (size_t j = 0; j < job->columns; j++)
            add_products(sums + (GS_COLUMN_TOTALS + j) * GS_LANES, t->scores[lane],
                         t->x + j * GS_TILE_ROWS);
    }
    write_rows(t, job->score_row, t->scores);
    if (job->aux_row)
        write_rows(t, job->aux_row, t->aux_scores);
}

static void run(const gs_sampled_rows *rows, uint32_t kind, uint32_t number, uint32_t first_lane,
                double *running) {
    const gs_rows_job *job = &rows->job;
    size_t tiles = job->slots / GS_TILE_ROWS, totals = GS_COLUMN_TOTALS + job->columns;
    task t;
    t.rows = rows;
    t.kind = kind;
    t.is_factored = kind == GS_SCORE_PASS && gs_has_factored_rows(rows);
    for (size_t lane = 0; lane < GS_LANE_QUAD; lane++)
        gs_load_tile(NULL, 0, 0, 1, t.products[lane]);
    t.table = (double *)rows->lanes->table.handle + first_lane;
    t.width = job->width;
    memset(t.scores, 0, sizeof t.scores);
    memset(t.aux_scores, 0, sizeof t.aux_scores);
    memset(running, 0, GS_LANE_QUAD * totals * sizeof(gs_vector));
    for (size_t k = 0; k < GS_ROW_PARAMETERS(gs_glm_cutpoint_count(&rows->model->design)); k++)
        for (size_t lane = 0; lane < GS_LANE_QUAD; lane++)
            t.parameters[lane][k] = t.table[(job->parameter_row + k) * t.width + lane];
    for (size_t tile = tiles * number / job->sums.terms;
         tile < tiles * (number + 1) / job->sums.terms; tile++) {
        t.first = tile * GS_TILE_ROWS;
        run_tile(&t, first_lane, running);
    }
    for (size_t lane = 0; t.is_factored && lane < GS_LANE_QUAD; lane++) {
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            t.products[lane][i] = gs_log(t.products[lane][i]);
        add_products(running + lane * totals * GS_LANES, t.products[lane], NULL);
    }
    for (size_t lane = 0; lane < GS_LANE_QUAD; lane++)
        for (uint32_t k = 0; k < totals; k++)
            t.table[gs_term_row(job->sums, k, number) * t.width + lane] =
                gs_vector_sum(gs_vector_load(running + (lane * totals + k) * GS_LANES));
}

const gs_sampled_loops GS_SIMD_SYMBOL(gs_sampled_loops) = {run};
#endif
