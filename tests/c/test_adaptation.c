/* The warm-up must recover from a first metric that is far off. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "infer/mcmc/sampler.h"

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

static void check_recovery(walk w, double max_steps) {
    size_t n = w.size, draws = (size_t)CHAINS * DRAWS;
    gs_arena arena = {0};
    gs_maximum mode = {.point = gs_arena_doubles(&arena, n)};
    mode.root = gs_arena_doubles(&arena, n * n);
    gs_sampler_options settings = {CHAINS, 300, DRAWS, 0.8, 7, NULL, NULL, false};
    settings.draws_out = gs_arena_doubles(&arena, draws * n);
    settings.stats_out = gs_arena_doubles(&arena, draws * GS_STAT_COUNT);
    REQUIRE(gs_arena_check(&arena, &record));
    for (size_t j = 0; j < n; j++)
        mode.root[j * n + j] = 1;
    gs_target target = {.size = n, .model = &w, .evaluate = evaluate, .report = report};
    gs_sampler *sampler;
    REQUIRE(gs_sampler_create(&target, &mode, &settings, &arena, &sampler, &record));
    REQUIRE(gs_sampler_run(sampler, INFINITY, &record));

    double steps = 0, squares = 0;
    for (size_t i = 0; i < draws; i++) {
        steps += settings.stats_out[GS_STAT_N_STEPS * draws + i] / (double)draws;
        for (size_t j = 0; j < n; j++)
            squares += pow(innovation(&w, settings.draws_out + i * n, j), 2) / (double)(draws * n);
    }
    CHECK(steps < max_steps);
    CHECK(gs_sampler_divergences(sampler) == 0);
    /* Four standard errors, if a quarter of the draws are effective for squares. */
    CHECK(fabs(squares - 1) < 4 * sqrt(2 / ((double)(draws * n) / 4)));
    gs_arena_free(&arena);
}

/* With the first metric these would take hundreds of steps a draw. A white target of size n takes
 * 7 at n = 10, and 15 at n = 300. */
void test_adaptation(void) {
    check_recovery((walk){10, 1, 0.02}, 8);
    check_recovery((walk){300, 0, 0.02}, 17);
}
