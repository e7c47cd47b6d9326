/* The row function of the negative binomial distribution, whose variance is mu + mu^2 / shape. */
#ifndef GS_MATH_GLM_NEGATIVE_BINOMIAL_H
#define GS_MATH_GLM_NEGATIVE_BINOMIAL_H

#include "kernels/math/glm/binomial.h"

/* The deviance is that of a binomial with y successes and `shape` failures, at odds of mu / shape.
 * The derivatives by the shape are written in terms of t = log((y + shape) / (mu + shape)), so that
 * no large terms cancel. `in.lower` holds the log of the shape. */
GS_INLINE gs_row gs_negative_binomial_log_row(gs_row_input in) {
    real shape = in.parameter, sum = in.y + shape;
    gs_probabilities outcomes = gs_logit_probabilities(in.eta - in.lower);
    gs_row row = gs_counts_row(in.y, shape, outcomes);
    real t = outcomes.failure.log + gs_log1p(in.y / shape),
         expm1_t = row.score / shape; /* e^t - 1 */
    row.expected = shape * outcomes.success.p;
    row.aux_score = -gs_count_deviance(1, 1 + expm1_t, t);
    row.cross_weight = -outcomes.success.p * expm1_t;
    row.aux_weight = -expm1_t * expm1_t / sum;
    row.weight_by_aux =
        2 * outcomes.success.p * outcomes.success.neg_d2 - in.y / shape * outcomes.success.neg_d3;
    return row;
}

#endif
