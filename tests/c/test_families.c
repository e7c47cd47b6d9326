/* Tests the kernels for auxiliary parameters, cutpoints and classes, with trials, weights and an
 * offset. The expected values come from the CPU in float64, which the Python tests compare with
 * SciPy. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "check.h"
#include "infer/random.h"
#include "models/glm/likelihood.h"
#include "models/glm/rows/results.h"

enum { VECTORS = 3, MAX_HESSIAN = 10 };

typedef struct {
    const char *distribution;
    size_t rows, columns, classes;
} problem_size;

/* Draws `count` values from start, start + step and so on, of which there are `choices`. */
static gs_run draw_run(gs_arena *arena, gs_random *random, size_t count, double start, double step,
                       size_t choices) {
    double *values = gs_arena_doubles(arena, count);
    REQUIRE(gs_arena_check(arena, &record));
    for (size_t i = 0; i < count; i++)
        values[i] = start + step * floor((double)choices * gs_random_uniform(random));
    return gs_packed_run(values, GS_FLOAT64);
}

static void make_model(gs_glm *model, problem_size s, gs_device *device, gs_dtype storage) {
    gs_arena arena = {0};
    gs_random random = {5, s.columns, 0};
    const gs_family *family = family_of(s.distribution);
    size_t width = gs_has_class_predictors(family) ? s.classes - 1 : 1;
    gs_run *runs = gs_arena_alloc(&arena, s.columns, sizeof *runs);
    gs_run y = draw_run(&arena, &random, s.rows, 0, 1, s.classes ? s.classes : 4);
    gs_run trials = draw_run(&arena, &random, s.rows, 3, 1, 3);
    gs_run weights = draw_run(&arena, &random, s.rows, 0, 0.5, 4);
    gs_run offset = draw_run(&arena, &random, s.rows * width, -0.5, 0.125, 8);
    for (size_t j = 0; j < s.columns; j++)
        runs[j] = draw_run(&arena, &random, s.rows, -0.5, 0.0625, 16);
    gs_glm_input input = {.device = device,
                          .family = family,
                          .storage = storage,
                          .intercept = !gs_has_cutpoints(family),
                          .classes = s.classes,
                          .x = {.rows = s.rows, .columns = s.columns, .runs = runs},
                          .row_data = {[GS_DATA_Y] = &y,
                                       [GS_DATA_TRIALS] = gs_has_trials(family) ? &trials : NULL,
                                       [GS_DATA_WEIGHTS] = &weights,
                                       [GS_DATA_OFFSET] = &offset}};
    REQUIRE(gs_glm_init(model, &input, &record));
    gs_arena_free(&arena);
}

/* Computes the values, gradients and scores. For a small model it adds a Hessian and the
 * leverages. */
static double *run_passes(const gs_glm *model, gs_arena *arena, size_t *count) {
    const gs_glm_design *design = &model->design;
    size_t size = gs_glm_size(model), first_aux = size - design->aux_count;
    size_t scores = design->rows * design->predictors, is_small = size <= MAX_HESSIAN;
    *count = VECTORS * (1 + size) + scores + is_small * (size * size + design->rows);
    double *points = gs_arena_doubles(arena, VECTORS * (size + 1));
    double *results = gs_arena_doubles(arena, *count), *next = results + VECTORS * (1 + size);
    REQUIRE(gs_arena_check(arena, &record));
    for (size_t i = 0; i < VECTORS * size; i++)
        points[i] = i % size < first_aux ? sin((double)i) / (double)(design->columns + 1)
                                         : 0.5 * (double)(1 + i % size - first_aux);
    REQUIRE(gs_glm_value_and_gradient(model, &model->to_standardized, VECTORS, points, results,
                                      results + VECTORS, &record));
    REQUIRE(gs_glm_row_results(model, GS_ROW_SCORES, 1, points, next, &record));
    if (is_small)
        REQUIRE(gs_glm_hessians(model, &model->to_standardized, 1, points, next + scores, &record));
    if (is_small && gs_has_trials(design->family)) {
        gs_glm_rows rows;
        REQUIRE(gs_glm_rows_init(&rows, model, points, arena, &record));
        REQUIRE(gs_glm_leverage(&rows, (gs_hat){VECTORS, points}, next + scores + size * size,
                                &record));
    }
    return results;
}

static void check_size(problem_size s, gs_device *device, gs_dtype storage) {
    gs_device *cpu;
    REQUIRE(gs_cpu_device(&cpu, &record));
    gs_arena arena = {0};
    gs_glm model, exact;
    make_model(&model, s, device, storage);
    make_model(&exact, s, cpu, GS_FLOAT64);
    size_t count;
    double *actual = run_passes(&model, &arena, &count);
    double *expected = run_passes(&exact, &arena, &count);
    /* Each term of a sum is at most a few tens, so each row adds that many rounding errors. A
     * leverage is larger, but has no cancellation, so its tolerance is relative. */
    double rounding = 64 * (storage == GS_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);
    int wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += !(fabs(actual[i] - expected[i]) < rounding * fmax((double)s.rows, expected[i]));
    CHECK(wrong == 0);
    gs_glm_release(&model);
    gs_glm_release(&exact);
    gs_arena_free(&arena);
}

/* The fields that the rest of the code uses without testing for NULL. */
static void check_descriptor(const gs_family *family) {
    const gs_distribution *distribution = family->distribution;
    const gs_scalar_aux *aux = distribution->aux;
    CHECK(distribution->name && (distribution->variance || gs_has_classes(family)));
    CHECK(!gs_has_boundary(family) || distribution->boundary_text);
    CHECK(aux || !gs_has_aux_in_deviance(family));
    if (aux) {
        CHECK(aux->name && aux->saturated_term && aux->start && aux->default_prior);
        CHECK(gs_has_aux_in_deviance(family)
                  ? aux->max_value && !aux->from_dispersion
                  : gs_has_dispersion(family) && aux->precision && aux->from_dispersion);
    }
    CHECK(distribution->draw[0].method || distribution->is_quasi || gs_has_classes(family));
    for (size_t i = 0; i < GS_MAX_DRAW_STEPS && distribution->draw[i].method; i++) {
        const gs_draw_step *step = &distribution->draw[i];
        CHECK(step->write_arguments && step->argument_types &&
              strlen(step->argument_types) <= GS_MAX_DRAW_ARGUMENTS);
    }
}

void test_families(gs_device *device) {
    for (size_t i = 0; i < gs_family_count; i++)
        check_descriptor(&gs_families[i]);
    /* Sizes that reach the narrow, tiled, broad and wide kernels for each kind of row. The last has
     * too many classes for a fused pass. */
    const problem_size sizes[] = {
        {"binomial", 70, 3, 0},           {"negative_binomial", 300, 2, 0},
        {"negative_binomial", 37, 70, 0}, {"ordinal", 70, 2, 4},
        {"ordinal", 70, 2, 15},           {"ordinal", 3, 1100, 3},
        {"multinomial", 150, 3, 3},       {"multinomial", 70, 40, 3},
        {"multinomial", 37, 70, 7},       {"multinomial", 3, 1100, 3},
        {"multinomial", 3, 520, 7},       {"multinomial", 70, 2, 11}};
    for (size_t i = 0; i < GS_COUNT(sizes); i++)
        check_size(sizes[i], device, device->has_float64 ? GS_FLOAT64 : GS_FLOAT32);
}
