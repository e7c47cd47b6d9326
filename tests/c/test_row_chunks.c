/* Tests that a model gives the same fit in one chunk, in several row chunks, streamed, and joined
 * from shards. */
#include <math.h>

#include "check.h"
#include "infer/random.h"
#include "models/glm/ask.h"
#include "models/glm/fit/fit.h"
#include "models/glm/shards/join.h"

enum { ROWS = 700, COLUMNS = 2, SIZE = COLUMNS + 1, SHARDS = 3, CHUNK_BYTES = 4000 };

static double x[ROWS][COLUMNS], y[ROWS], weights[ROWS];

static void make_data(void) {
    gs_random random = {5, 0, 0};
    for (size_t row = 0; row < ROWS; row++) {
        x[row][0] = gs_random_uniform(&random) + (double)row / 100;
        x[row][1] = row < 100 ? gs_random_uniform(&random) : 1;
        y[row] = floor(4 * gs_random_uniform(&random));
        weights[row] = row < 100 ? 9 : 1;
    }
}

static gs_glm_input input_for(gs_device *device) {
    return (gs_glm_input){.device = device,
                          .family = family_of("poisson"),
                          .storage = GS_FLOAT64,
                          .intercept = true,
                          .x.columns = COLUMNS};
}

static void make_model(gs_glm *model, gs_device *device, size_t first, size_t rows,
                       const gs_placement *placement) {
    static const char *const names[] = {"a", "b"};
    gs_run runs[COLUMNS], y_run = gs_packed_run(y + first, GS_FLOAT64),
                          weight_run = gs_packed_run(weights + first, GS_FLOAT64);
    for (size_t j = 0; j < COLUMNS; j++)
        runs[j] = (gs_run){(const char *)&x[first][j], sizeof x[0], GS_FLOAT64, false};
    gs_glm_input input = input_for(device);
    input.x = (gs_table){.rows = rows, .columns = COLUMNS, .names = names, .runs = runs};
    input.row_data[GS_DATA_Y] = &y_run;
    input.row_data[GS_DATA_WEIGHTS] = &weight_run;
    input.placement = placement;
    input.is_shard = rows < ROWS;
    REQUIRE(gs_glm_init(model, &input, &record));
}

typedef struct {
    double estimates[SIZE], errors[SIZE];
} outcome;

/* Firth's term and HC3 together use most kinds of query. This releases the model. */
static outcome fit(gs_glm *model) {
    outcome actual = {0};
    double root[SIZE * SIZE] = {0}, hat[SIZE * SIZE] = {0};
    gs_coef_status coef_status[SIZE] = {0};
    gs_glm_estimate estimate = {.parameters = actual.estimates,
                                .coef_status = coef_status,
                                .root = root,
                                .errors = actual.errors,
                                .hat = hat};
    gs_fit_options options = {.tolerance = 1e-10,
                              .max_steps = 100,
                              .firth = true,
                              .sandwich = &(gs_sandwich){.leverage_power = 2}};
    REQUIRE(gs_glm_fit(model, &options, &estimate, &record));
    CHECK(estimate.outcome == GS_FIT_CONVERGED);
    gs_glm_release(model);
    return actual;
}

static void check_same(outcome actual, outcome expected) {
    for (size_t j = 0; j < SIZE; j++) {
        CHECK(fabs(actual.estimates[j] - expected.estimates[j]) < 1e-10);
        CHECK(fabs(actual.errors[j] / expected.errors[j] - 1) < 1e-10);
    }
}

static gs_status ask(void *context, const double *numbers, size_t size, size_t answer_size,
                     gs_receiver *receive, void *sink, gs_call *call) {
    double answer[SIZE * SIZE];
    CHECK(answer_size <= GS_COUNT(answer));
    for (const gs_glm *shard = context; shard < (const gs_glm *)context + SHARDS; shard++) {
        gs_message message;
        CHECK(gs_message_read(shard, numbers, size - 1, &message, call) == GS_ERROR_VALUE);
        GS_TRY(gs_message_read(shard, numbers, size, &message, call));
        GS_TRY(gs_shard_answer(shard, &message, answer, call));
        GS_TRY(receive(sink, answer, call));
    }
    return GS_OK;
}

static outcome fit_joined(gs_device *device) {
    const size_t starts[SHARDS + 1] = {0, 100, 101, ROWS};
    gs_glm shards[SHARDS], whole;
    gs_shard_summary summaries[SHARDS];
    gs_arena arena = {0};
    for (size_t i = 0; i < SHARDS; i++) {
        make_model(&shards[i], device, starts[i], starts[i + 1] - starts[i], NULL);
        double *numbers = gs_arena_doubles(&arena, gs_shard_summary_size(&shards[i]));
        REQUIRE(gs_arena_check(&arena, &record));
        gs_shard_summary_write(&shards[i], numbers);
        summaries[i] = (gs_shard_summary){numbers, gs_shard_summary_size(&shards[i])};
    }
    gs_glm_input input = input_for(device);
    REQUIRE(gs_glm_join(&whole, &input, summaries, SHARDS, (gs_shards){ask, shards}, &record));
    gs_arena_free(&arena);
    outcome actual = fit(&whole);
    for (size_t i = 0; i < SHARDS; i++)
        gs_glm_release(&shards[i]);
    return actual;
}

void test_blocks(gs_device *device) {
    const gs_placement placements[] = {{GS_IN_MEMORY, SIZE_MAX, CHUNK_BYTES},
                                       {GS_IN_MEMORY, 0, CHUNK_BYTES},
                                       {GS_IN_PRIVATE_FILE, (size_t)5 * CHUNK_BYTES, CHUNK_BYTES}};
    gs_glm model;
    make_data();
    make_model(&model, device, 0, ROWS, NULL);
    outcome expected = fit(&model);
    for (size_t i = 0; i < GS_COUNT(placements); i++) {
        make_model(&model, device, 0, ROWS, &placements[i]);
        CHECK(model.chunks.count > 4);
        CHECK((model.chunks.resident < model.chunks.count) ==
              (i == 2 || (i == 1 && device->opencl)));
        check_same(fit(&model), expected);
    }
    check_same(fit_joined(device), expected);
}
