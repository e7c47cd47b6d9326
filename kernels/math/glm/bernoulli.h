/* The row functions of the Bernoulli distribution: a binomial with one trial, which is cheaper. */
#ifndef GS_MATH_GLM_BERNOULLI_H
#define GS_MATH_GLM_BERNOULLI_H

#include "kernels/math/glm/binomial.h"

/* The saturated model has a likelihood of 1, so the value is the log of the probability of y. */
GS_INLINE gs_row gs_trial_row(gs_row_input in, gs_chances of) {
    bool won = in.y > 0;
    return gs_plain_row(won ? of.success.log : of.failure.log, won ? of.success.d1 : of.failure.d1,
                        won ? of.success.neg_d2 : of.failure.neg_d2, gs_trial_information(of));
}

GS_INLINE gs_row gs_bernoulli_logit_row(gs_row_input in) {
    return gs_trial_row(in, gs_logit_chances(in.eta));
}

GS_INLINE gs_row gs_bernoulli_probit_row(gs_row_input in) {
    return gs_trial_row(in, gs_probit_chances(in.eta));
}

GS_INLINE gs_row gs_bernoulli_cloglog_row(gs_row_input in) {
    return gs_trial_row(in, gs_cloglog_chances(in.eta));
}

GS_INLINE gs_row gs_bernoulli_log_row(gs_row_input in) {
    gs_chances of = gs_log_chances(in.eta);
    return gs_below_one(gs_trial_row(in, of), in, of.failure);
}

#endif
