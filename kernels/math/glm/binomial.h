/* The row functions of the binomial distribution, and the formulas for successes and failures that
 * other distributions share with it. */
#ifndef GS_MATH_GLM_BINOMIAL_H
#define GS_MATH_GLM_BINOMIAL_H

#include "kernels/math/glm/links.h"
#include "kernels/math/glm/row.h"

/* The expected weight of one trial. */
GS_INLINE real gs_trial_information(gs_chances of) {
    return -gs_times(of.success.d1, of.failure.d1);
}

/* Half the deviance of `count` outcomes that have this chance, beside `others` that do not. */
GS_INLINE real gs_share_deviance(real count, real others, gs_chance of) {
    return gs_count_deviance(count, (count + others) * of.chance,
                             of.log + gs_log1p(others / count));
}

GS_INLINE gs_row gs_counts_row(real wins, real losses, gs_chances of) {
    return gs_plain_row(-gs_share_deviance(wins, losses, of.success) -
                            gs_share_deviance(losses, wins, of.failure),
                        gs_times(wins, of.success.d1) + gs_times(losses, of.failure.d1),
                        gs_times(wins, of.success.neg_d2) + gs_times(losses, of.failure.neg_d2),
                        (wins + losses) * gs_trial_information(of));
}

GS_INLINE gs_row gs_trials_row(gs_row_input in, gs_chances of) {
    return gs_counts_row(in.y, in.trials - in.y, of);
}

/* Keeps a probability below 1. The barrier is a share of a failure that is added to every row. */
GS_INLINE gs_row gs_below_one(gs_row row, gs_row_input in, gs_chance failure) {
    row.value = in.eta > 0 ? -(real)INFINITY : row.value + gs_times(in.setting, failure.log);
    row.score += gs_times(in.setting, failure.d1);
    row.weight += gs_times(in.setting, failure.neg_d2);
    return row;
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

#endif
