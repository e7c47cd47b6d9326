/* The covariance matrix of a block of correlated effects, as a function of unconstrained
 * parameters, with its prior.
 *
 * A block of q columns has q (q + 1) / 2 parameters, `theta`. The first q are the logs of the sds,
 * or their logits under a beta prior. The others are the inverse hyperbolic tangents of the
 * canonical partial correlations (Lewandowski, Kurowicka and Joe 2009), so 0 means independence.
 *
 * Pairs of columns are always in the order (0, 1), (0, 2), ..., (1, 2), and so on. The rows of a
 * matrix are `step` apart. */
#ifndef GS_INFER_COVARIANCE_H
#define GS_INFER_COVARIANCE_H

#include <stddef.h>

#include "infer/prior/density.h"

/* The density of the correlation matrix R is det(R)^(eta - 1), times each pair's prior. */
typedef struct {
    size_t size;
    const gs_prior *sds; /* each is truncated at 0 */
    double eta;
    const gs_prior *correlations; /* NULL, or one for each pair, which may be flat */
} gs_covariance_prior;

static inline size_t gs_pair_count(size_t size) {
    return size * (size - 1) / 2;
}

/* The place of columns `first` < `second` among the pairs. */
static inline size_t gs_pair_index(size_t size, size_t first, size_t second) {
    return gs_pair_count(size) - gs_pair_count(size - first) + second - first - 1;
}

static inline size_t gs_covariance_parameter_count(const gs_covariance_prior *prior) {
    return prior->size + gs_pair_count(prior->size);
}

/* Writes the covariance's lower Cholesky factor, with zeros above the diagonal. Returns the log
 * prior density of theta, with the Jacobian and without constants. */
double gs_covariance_root(const gs_covariance_prior *prior, const double *theta, double *root,
                          size_t step);

/* Writes theta's gradient of that log prior plus some function of the root, given the function's
 * derivatives by the root's lower triangle. */
void gs_covariance_gradient(const gs_covariance_prior *prior, const double *theta,
                            const double *root_gradient, size_t step, double *gradient);

/* Writes the sd of each column, and the correlation of each pair. */
void gs_covariance_report(const gs_covariance_prior *prior, const double *theta, double *sds,
                          double *correlations);

/* Writes the theta of a lower Cholesky factor whose diagonal is positive. An sd that its prior
 * rules out is moved to one that it allows. */
void gs_covariance_from_root(const gs_covariance_prior *prior, const double *root, size_t step,
                             double *theta);

#endif
