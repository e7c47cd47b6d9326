/* Every pass of a logistic model on small inputs, for the sanitizers and for oclgrind. */
#include <float.h>
#include <math.h>

#include "base/size.h"
#include "check.h"
#include "infer/random.h"
#include "models/glm/ask.h"
#include "models/glm/fit/fit.h"
#include "models/glm/folds.h"
#include "models/glm/likelihood.h"
#include "models/glm/posterior.h"
#include "models/glm/rows/results.h"

enum { MAX_VECTORS = 5, MAX_HESSIAN = 130 };

typedef struct {
    size_t rows, columns;
    double *x, *y, *offset, *parameters; /* x is in C order, with a column of ones first */
    gs_glm model;
    gs_arena arena;
} problem;

static void make_problem(problem *p, gs_device *device, gs_dtype storage, size_t rows,
                         size_t columns) {
    size_t size = columns + 1;
    *p = (problem){.rows = rows, .columns = columns};
    p->x = gs_arena_doubles(&p->arena, rows * size);
    p->y = gs_arena_doubles(&p->arena, rows);
    p->offset = gs_arena_doubles(&p->arena, rows);
    p->parameters = gs_arena_doubles(&p->arena, MAX_VECTORS * size);
    gs_run *runs = gs_arena_alloc(&p->arena, columns, sizeof *runs);
    REQUIRE(gs_arena_check(&p->arena, &record));

    gs_random random = {3, columns, 0};
    for (size_t i = 0; i < rows * size; i++) /* sixteenths, which half holds exactly */
        p->x[i] = i % size == 0 ? 1 : round(16 * gs_random_uniform(&random)) / 16;
    for (size_t i = 0; i < rows; i++) {
        p->y[i] = gs_random_uniform(&random) < 0.5;
        p->offset[i] = gs_random_uniform(&random);
    }
    for (size_t i = 0; i < MAX_VECTORS * size; i++)
        p->parameters[i] = (2 * gs_random_uniform(&random) - 1) / (double)size;
    for (size_t j = 0; j < columns; j++)
        runs[j] = (gs_run){(const char *)&p->x[1 + j], (ptrdiff_t)(size * sizeof(double)),
                           GS_FLOAT64, false};
    gs_run y = gs_packed_run(p->y, GS_FLOAT64), offset = gs_packed_run(p->offset, GS_FLOAT64);
    gs_glm_input input = {
        .device = device,
        .family = family_of("bernoulli"),
        .storage = storage,
        .intercept = true,
        .x = {.rows = rows, .columns = columns, .runs = runs},
        .row_data = {[GS_DATA_Y] = &y, [GS_DATA_OFFSET] = columns % 2 ? &offset : NULL}};
    for (size_t i = 0; !input.row_data[GS_DATA_OFFSET] && i < rows; i++)
        p->offset[i] = 0;
    REQUIRE(gs_glm_init(&p->model, &input, &record));
}

static void release_problem(problem *p) {
    gs_glm_release(&p->model);
    gs_arena_free(&p->arena);
}

static double probability(const problem *p, size_t vector, size_t row) {
    size_t size = p->columns + 1;
    double eta = p->offset[row];
    for (size_t j = 0; j < size; j++)
        eta += p->x[row * size + j] * p->parameters[vector * size + j];
    return 1 / (1 + exp(-eta));
}

/* Returns 1 if a difference is too large or NaN, and otherwise 0. No term exceeds a few units, so
 * each row adds a few rounding errors. */
static int misses(const problem *p, double difference) {
    double epsilon = gs_glm_is_single(&p->model.design) ? FLT_EPSILON : DBL_EPSILON;
    return !(fabs(difference) < 16 * epsilon * (double)p->rows);
}

static void check_totals(problem *p, size_t count) {
    size_t size = p->columns + 1;
    double values[MAX_VECTORS], *gradients = gs_arena_doubles(&p->arena, count * size);
    REQUIRE(gs_glm_value_and_gradient(&p->model, &p->model.to_standardized, count, p->parameters,
                                      values, gradients, &record));
    int wrong = 0;
    for (size_t vector = 0; vector < count; vector++) {
        for (size_t row = 0; row < p->rows; row++) {
            double mean = probability(p, vector, row);
            values[vector] -= log(p->y[row] == 1 ? mean : 1 - mean);
            for (size_t j = 0; j < size; j++)
                gradients[vector * size + j] -= (p->y[row] - mean) * p->x[row * size + j];
        }
        wrong += misses(p, values[vector]);
        for (size_t j = 0; j < size; j++)
            wrong += misses(p, gradients[vector * size + j]);
    }
    CHECK(wrong == 0);
}

static void check_rows_and_hessian(problem *p) {
    size_t size = p->columns + 1;
    double *scores = gs_arena_doubles(&p->arena, p->rows);
    double *hessian = gs_arena_doubles(&p->arena, size * size);
    REQUIRE(gs_glm_row_results(&p->model, GS_ROW_SCORES, 1, p->parameters, scores, &record));
    REQUIRE(
        gs_glm_hessians(&p->model, &p->model.to_standardized, 1, p->parameters, hessian, &record));
    int wrong = 0;
    for (size_t row = 0; row < p->rows; row++) {
        const double *x = p->x + row * size;
        double mean = probability(p, 0, row);
        wrong += misses(p, scores[row] - (p->y[row] - mean));
        for (size_t i = 0; i < size * size; i++)
            hessian[i] += mean * (1 - mean) * x[i / size] * x[i % size];
    }
    for (size_t i = 0; i < size * size; i++)
        wrong += misses(p, hessian[i]);
    CHECK(wrong == 0);
}

/* At coefficients of 0, each row's probability depends only on its offset. */
static void check_folds(problem *p) {
    size_t size = p->columns + 1;
    int64_t *folds = gs_arena_alloc(&p->arena, p->rows, sizeof *folds);
    double *zeros = gs_arena_doubles(&p->arena, 2 * size),
           *totals = gs_arena_doubles(&p->arena, 2 * (size + 1));
    for (size_t row = 0; row < p->rows; row++)
        folds[row] = (int64_t)row % 3;
    gs_glm model;
    REQUIRE(gs_glm_with_folds(&p->model, folds, 3, &model, &record));
    const double subsets[] = {2, -2};
    REQUIRE(
        gs_glm_ask(&model, &(gs_query){GS_TOTALS, 2, zeros, .subsets = subsets}, totals, &record));
    double matrix[4], last = (double)p->columns - 1;
    REQUIRE(gs_glm_ask(&model,
                       &(gs_query){GS_INFORMATION, 1, zeros, subsets, .selection = {1, &last}},
                       matrix, &record));
    const gs_scaling *column = &model.scaling[p->columns - 1];
    matrix[1] = matrix[1] * column->scale + matrix[0] * column->centre;
    for (size_t row = 0; row < p->rows; row++) {
        double mean = 1 / (1 + exp(-p->offset[row]));
        totals[(folds[row] == 1) * (size + 1) + GS_CONSTANT_TOTAL] -= p->y[row] - mean;
        matrix[1] -= (folds[row] != 1) * mean * (1 - mean) * p->x[row * size + p->columns];
    }
    CHECK(misses(p, totals[GS_CONSTANT_TOTAL]) + misses(p, totals[size + 1 + GS_CONSTANT_TOTAL]) +
              misses(p, matrix[1]) ==
          0);
    gs_glm_release(&model);
}

/* With this many rows and a weak prior, the posterior mean is near the estimate. */
static void check_inference(gs_device *device) {
    enum { SIZE = 4, DRAWS = 300, CHAINS = 3 };
    problem p;
    make_problem(&p, device, GS_FLOAT64, 2000, SIZE - 1);
    double estimates[SIZE], errors[SIZE], root[SIZE * SIZE] = {0};
    gs_coef_status coef_status[SIZE] = {0};
    gs_glm_estimate fit = {
        .parameters = estimates, .coef_status = coef_status, .root = root, .errors = errors};
    REQUIRE(gs_glm_fit(&p.model, &(gs_fit_options){.tolerance = 1e-8, .max_steps = 100}, &fit,
                       &record));
    CHECK(fit.outcome == GS_FIT_CONVERGED);

    gs_prior priors[SIZE];
    const bool at_means[SIZE] = {true};
    gs_glm_default_priors(&p.model, false, priors);
    double draws[CHAINS * DRAWS][SIZE], stats[GS_STAT_COUNT * CHAINS * DRAWS];
    gs_sampler_options sampler_options = {CHAINS, 100, DRAWS, 0.8, 1, .draws_out = &draws[0][0],
                                          stats};
    gs_sampler *sampler;
    REQUIRE(gs_glm_start_sampler(&p.model, (gs_glm_priors){priors, at_means, NULL},
                                 &sampler_options, &p.arena, &sampler, coef_status, &(double){0},
                                 &record));
    REQUIRE(gs_sampler_run(sampler, INFINITY, &record));
    for (size_t j = 0; j < SIZE; j++) {
        double mean = 0;
        for (size_t i = 0; i < GS_COUNT(draws); i++)
            mean += draws[i][j] / (CHAINS * DRAWS);
        CHECK(fabs(mean - estimates[j]) < 0.2 * errors[j]);
    }
    release_problem(&p);
}

void test_glm(gs_device *device) {
    /* Sizes that reach each kernel, with a partial last tile, and with more steps than
     * work-groups. */
    const size_t sizes[][2] = {{1, 0},    {549, 3},  {70, 48},   {33, 129},
                               {167, 49}, {21, 600}, {13, 1025}, {37, 6145}};
    for (gs_dtype storage = GS_FLOAT16; storage <= GS_FLOAT64; storage++)
        for (size_t i = 0; can_store(device, storage) && i < GS_COUNT(sizes); i++) {
            problem p;
            make_problem(&p, device, storage, sizes[i][0], sizes[i][1]);
            check_totals(&p, 1);
            check_totals(&p, p.columns < 100 ? MAX_VECTORS : 2);
            if (p.columns < MAX_HESSIAN)
                check_rows_and_hessian(&p);
            if (storage == GS_FLOAT32 && p.columns > 0)
                check_folds(&p);
            release_problem(&p);
        }
    if (!device->opencl) /* thousands of passes are too slow for a simulator */
        check_inference(device);
}
