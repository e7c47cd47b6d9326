/* Row i of the correlations' Cholesky factor is a unit vector. With y for the parameters of the
 * pairs (0, i), (1, i) and so on, its entry j is tanh(y[j]) times the length that the earlier
 * entries leave, which is the product of their sech(y). Products lose no precision as a correlation
 * nears 1. */
#include "infer/prior/covariance.h"

#include <math.h>

#include "infer/prior/support.h"
#include "linalg/host/dense.h"

/* Walks along a row of the correlations' factor, as far as the diagonal. */
typedef struct {
    const double *pairs; /* their parameters */
    size_t size, row, column;
    double remaining;   /* the length of the entries from `column` on */
    double entry, tanh; /* of the column before */
} row_walk;

static row_walk start_row(const gs_covariance_prior *prior, const double *theta, size_t row) {
    return (row_walk){theta + prior->size, prior->size, row, 0, 1, 0, 0};
}

static double next_entry(row_walk *walk) {
    if (walk->column == walk->row)
        return walk->remaining;
    double y = walk->pairs[gs_pair_index(walk->size, walk->column++, walk->row)];
    walk->tanh = tanh(y);
    walk->entry = walk->tanh * walk->remaining;
    walk->remaining /= cosh(y);
    return walk->entry;
}

static double correlation(const gs_covariance_prior *prior, const double *theta, size_t first,
                          size_t second) {
    row_walk a = start_row(prior, theta, first), b = start_row(prior, theta, second);
    double sum = 0;
    for (size_t j = 0; j <= first; j++)
        sum += next_entry(&a) * next_entry(&b);
    return fmin(fmax(sum, -1), 1);
}

static gs_support sd_support(const gs_prior *prior) {
    return (gs_support){prior->kind == GS_PRIOR_BETA ? GS_BOUNDED : GS_POSITIVE, prior->scale};
}

static gs_prior_terms terms_at(const gs_prior *prior, double value) {
    gs_prior_terms terms = gs_scaled_prior_terms(prior, value / prior->scale);
    terms.d1 /= prior->scale;
    return terms;
}

/* Under LKJ(eta), the partial correlations are independent, and those of a pair whose first column
 * is `first` have a symmetric beta distribution with this shape. */
static double partial_shape(const gs_covariance_prior *prior, size_t first) {
    return prior->eta + (double)(prior->size - 2 - first) / 2;
}

static double log_sech(double y) {
    return -fabs(y) - log1p(exp(-2 * fabs(y))) + log(2);
}

static bool has_own_prior(const gs_covariance_prior *prior, size_t pair) {
    return prior->correlations && prior->correlations[pair].kind != GS_PRIOR_FLAT;
}

double gs_covariance_root(const gs_covariance_prior *prior, const double *theta, double *root,
                          size_t step) {
    size_t q = prior->size;
    double log_prior = 0;
    for (size_t i = 0; i < q; i++) {
        gs_support support = sd_support(&prior->sds[i]);
        double sd;
        log_prior += gs_constrain(&support, 1, &theta[i], &sd);
        log_prior += terms_at(&prior->sds[i], sd).value;
        row_walk walk = start_row(prior, theta, i);
        for (size_t j = 0; j < q; j++)
            root[i * step + j] = j <= i ? sd * next_entry(&walk) : 0;
        for (size_t j = 0; j < i; j++) {
            size_t pair = gs_pair_index(q, j, i);
            log_prior += 2 * partial_shape(prior, j) * log_sech(theta[q + pair]);
            if (has_own_prior(prior, pair))
                log_prior +=
                    terms_at(&prior->correlations[pair], correlation(prior, theta, j, i)).value;
        }
    }
    return log_prior;
}

/* Takes the next entry of a walk, whose product with some vector is being differentiated. `weight`
 * is that vector's entry, and `tail` the part of the product from this column on, which is updated.
 * Returns the product's derivative by this column's parameter. */
static double next_derivative(row_walk *walk, double weight, double *tail) {
    double before = walk->remaining;
    *tail -= weight * next_entry(walk);
    double own = before > 0 ? walk->remaining * (walk->remaining / before) : 0;
    return weight * own - walk->tanh * *tail;
}

/* Adds `multiple` times the derivatives of r, the correlation of two columns, by the parameters of
 * the row of the first of them. */
static void add_correlation_gradient(const gs_covariance_prior *prior, const double *theta,
                                     size_t row, size_t other, double r, double multiple,
                                     double *pair_gradient) {
    row_walk walk = start_row(prior, theta, row), weights = start_row(prior, theta, other);
    for (size_t j = 0; j < row && j <= other; j++)
        pair_gradient[gs_pair_index(prior->size, j, row)] +=
            multiple * next_derivative(&walk, next_entry(&weights), &r);
}

static void add_own_priors(const gs_covariance_prior *prior, const double *theta,
                           double *pair_gradient) {
    for (size_t i = 0, pair = 0; prior->correlations && i < prior->size; i++)
        for (size_t k = i + 1; k < prior->size; k++, pair++) {
            if (!has_own_prior(prior, pair))
                continue;
            double r = correlation(prior, theta, i, k);
            double d1 = terms_at(&prior->correlations[pair], r).d1;
            add_correlation_gradient(prior, theta, i, k, r, d1, pair_gradient);
            add_correlation_gradient(prior, theta, k, i, r, d1, pair_gradient);
        }
}

void gs_covariance_gradient(const gs_covariance_prior *prior, const double *theta,
                            const double *root_gradient, size_t step, double *gradient) {
    size_t q = prior->size;
    for (size_t i = 0; i < q; i++) {
        const double *weights = root_gradient + i * step;
        gs_support support = sd_support(&prior->sds[i]);
        double sd, product = 0;
        gs_constrain(&support, 1, &theta[i], &sd);
        row_walk walk = start_row(prior, theta, i);
        for (size_t j = 0; j <= i; j++)
            product += weights[j] * next_entry(&walk);
        gradient[i] = product + terms_at(&prior->sds[i], sd).d1;
        gs_unconstrain_gradient(&support, 1, &theta[i], &gradient[i]);
        gs_add_jacobian_gradient(&support, 1, &theta[i], &gradient[i]);
        walk = start_row(prior, theta, i);
        for (size_t j = 0; j < i; j++) {
            double from_root = sd * next_derivative(&walk, weights[j], &product);
            gradient[q + gs_pair_index(q, j, i)] =
                from_root - 2 * partial_shape(prior, j) * walk.tanh;
        }
    }
    add_own_priors(prior, theta, gradient + q);
}

void gs_covariance_report(const gs_covariance_prior *prior, const double *theta, double *sds,
                          double *correlations) {
    for (size_t i = 0, pair = 0; i < prior->size; i++) {
        gs_support support = sd_support(&prior->sds[i]);
        gs_constrain(&support, 1, &theta[i], &sds[i]);
        for (size_t k = i + 1; k < prior->size; k++)
            correlations[pair++] = correlation(prior, theta, i, k);
    }
}

void gs_covariance_from_root(const gs_covariance_prior *prior, const double *root, size_t step,
                             double *theta) {
    size_t q = prior->size;
    for (size_t i = 0; i < q; i++) {
        const double *row = root + i * step;
        gs_support support = sd_support(&prior->sds[i]);
        theta[i] = gs_norm(row, i + 1);
        if (support.kind == GS_BOUNDED)
            theta[i] = fmin(theta[i], GS_NEAR_UPPER * support.upper);
        gs_unconstrain(&support, 1, &theta[i]);
        for (size_t j = 0; j < i; j++)
            theta[q + gs_pair_index(q, j, i)] = asinh(row[j] / gs_norm(row + j + 1, i - j));
    }
}
