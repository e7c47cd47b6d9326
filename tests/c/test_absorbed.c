/* A fit with three absorbed factors on small inputs, for the sanitizers and for oclgrind. It
 * reaches every kernel of kernels/absorb, and is compared with the CPU's fit in double. */
#include <math.h>

#include "check.h"
#include "infer/random.h"
#include "models/glm/absorb/fit.h"

enum { ROWS = 270, COLUMNS = 2, CLASSES = 3, SIZE = COLUMNS + CLASSES - 1, FACTORS = 3 };
enum { MAX_LEVELS = 40 };

static const size_t levels[FACTORS] = {3, MAX_LEVELS, 2};
static double x[COLUMNS][ROWS], y[ROWS], frequencies[ROWS];
static int32_t codes[FACTORS][ROWS];

/* The second column is aliased with the first and a factor. Most levels of one factor are unused.
 */
static void make_data(void) {
    gs_random random = {11, 0, 0};
    for (size_t row = 0; row < ROWS; row++) {
        codes[0][row] = (int32_t)(3 * gs_random_uniform(&random));
        codes[1][row] = 9 * (int32_t)(5 * gs_random_uniform(&random));
        codes[2][row] = (int32_t)(2 * gs_random_uniform(&random));
        x[0][row] = round(16 * gs_random_uniform(&random));
        x[1][row] = x[0][row] + codes[0][row];
        y[row] = floor(CLASSES * gs_random_uniform(&random));
        frequencies[row] = (double)(row % 4);
    }
}

typedef struct {
    double parameters[SIZE], errors[SIZE], root[SIZE * SIZE], null_vector[COLUMNS + 1];
    double sandwiches[2][SIZE * SIZE], effects[2][FACTORS][MAX_LEVELS];
    int64_t signatures[FACTORS][MAX_LEVELS];
    gs_coef_status coef_status[SIZE];
    bool is_absorbed[SIZE];
} results;

static void fit(gs_device *device, gs_dtype storage, results *r) {
    gs_run runs[] = {gs_packed_run(x[0], GS_FLOAT64), gs_packed_run(x[1], GS_FLOAT64),
                     gs_packed_run(y, GS_FLOAT64), gs_packed_run(frequencies, GS_FLOAT64)};
    gs_glm_input input = {.device = device,
                          .family = family_of("ordinal"),
                          .classes = CLASSES,
                          .storage = storage,
                          .x = {.rows = ROWS, .columns = COLUMNS, .runs = runs},
                          .row_data = {[GS_DATA_Y] = &runs[2], [GS_DATA_FREQUENCIES] = &runs[3]}};
    gs_glm model;
    REQUIRE(gs_glm_init(&model, &input, &record));
    gs_coded factors[FACTORS];
    gs_absorbed_estimate e = {.parameters = r->parameters,
                              .errors = r->errors,
                              .root = r->root,
                              .coef_status = r->coef_status,
                              .is_absorbed = r->is_absorbed,
                              .null_vector = r->null_vector};
    for (size_t k = 0; k < FACTORS; k++) {
        factors[k] = (gs_coded){codes[k], levels[k]};
        e.effects[k] = r->effects[0][k];
        e.null_effects[k] = r->effects[1][k];
        e.signatures[k] = r->signatures[k];
    }
    gs_absorbed_scores scores = {0};
    gs_absorbed_options options = {factors, FACTORS, .tolerance = 2, .max_steps = 20};
    REQUIRE(gs_fit_absorbed(&model, &options, &e, &scores, &record));
    gs_glm_release(&model);
    CHECK(e.outcome == GS_FIT_CONVERGED && e.rank == 8 && r->coef_status[1] == GS_COEF_ALIASED);
    REQUIRE(gs_absorbed_sandwich(&scores, NULL, r->sandwiches[0], &record));
    REQUIRE(gs_absorbed_sandwich(&scores, &factors[0], r->sandwiches[1], &record));
    gs_sorted_rows_release(&scores.rows);
}

void test_absorbed(gs_device *device) {
    gs_device *cpu;
    REQUIRE(gs_cpu_device(&cpu, &record));
    make_data();
    results expected = {0}, actual = {0};
    fit(cpu, GS_FLOAT64, &expected);
    fit(device, GS_FLOAT16, &actual);
    for (size_t j = 0; j < SIZE; j++)
        CHECK(fabs(actual.parameters[j] - expected.parameters[j]) < 1e-4);
    for (size_t k = 0; k < 2; k++)
        CHECK(fabs(actual.sandwiches[k][0] / expected.sandwiches[k][0] - 1) < 1e-3);
}
