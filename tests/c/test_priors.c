/* The priors' gradients against differences, and their changes of variables. */
#include <math.h>

#include "base/size.h"
#include "check.h"
#include "infer/prior/covariance.h"
#include "infer/prior/prior.h"
#include "infer/random.h"
#include "linalg/host/dense.h"

enum { SIZE = 9, MEMBERS = 3, POINT = SIZE + MEMBERS + GS_SHARED_SCALES };
enum { Q = 4, STEP = Q + 1, PAIRS = Q * (Q - 1) / 2, THETA = Q + PAIRS };

/* Central differences with this step err by about its square, and by rounding over it. */
static const double difference = 1e-5, tolerance = 1e-6;

static bool is_near(double a, double b) {
    return fabs(a - b) <= tolerance * (1 + fabs(b));
}

static gs_prior prior_of(gs_prior_kind kind, double location, double scale) {
    return (gs_prior){kind, false, location, scale, 2.5, 1.5};
}

/* A normal likelihood with mean 0 and this precision matrix. */
static double precision_entry(size_t i, size_t j) {
    return i == j ? 3 : 0.2;
}

static gs_status evaluate(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    (void)model, (void)call;
    for (size_t k = 0; k < count; k++) {
        const double *x = points + k * SIZE;
        double *gradient = gradients + k * SIZE;
        for (size_t i = 0; i < SIZE; i++) {
            gradient[i] = 0;
            for (size_t j = 0; j < SIZE; j++)
                gradient[i] -= precision_entry(i, j) * x[j];
        }
        values[k] = gs_dot(x, gradient, SIZE) / 2;
    }
    return GS_OK;
}

static gs_status curvature(void *model, const double *point, double *matrix, gs_call *call) {
    (void)model, (void)point, (void)call;
    for (size_t i = 0; i < (size_t)SIZE * SIZE; i++)
        matrix[i] = precision_entry(i / SIZE, i % SIZE);
    return GS_OK;
}

static void check_gradient(const gs_target *target, const double *point) {
    double points[3][POINT], values[3], gradients[3][POINT];
    for (size_t j = 0; j < POINT; j++) {
        for (int k = 0; k < 3; k++) {
            memcpy(points[k], point, sizeof points[k]);
            points[k][j] += (k - 1) * difference;
        }
        REQUIRE(
            target->evaluate(target->model, 3, &points[0][0], values, &gradients[0][0], &record));
        CHECK(is_near(gradients[1][j], (values[2] - values[0]) / (2 * difference)));
    }
}

/* Adapting keeps the point's meaning, and the curvature stays positive definite. */
static void check_adapting(const gs_target *target, double *point) {
    double before[SIZE + GS_SHARED_SCALES], after[GS_COUNT(before)], matrix[POINT * POINT];
    target->report(target->model, point, before);
    REQUIRE(gs_posterior_adapt(target, point, matrix, &record));
    target->report(target->model, point, after);
    for (size_t j = 0; j < GS_COUNT(before); j++)
        CHECK(is_near(after[j], before[j]));
    REQUIRE(target->curvature(target->model, point, matrix, &record));
    REQUIRE(gs_cholesky(matrix, POINT, 1e-12, &record));
    for (size_t j = 0; j < POINT; j++)
        CHECK(!gs_is_dropped(matrix, POINT, j));
}

static void test_posterior(bool follows_sigma) {
    gs_prior member = prior_of(GS_PRIOR_HORSESHOE, 0, 1);
    const gs_prior priors[SIZE] = {member,
                                   prior_of(GS_PRIOR_LAPLACE, 0.3, 2),
                                   member,
                                   prior_of(GS_PRIOR_BETA, 0, 3),
                                   member,
                                   prior_of(GS_PRIOR_STUDENT, -1, 0.5),
                                   prior_of(GS_PRIOR_NORMAL, 1, 2),
                                   prior_of(GS_PRIOR_HYPERBOLIC, 1, 2),
                                   prior_of(GS_PRIOR_GAMMA, 0, 2)};
    const gs_support supports[SIZE] = {
        [3] = {GS_BOUNDED, 3}, [6] = {GS_ORDERED, 0}, [SIZE - 1] = {GS_POSITIVE, 0}};
    gs_horseshoe_member members[MEMBERS] = {{0, 0.5, 0}, {2, 3, 0}, {4, 1, 0}};
    gs_horseshoe horseshoe = {{1, 3, 0.4, 4, 2, follows_sigma}, SIZE, MEMBERS, members};
    gs_arena arena = {0};
    gs_sparse identity = gs_sparse_alloc(&arena, SIZE, SIZE, SIZE);
    REQUIRE(gs_arena_check(&arena, &record));
    for (size_t j = 0; j < SIZE; j++)
        gs_sparse_add(&identity, j, j, 1);
    gs_target likelihood = {.size = SIZE, .evaluate = evaluate, .curvature = curvature}, target;
    gs_priors all = {priors, &identity, supports, &identity, &horseshoe};
    REQUIRE(gs_posterior_target(&likelihood, &all, 3, &arena, &target, &record));
    CHECK(target.size == POINT && gs_reported_size(&target) == SIZE + GS_SHARED_SCALES);

    gs_random random = {1, follows_sigma, 0};
    for (int trial = 0; trial < 4; trial++) {
        double point[POINT];
        gs_random_normals(&random, point, POINT);
        check_gradient(&target, point);
        check_adapting(&target, point);
    }
    gs_arena_free(&arena);
}

/* The log prior plus a linear function of the root. */
static double weighted_root(const gs_covariance_prior *prior, const double *theta,
                            const double *weights) {
    double root[Q * STEP] = {0}, log_prior = gs_covariance_root(prior, theta, root, STEP);
    return log_prior + gs_dot(root, weights, GS_COUNT(root));
}

static void check_covariance_gradient(const gs_covariance_prior *prior, double *theta,
                                      gs_random *random) {
    double weights[Q * STEP], gradient[THETA];
    gs_random_normals(random, weights, GS_COUNT(weights));
    gs_covariance_gradient(prior, theta, weights, STEP, gradient);
    for (size_t j = 0; j < THETA; j++) {
        theta[j] += difference;
        double above = weighted_root(prior, theta, weights);
        theta[j] -= 2 * difference;
        double below = weighted_root(prior, theta, weights);
        theta[j] += difference;
        CHECK(is_near(gradient[j], (above - below) / (2 * difference)));
    }
}

static void check_root(const gs_covariance_prior *prior, const double *theta) {
    double root[Q * Q], sds[Q], correlations[PAIRS], inverted[THETA];
    gs_covariance_root(prior, theta, root, Q);
    gs_covariance_report(prior, theta, sds, correlations);
    for (size_t i = 0; i < Q; i++)
        for (size_t k = i; k < Q; k++)
            CHECK(is_near(gs_dot(root + i * Q, root + k * Q, Q) / (sds[i] * sds[k]),
                          k == i ? 1 : correlations[gs_pair_index(Q, i, k)]));
    gs_covariance_from_root(prior, root, Q, inverted);
    for (size_t j = 0; j < THETA; j++)
        CHECK(is_near(inverted[j], theta[j]));
}

/* The log prior, less the density of the reported numbers and the log of their Jacobian. That
 * matrix is triangular, since each number depends only on the parameters up to its own. */
static double log_constant(const gs_covariance_prior *prior, double *theta) {
    double root[Q * Q], at[THETA], above[THETA], below[THETA];
    double constant = gs_covariance_root(prior, theta, root, Q);
    gs_covariance_report(prior, theta, at, at + Q);
    for (size_t j = 0; j < THETA; j++) {
        const gs_prior *own = j < Q                 ? &prior->sds[j]
                              : prior->correlations ? &prior->correlations[j - Q]
                                                    : NULL;
        constant -= own ? gs_scaled_prior_terms(own, at[j] / own->scale).value : 0;
        theta[j] += difference;
        gs_covariance_report(prior, theta, above, above + Q);
        theta[j] -= 2 * difference;
        gs_covariance_report(prior, theta, below, below + Q);
        theta[j] += difference;
        constant -= log((above[j] - below[j]) / (2 * difference));
    }
    for (size_t i = 0; i < Q; i++)
        constant -= (prior->eta - 1) * 2 * log(root[i * Q + i] / at[i]);
    return constant;
}

static void test_covariance(bool has_own_priors) {
    gs_prior flat = prior_of(GS_PRIOR_FLAT, 0, 1), normal = prior_of(GS_PRIOR_NORMAL, 0.2, 0.5);
    const gs_prior sds[Q] = {prior_of(GS_PRIOR_STUDENT, 0, 2), prior_of(GS_PRIOR_BETA, 0, 1), flat,
                             prior_of(GS_PRIOR_GAMMA, 0, 0.5)};
    const gs_prior pairs[PAIRS] = {normal, flat,  normal, prior_of(GS_PRIOR_BETA, -1, 2),
                                   flat,   normal};
    gs_covariance_prior prior = {Q, sds, 1.7, has_own_priors ? pairs : NULL};
    gs_random random = {2, has_own_priors, 0};
    for (int trial = 0; trial < 4; trial++) {
        double theta[THETA], origin[THETA] = {0};
        gs_random_normals(&random, theta, THETA);
        check_covariance_gradient(&prior, theta, &random);
        check_root(&prior, theta);
        CHECK(is_near(log_constant(&prior, theta), log_constant(&prior, origin)));
    }
}

/* An uncentred slope puts its correlation with the intercept within rounding of -1. */
static void test_extreme_correlation(void) {
    gs_prior flat = prior_of(GS_PRIOR_FLAT, 0, 1);
    gs_covariance_prior prior = {2, (gs_prior[]){flat, flat}, 1, NULL};
    double theta[] = {0, 0, -30}, root[4], inverted[3];
    CHECK(is_near(gs_covariance_root(&prior, theta, root, 2), 2 * log(2) - 60));
    gs_covariance_from_root(&prior, root, 2, inverted);
    CHECK(is_near(inverted[2], -30));
}

void test_priors(void) {
    for (int variant = 0; variant < 2; variant++) {
        test_posterior(variant);
        test_covariance(variant);
    }
    test_extreme_correlation();
}
