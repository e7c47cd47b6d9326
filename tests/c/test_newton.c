/* Newton's method on 100,000 parameters, through a factor that stores no full matrix.
 *
 * Each count is Poisson with log mean x[j], and each x[j] - x[j - 1] has a normal prior. So the
 * curvature is tridiagonal. */
#include <float.h>
#include <math.h>

#include "check.h"
#include "infer/optimize/newton.h"

enum { SIZE = 100000 };

typedef struct {
    gs_factor base;
    double prior_precision;
    double *counts, *diagonal, *pivots; /* the pivots are D, in H = L D L' */
} series;

static gs_status evaluate(void *model, size_t count, const double *x, double *value,
                          double *gradient, gs_call *call) {
    const series *s = model;
    CHECK(count == 1);
    *value = 0;
    for (size_t j = 0; j < SIZE; j++) {
        double change = j ? x[j] - x[j - 1] : 0;
        *value += s->counts[j] * x[j] - exp(x[j]) - s->prior_precision * change * change / 2;
        gradient[j] = s->counts[j] - exp(x[j]) - s->prior_precision * change;
        if (j)
            gradient[j - 1] += s->prior_precision * change;
    }
    return gs_poll(call);
}

static gs_status update(gs_factor *self, const double *x, bool may_damp, gs_call *call) {
    (void)may_damp;
    series *s = (series *)self;
    double link = s->prior_precision;
    for (size_t j = 0; j < SIZE; j++) {
        s->diagonal[j] = exp(x[j]) + link * ((j > 0) + (j + 1 < SIZE));
        s->pivots[j] = s->diagonal[j] - (j ? link * link / s->pivots[j - 1] : 0);
    }
    self->amplification = 1 + 4 * link;
    return gs_poll(call);
}

static gs_status start(gs_factor *self, const double *x, gs_call *call) {
    return update(self, x, false, call);
}

static void solve(const gs_factor *self, double *b) {
    const series *s = (const series *)self;
    for (size_t j = 1; j < SIZE; j++)
        b[j] += s->prior_precision * b[j - 1] / s->pivots[j - 1];
    for (size_t j = SIZE; j-- > 0;)
        b[j] = (b[j] + (j + 1 < SIZE ? s->prior_precision * b[j + 1] : 0)) / s->pivots[j];
}

static double diagonal(const gs_factor *self, size_t j) {
    return ((const series *)self)->diagonal[j];
}

static double inverse_diagonal(const gs_factor *self, size_t j) {
    return 1 / ((const series *)self)->pivots[j];
}

/* The reference is the identity. */
static double reference_diagonal(const gs_factor *self, size_t j) {
    (void)self, (void)j;
    return 1;
}

static void multiply_reference(const gs_factor *self, const double *x, double *product) {
    (void)self;
    for (size_t j = 0; j < SIZE; j++)
        product[j] = x[j];
}

static const gs_factor_ops ops = {
    start, update, solve, diagonal, inverse_diagonal, reference_diagonal, multiply_reference, NULL};

/* Only count 7 is 0. With no prior, the estimate of its log mean is minus infinity. */
static void check_search(double prior_precision) {
    gs_arena arena = {0};
    series s = {.base = {.ops = &ops}, .prior_precision = prior_precision};
    s.counts = gs_arena_doubles(&arena, SIZE);
    s.diagonal = gs_arena_doubles(&arena, SIZE);
    s.pivots = gs_arena_doubles(&arena, SIZE);
    double *gradient = gs_arena_doubles(&arena, SIZE), value;
    gs_maximum maximum = gs_maximum_alloc(&arena, SIZE);
    REQUIRE(gs_arena_check(&arena, &record));
    for (size_t j = 0; j < SIZE; j++)
        s.counts[j] = j == 7 ? 0 : (double)(1 + j * j % 5);
    gs_target target = {.size = SIZE,
                        .epsilon = DBL_EPSILON,
                        .rows = SIZE,
                        .is_exact = true,
                        .model = &s,
                        .evaluate = evaluate};
    gs_newton_options options = {.tolerance = 1e-8, .max_steps = 100, .min_unbounded_step = 0.01};
    REQUIRE(gs_maximise(&target, &options, &s.base, &maximum, &record));

    REQUIRE(evaluate(&s, 1, maximum.point, &value, gradient, &record));
    double largest = 0;
    size_t unbounded = 0;
    for (size_t j = 0; j < SIZE; j++) {
        largest = fmax(largest, fabs(gradient[j]));
        unbounded += maximum.is_unbounded[j];
    }
    CHECK(largest < 1e-10);
    CHECK(maximum.convergence == (prior_precision > 0 ? GS_CONVERGED : GS_UNBOUNDED));
    CHECK(unbounded == (prior_precision == 0) && maximum.is_unbounded[7] == (prior_precision == 0));
    gs_arena_free(&arena);
}

void test_newton(void) {
    check_search(10);
    check_search(0);
}
