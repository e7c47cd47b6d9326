/* The row functions of the Bernoulli distribution: a binomial with one trial, which is cheaper. */
#ifndef GS_MATH_GLM_BERNOULLI_H
#define GS_MATH_GLM_BERNOULLI_H

#include "kernels/math/glm/binomial.h"

/* The saturated model has a likelihood of 1, so the value is the log of the probability of y. */
GS_INLINE gs_row gs_trial_row(gs_row_input in, gs_probabilities outcomes) {
    bool is_success = in.y > 0;
    return gs_plain_row(is_success ? outcomes.success.log : outcomes.failure.log,
                        is_success ? outcomes.success.d1 : outcomes.failure.d1,
                        is_success ? outcomes.success.neg_d2 : outcomes.failure.neg_d2,
                        gs_trial_information(outcomes),
                        is_success ? outcomes.success.neg_d3 : outcomes.failure.neg_d3);
}

GS_INLINE gs_row gs_bernoulli_logit_row(gs_row_input in) {
    return gs_trial_row(in, gs_logit_probabilities(in.eta));
}

/* A GPU's division has a branch for extreme operands, which keeps it from overlapping other work.
 */
GS_INLINE real gs_reciprocal_from_1_to_2(real x) {
#if defined(__OPENCL_VERSION__) && GS_NVIDIA
    real reciprocal = native_recip((float)x);
    GS_UNROLL
    for (int step = 0; step < 2; step++)
        reciprocal = fma(reciprocal, fma(-x, reciprocal, 1), reciprocal);
    return reciprocal;
#else
    return 1 / x;
#endif
}

/* As gs_bernoulli_logit_row, but the value lacks the log of `*factor`, which is from 1/2 to 1. One
 * logarithm can then serve the product of hundreds of rows' factors. `odds` is from gs_logit_odds.
 */
GS_INLINE gs_row gs_factored_logit_row(gs_row_input in, real odds, real *factor) {
    *factor = gs_reciprocal_from_1_to_2(1 + odds);
    return gs_trial_row(in, gs_logit_from_odds(in.eta, odds, *factor, 0));
}

GS_INLINE gs_row gs_bernoulli_probit_row(gs_row_input in) {
    return gs_trial_row(in, gs_probit_probabilities(in.eta));
}

GS_INLINE gs_row gs_bernoulli_cloglog_row(gs_row_input in) {
    return gs_trial_row(in, gs_cloglog_probabilities(in.eta));
}

GS_INLINE gs_row gs_bernoulli_log_row(gs_row_input in) {
    gs_probabilities outcomes = gs_log_probabilities(in.eta);
    return gs_add_barrier(gs_trial_row(in, outcomes), in, outcomes.failure);
}

GS_INLINE gs_row gs_bernoulli_identity_row(gs_row_input in) {
    gs_probabilities outcomes = gs_identity_probabilities(in.eta);
    return gs_add_both_barriers(gs_trial_row(in, outcomes), in, outcomes);
}

#endif
