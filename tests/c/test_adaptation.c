/* The warm-up must recover from a first metric that is far off, in each of its forms. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "infer/mcmc/metric_dense.h"
#include "infer/mcmc/metric_diagonal.h"
#include "infer/mcmc/snapshot.h"

enum { CHAINS = 4, DRAWS = 500 };

/* x[0] is standard normal, and each x[j] - coupling x[j - 1] is normal with sd `spread`. */
typedef struct {
    size_t size;
    double coupling, spread;
} walk;

static double innovation(const walk *w, const double *x, size_t j) {
    return j == 0 ? x[0] : (x[j] - w->coupling * x[j - 1]) / w->spread;
}

static gs_status evaluate(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *unused) {
    (void)unused;
    const walk *w = model;
    for (size_t i = 0; i < count; i++) {
        double *gradient = gradients + i * w->size;
        values[i] = 0;
        for (size_t j = 0; j < w->size; j++) {
            double z = innovation(w, points + i * w->size, j);
            values[i] -= z * z / 2;
            gradient[j] = j == 0 ? -z : -z / w->spread;
            if (j > 0)
                gradient[j - 1] += z * w->coupling / w->spread;
        }
    }
    return GS_OK;
}

static void report(void *model, const double *point, double *draw) {
    memcpy(draw, point, ((const walk *)model)->size * sizeof *draw);
}

typedef struct {
    gs_sampler_options options;
    gs_sampler *sampler;
} run;

/* The first metric is the identity, and its centre has `start` in every coordinate. */
static run start_run(walk *w, bool is_dense, double start, gs_sampler_options options,
                     gs_arena *arena) {
    size_t n = w->size, draws = options.chains * options.draws;
    double *centre = gs_arena_doubles(arena, n),
           *root = gs_arena_doubles(arena, is_dense ? n * n : n);
    options.draws_out = gs_arena_doubles(arena, draws * n);
    options.stats_out = gs_arena_doubles(arena, draws * GS_STAT_COUNT);
    REQUIRE(gs_arena_check(arena, &record));
    for (size_t j = 0; j < n; j++) {
        centre[j] = start;
        root[is_dense ? j * n + j : j] = 1;
    }
    gs_metric metric;
    REQUIRE((is_dense ? gs_dense_metric : gs_diagonal_metric)(&metric, n, centre, root, arena,
                                                              &record));
    gs_target target = {.size = n, .model = w, .evaluate = evaluate, .report = report};
    run started = {options, NULL};
    REQUIRE(gs_sampler_create(&target, &metric, &options, arena, &started.sampler, &record));
    return started;
}

static void check_recovery(walk w, bool is_dense, double start, double max_steps) {
    size_t n = w.size, draws = (size_t)CHAINS * DRAWS;
    gs_arena arena = {0};
    gs_sampler_options options = {CHAINS, 300, DRAWS, 0.8, .seed = 7};
    run r = start_run(&w, is_dense, start, options, &arena);
    REQUIRE(gs_sampler_run(r.sampler, INFINITY, &record));

    double steps = 0, squares = 0;
    for (size_t i = 0; i < draws; i++) {
        steps += r.options.stats_out[GS_STAT_N_STEPS * draws + i] / (double)draws;
        for (size_t j = 0; j < n; j++)
            squares += pow(innovation(&w, r.options.draws_out + i * n, j), 2) / (double)(draws * n);
    }
    CHECK(steps < max_steps);
    CHECK(gs_sampler_divergences(r.sampler) == 0);
    /* Four standard errors, if a quarter of the draws are effective for squares. */
    CHECK(fabs(squares - 1) < 4 * sqrt(2 / ((double)(draws * n) / 4)));
    gs_arena_free(&arena);
}

/* A dense root of this size would take 80 GB. The run is stopped within its warm-up, and a second
 * sampler that restores its snapshot must give the same draws. */
static void check_many_parameters(void) {
    walk w = {100000, 0, 1};
    gs_arena arena = {0};
    gs_sampler_options options = {1, 20, 2, 0.8, .seed = 7};
    run first = start_run(&w, false, 0, options, &arena);
    run second = start_run(&w, false, 0, options, &arena);
    while (gs_sampler_transitions(first.sampler) < 15)
        REQUIRE(gs_sampler_run(first.sampler, 0, &record));
    gs_snapshot snapshot = gs_snapshot_measure(first.sampler);
    CHECK(snapshot.counts[GS_SECTION_METRIC_ROOT] == w.size);
    for (size_t i = 0; i < GS_SECTION_COUNT; i++)
        snapshot.numbers[i] = gs_arena_doubles(&arena, snapshot.counts[i]);
    REQUIRE(gs_arena_check(&arena, &record));
    REQUIRE(gs_snapshot_write(first.sampler, &snapshot, &record));
    bool is_same_target = false;
    REQUIRE(gs_snapshot_restore(second.sampler, &snapshot, &is_same_target, &record));
    CHECK(is_same_target);
    REQUIRE(gs_sampler_run(first.sampler, INFINITY, &record));
    REQUIRE(gs_sampler_run(second.sampler, INFINITY, &record));

    size_t count = options.draws * w.size, equal = 0;
    double mean_square = 0;
    for (size_t i = 0; i < count; i++) {
        equal += first.options.draws_out[i] == second.options.draws_out[i];
        mean_square += pow(first.options.draws_out[i], 2) / (double)count;
    }
    CHECK(equal == count);
    CHECK(fabs(mean_square - 1) < 4 * sqrt(2 / (double)w.size));
    gs_arena_free(&arena);
}

/* With the first metric these would take hundreds of steps a draw. A white target of size n takes
 * 7 at n = 10, and 15 at n = 300. */
void test_adaptation(void) {
    check_recovery((walk){10, 1, 0.02}, true, 0, 8);
    check_recovery((walk){300, 0, 0.02}, true, 0, 17);
    check_recovery((walk){300, 0, 0.02}, false, 0, 17);
    check_recovery((walk){300, 0, 0.02}, false, 1, 17); /* 50 sd from the mode on each axis */
    check_many_parameters();
}
