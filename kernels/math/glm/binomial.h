/* The row functions of the binomial distribution, and the formulas for successes and failures that
 * other distributions share with it. */
#ifndef GS_MATH_GLM_BINOMIAL_H
#define GS_MATH_GLM_BINOMIAL_H

#include "kernels/math/glm/links.h"
#include "kernels/math/glm/row.h"

/* The expected working weight of one trial. */
GS_INLINE real gs_trial_information(gs_probabilities outcomes) {
    return -gs_times(outcomes.success.d1, outcomes.failure.d1);
}

/* Half the deviance of `count` outcomes of one kind, in `count + others` trials. */
GS_INLINE real gs_outcome_deviance(real count, real others, gs_probability outcome) {
    return gs_count_deviance(count, (count + others) * outcome.p,
                             outcome.log + gs_log1p(others / count));
}

/* The terms of a row with these numbers of successes and failures. */
GS_INLINE gs_row gs_counts_row(real successes, real failures, gs_probabilities outcomes) {
    return gs_plain_row(
        -gs_outcome_deviance(successes, failures, outcomes.success) -
            gs_outcome_deviance(failures, successes, outcomes.failure),
        gs_times(successes, outcomes.success.d1) + gs_times(failures, outcomes.failure.d1),
        gs_times(successes, outcomes.success.neg_d2) + gs_times(failures, outcomes.failure.neg_d2),
        (successes + failures) * gs_trial_information(outcomes),
        gs_times(successes, outcomes.success.neg_d3) + gs_times(failures, outcomes.failure.neg_d3));
}

GS_INLINE gs_row gs_trials_row(gs_row_input in, gs_probabilities outcomes) {
    return gs_counts_row(in.y, in.trials - in.y, outcomes);
}

/* Keeps an outcome's probability above 0, under a link that does not. `in.parameter` is the size of
 * a log barrier: a fraction of that outcome, which is added to every row. */
GS_INLINE gs_row gs_add_barrier(gs_row row, gs_row_input in, gs_probability outcome) {
    row.value = outcome.p < 0 ? -(real)INFINITY : row.value + gs_times(in.parameter, outcome.log);
    row.score += gs_times(in.parameter, outcome.d1);
    row.weight += gs_times(in.parameter, outcome.neg_d2);
    row.weight_d1 += gs_times(in.parameter, outcome.neg_d3);
    return row;
}

GS_INLINE gs_row gs_add_both_barriers(gs_row row, gs_row_input in, gs_probabilities outcomes) {
    return gs_add_barrier(gs_add_barrier(row, in, outcomes.success), in, outcomes.failure);
}

GS_INLINE gs_row gs_binomial_logit_row(gs_row_input in) {
    return gs_trials_row(in, gs_logit_probabilities(in.eta));
}

GS_INLINE gs_row gs_binomial_probit_row(gs_row_input in) {
    return gs_trials_row(in, gs_probit_probabilities(in.eta));
}

GS_INLINE gs_row gs_binomial_cloglog_row(gs_row_input in) {
    return gs_trials_row(in, gs_cloglog_probabilities(in.eta));
}

GS_INLINE gs_row gs_binomial_log_row(gs_row_input in) {
    gs_probabilities outcomes = gs_log_probabilities(in.eta);
    return gs_add_barrier(gs_trials_row(in, outcomes), in, outcomes.failure);
}

GS_INLINE gs_row gs_binomial_identity_row(gs_row_input in) {
    gs_probabilities outcomes = gs_identity_probabilities(in.eta);
    return gs_add_both_barriers(gs_trials_row(in, outcomes), in, outcomes);
}

#endif
