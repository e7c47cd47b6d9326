/* Tests the passes over factor and sparse terms against those over the same columns stored densely,
 * on the CPU. */
#include <math.h>

#include "check.h"
#include "infer/random.h"
#include "models/glm/model.h"
#include "models/glm/passes/passes.h"

enum { ROWS = 300, LEVELS = 3, SPARSE = 4, TERM_COLUMNS = 2 * (LEVELS - 1) + SPARSE };
enum { WIDE = 49, MAX_COLUMNS = TERM_COLUMNS + WIDE, MAX_DIM = MAX_COLUMNS + 1, VECTORS = 3 };

static double x[MAX_COLUMNS][ROWS], y[ROWS], values[ROWS], sparse_values[ROWS * SPARSE];
static int32_t codes[2][ROWS], indices[ROWS * SPARSE];
static int64_t row_starts[ROWS + 1];

/* X has a treatment-coded factor, a sum-coded one times a number, sparse columns and dense ones. */
static void make_data(void) {
    gs_random random = {7, 0, 0};
    for (size_t row = 0; row < ROWS; row++) {
        y[row] = gs_random_uniform(&random) < 0.5;
        values[row] = gs_random_uniform(&random);
        codes[0][row] = row % 5 ? 1 : (int32_t)(LEVELS * gs_random_uniform(&random));
        codes[1][row] = (int32_t)(LEVELS * gs_random_uniform(&random));
        for (int32_t j = 0; j < LEVELS - 1; j++) {
            x[j][row] = codes[0][row] == j + 1;
            x[LEVELS - 1 + j][row] =
                values[row] * ((codes[1][row] == j) - (codes[1][row] == LEVELS - 1));
        }
        int64_t entry = row_starts[row];
        for (int32_t j = 0; j < SPARSE; j++) {
            double value = x[TERM_COLUMNS - SPARSE + j][row] =
                fmax(gs_random_uniform(&random) - 0.5, 0);
            indices[entry] = j;
            sparse_values[entry] = value;
            entry += value != 0;
        }
        row_starts[row + 1] = entry;
        for (size_t j = TERM_COLUMNS; j < MAX_COLUMNS; j++)
            x[j][row] = gs_random_uniform(&random);
    }
}

static void make_model(gs_glm *model, gs_device *device, gs_dtype storage, size_t dense,
                       bool has_terms) {
    const gs_term_input terms[] = {
        {LEVELS, 2, (int64_t[]){0, 1}, gs_packed_run(codes[0], GS_INT32), (int64_t[]){0, 1, 2},
         (int64_t[]){1, 2}, .weights = (double[]){1, 1}},
        {.level_count = SPARSE,
         .column_count = SPARSE,
         .columns = (int64_t[]){4, 5, 6, 7},
         .row_starts = row_starts,
         .indices = indices,
         .values = gs_packed_run(sparse_values, GS_FLOAT64)},
        {LEVELS, 2, (int64_t[]){2, 3}, gs_packed_run(codes[1], GS_INT32), (int64_t[]){0, 2, 4},
         (int64_t[]){0, 2, 1, 2}, (double[]){1, -1, 1, -1},
         .values = gs_packed_run(values, GS_FLOAT64)}};
    const char *names[MAX_COLUMNS];
    gs_run runs[MAX_COLUMNS], y_run = gs_packed_run(y, GS_FLOAT64);
    for (size_t j = 0; j < MAX_COLUMNS; j++) {
        names[j] = "x";
        runs[j] = gs_packed_run(x[j], GS_FLOAT64);
    }
    gs_glm_input input = {.device = device,
                          .family = family_of("bernoulli"),
                          .storage = storage,
                          .intercept = true,
                          .x = {.rows = ROWS,
                                .columns = TERM_COLUMNS + dense,
                                .names = names,
                                .runs = has_terms ? runs + TERM_COLUMNS : runs},
                          .terms = {has_terms ? GS_COUNT(terms) : 0, terms, NULL},
                          .row_data[GS_DATA_Y] = &y_run};
    REQUIRE(gs_glm_init(model, &input, &record));
}

/* Results in user coordinates, which do not depend on how the columns are centred and scaled. */
typedef struct {
    double totals[VECTORS][MAX_DIM + 1], eta[ROWS + GS_TILE_ROWS], gram[MAX_DIM * MAX_DIM];
} results;

/* The product with X'WX, and its diagonal, must match the matrix. */
static void check_gram(const gs_glm_design *design, const gs_buffer *weights, const double *gram,
                       const double *vector, double tolerance) {
    size_t dim = design->columns + 1;
    double product[MAX_DIM], diagonal[MAX_DIM];
    REQUIRE(gs_glm_multiply_gram(design, weights, vector, product, &record));
    REQUIRE(gs_glm_gram_diagonal(design, weights, diagonal, &record));
    for (size_t i = 0; i < dim; i++) {
        double expected = 0, size = 0;
        for (size_t j = 0; j < dim; j++) {
            expected += gram[i * dim + j] * vector[j];
            size += sqrt(diagonal[i] * diagonal[j]) * fabs(vector[j]);
        }
        CHECK(fabs(product[i] - expected) < tolerance * size);
        CHECK(fabs(diagonal[i] / gram[i * dim + i] - 1) < tolerance);
    }
}

/* This releases the model. */
static void run_passes(gs_glm *model, results *r, double tolerance) {
    const gs_glm_design *design = &model->chunks.designs[0];
    size_t dim = design->columns + 1;
    double user[MAX_DIM], vectors[VECTORS * MAX_DIM], totals[VECTORS * (MAX_DIM + 1)];
    for (size_t k = 0; k < VECTORS; k++) {
        for (size_t j = 0; j < dim; j++)
            user[j] = sin((double)(k + 3 * j)) / 4;
        gs_sparse_apply(&model->to_standardized, user, vectors + k * dim);
    }
    REQUIRE(gs_glm_totals(design, VECTORS, vectors, totals, &record));
    for (size_t k = 0; k < VECTORS; k++) {
        r->totals[k][0] = totals[k * (dim + 1)];
        gs_sparse_apply_transposed(&model->to_standardized, totals + k * (dim + 1) + 1,
                                   r->totals[k] + 1);
    }
    if (dim < WIDE) {
        static double gram[MAX_DIM * MAX_DIM];
        gs_buffer weights;
        REQUIRE(gs_glm_products(design, 1, vectors, false, r->eta, &record));
        REQUIRE(gs_glm_row_weights(design, vectors, false, &weights, &record));
        REQUIRE(gs_glm_gram(design, &weights, gram, dim, &record));
        check_gram(design, &weights, gram, vectors, tolerance);
        REQUIRE(gs_sparse_congruence(&model->to_standardized, gram, r->gram, &record));
        gs_buffer_release(&weights);
    }
    gs_glm_release(model);
}

static void check_close(const double *actual, const double *expected, size_t count,
                        double tolerance) {
    for (size_t i = 0; i < count; i++)
        CHECK(fabs(actual[i] - expected[i]) < tolerance);
}

void test_terms(gs_device *device) {
    gs_device *cpu;
    REQUIRE(gs_cpu_device(&cpu, &record));
    gs_dtype storage = can_store(device, GS_FLOAT64) ? GS_FLOAT64 : GS_FLOAT32;
    double tolerance = storage == GS_FLOAT64 ? 1e-13 : 1e-5;
    make_data();
    for (size_t dense = 1; dense <= WIDE; dense += WIDE - 1) {
        static results actual, expected;
        gs_glm model;
        make_model(&model, cpu, GS_FLOAT64, dense, false);
        run_passes(&model, &expected, tolerance);
        make_model(&model, device, storage, dense, true);
        run_passes(&model, &actual, tolerance);
        for (size_t k = 0; k < VECTORS; k++)
            check_close(actual.totals[k], expected.totals[k], MAX_DIM + 1, ROWS * tolerance);
        check_close(actual.eta, expected.eta, ROWS, tolerance);
        check_close(actual.gram, expected.gram, GS_COUNT(actual.gram), ROWS * tolerance);
    }
}
