/* The rows of successes and failures: binomial, and negative binomial. */
#ifndef GS_MATH_GLM_BINOMIAL_H
#define GS_MATH_GLM_BINOMIAL_H

#include "kernels/math/glm/links.h"
#include "kernels/math/glm/row.h"

/* The expected weight of one trial. */
GS_INLINE real gs_trial_information(gs_chances of) {
    return -gs_times(of.success.slope, of.failure.slope);
}

/* One trial, for which the saturated model is certain. */
GS_INLINE gs_row gs_trial_row(gs_row_input in, gs_chances of) {
    bool won = in.y > 0;
    return gs_plain_row(won ? of.success.log : of.failure.log,
                        won ? of.success.slope : of.failure.slope,
                        won ? of.success.bend : of.failure.bend, gs_trial_information(of));
}

/* Half the deviance of `count` outcomes that have this chance, beside `others` that do not. */
GS_INLINE real gs_share_deviance(real count, real others, gs_chance of) {
    return gs_count_deviance(count, (count + others) * of.chance,
                             of.log + gs_log1p(others / count));
}

GS_INLINE gs_row gs_counts_row(real wins, real losses, gs_chances of) {
    return gs_plain_row(-gs_share_deviance(wins, losses, of.success) -
                            gs_share_deviance(losses, wins, of.failure),
                        gs_times(wins, of.success.slope) + gs_times(losses, of.failure.slope),
                        gs_times(wins, of.success.bend) + gs_times(losses, of.failure.bend),
                        (wins + losses) * gs_trial_information(of));
}

GS_INLINE gs_row gs_trials_row(gs_row_input in, gs_chances of) {
    return gs_counts_row(in.y, in.trials - in.y, of);
}

/* Keeps a probability below 1. The barrier is a share of a failure that is added to every row. */
GS_INLINE gs_row gs_below_one(gs_row row, gs_row_input in, gs_chance failure) {
    row.value = in.eta > 0 ? -(real)INFINITY : row.value + gs_times(in.setting, failure.log);
    row.score += gs_times(in.setting, failure.slope);
    row.weight += gs_times(in.setting, failure.bend);
    return row;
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

GS_INLINE gs_row gs_binomial_logit_row(gs_row_input in) {
    return gs_trials_row(in, gs_logit_chances(in.eta));
}

GS_INLINE gs_row gs_binomial_probit_row(gs_row_input in) {
    return gs_trials_row(in, gs_probit_chances(in.eta));
}

GS_INLINE gs_row gs_binomial_cloglog_row(gs_row_input in) {
    return gs_trials_row(in, gs_cloglog_chances(in.eta));
}

GS_INLINE gs_row gs_binomial_log_row(gs_row_input in) {
    gs_chances of = gs_log_chances(in.eta);
    return gs_below_one(gs_trials_row(in, of), in, of.failure);
}

/* y successes and `shape` failures, at odds of mu / shape. The derivatives by the shape come from
 * (y + shape) / (mu + shape) = e^t, with no difference of large terms. */
GS_INLINE gs_row gs_negative_binomial_row(gs_row_input in) {
    real shape = in.setting, all = in.y + shape;
    gs_chances of = gs_logit_chances(in.eta - in.lower);
    gs_row row = gs_counts_row(in.y, shape, of);
    real t = of.failure.log + gs_log1p(in.y / shape), rise = row.score / shape; /* e^t - 1 */
    row.expected = shape * of.success.chance;
    row.extra_score = -gs_count_deviance(1, 1 + rise, t);
    row.cross = -of.success.chance * rise;
    row.extra_weight = -rise * rise / all;
    return row;
}

#endif
