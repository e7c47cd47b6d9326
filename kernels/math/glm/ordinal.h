/* The row functions of the ordinal model: the probability that eta plus noise falls between two
 * cutpoints. `in.parameter` is the gap between those cutpoints. Because the gap is given, and no
 * two probabilities are subtracted, close cutpoints lose no accuracy. The expected weight is set to
 * the observed weight. */
#ifndef GS_MATH_GLM_ORDINAL_H
#define GS_MATH_GLM_ORDINAL_H

#include "kernels/math/glm/links.h"
#include "kernels/math/glm/row.h"

/* For the logistic distribution function F, F(b) - F(a) = F(b) (1 - F(a)) (1 - e^(a - b)). */
GS_INLINE gs_row gs_ordinal_logit_row(gs_row_input in) {
    gs_probability below_upper = gs_logit_probabilities(in.upper - in.eta).success;
    gs_probability above_lower = gs_logit_probabilities(in.eta - in.lower).success;
    real fraction = -gs_expm1(-in.parameter), odds = (1 - fraction) / fraction;
    real weight = below_upper.neg_d2 + above_lower.neg_d2;
    gs_row row = {below_upper.log + above_lower.log + gs_log(fraction),
                  above_lower.d1 - below_upper.d1,
                  weight,
                  weight,
                  below_upper.d1 + odds,
                  -below_upper.neg_d2,
                  below_upper.neg_d2 + odds * (1 + odds),
                  above_lower.neg_d3 - below_upper.neg_d3,
                  below_upper.neg_d3};
    return row;
}

/* The upper tail of the normal distribution at x: its log, and the hazard with its two
 * derivatives. */
typedef struct {
    real log, hazard, hazard_d1, hazard_d2;
} gs_tail;

GS_INLINE gs_tail gs_normal_tail(real x) {
    gs_probability above = gs_probit_probabilities(x).failure;
    gs_tail tail = {above.log, -above.d1, above.neg_d2, above.neg_d3};
    return tail;
}

/* The integral over a short interval, by the trapezoid rule with its end correction. */
GS_INLINE real gs_corrected_trapezoid(real gap, real sum_of_values, real d1_decrease) {
    return gap * (sum_of_values / 2 + gap * d1_decrease / 12);
}

/* A probit row's weight is 1 minus the variance of the noise, given that it lies in the interval.
 * These are the derivatives of that variance by the interval's two ends. */
typedef struct {
    real by_start, by_end;
} gs_variance_slopes;

/* Moving an end outwards adds probability there, at the rate of the conditional density. */
GS_INLINE real gs_variance_growth(real density, real distance_to_mean, real variance) {
    return gs_times(density, distance_to_mean * distance_to_mean - variance);
}

/* In a narrow interval that difference cancels. There the variance is a series in the gap g and the
 * midpoint m: g^2 / 12 - g^4 / 360 - g^4 m^2 / 240 + g^6 m^4 / 6048. */
GS_INLINE gs_variance_slopes gs_narrow_variance_slopes(real gap, real midpoint) {
    real tilt = gap * midpoint, square = tilt * tilt;
    real by_gap = gap * (1 - gap * gap / 15 - square / 10 + square * square / 168) / 6;
    real by_midpoint = gap * gap * gap * tilt * (square / 1512 - (real)1 / 120);
    gs_variance_slopes slopes = {by_midpoint / 2 - by_gap, by_midpoint / 2 + by_gap};
    return slopes;
}

/* The interval between the cutpoints, less eta, is reflected, if need be, so that its midpoint is
 * above 0. Its probability is then the upper tail at its near (lower) end, times 1 -
 * exp(-cumulative_hazard), where the cumulative hazard is the integral of the hazard over the
 * interval. */
GS_INLINE gs_row gs_ordinal_probit_row(gs_row_input in) {
    real a = in.lower - in.eta, b = in.upper - in.eta, gap = in.parameter;
    bool is_reflected = b < -a, is_open = gap == (real)INFINITY;
    bool is_short = gap < (sizeof(real) == 4 ? (real)0.15 : (real)0.003);
    real start = is_reflected ? -b : a, end = is_reflected ? -a : b;
    gs_tail near = gs_normal_tail(start), far = gs_normal_tail(is_open ? start : end);

    /* Far out, the tails' logs would cancel. Each tail is density / hazard, and the difference of
     * the log densities has a closed form. */
    real log_tail_ratio =
        start > 1 ? gap * (start + end) / 2 + gs_log(far.hazard / near.hazard) : near.log - far.log;
    real cumulative_hazard = is_short ? gs_corrected_trapezoid(gap, near.hazard + far.hazard,
                                                               near.hazard_d1 - far.hazard_d1)
                                      : log_tail_ratio;
    real hazard_change = is_short ? gs_corrected_trapezoid(gap, near.hazard_d1 + far.hazard_d1,
                                                           near.hazard_d2 - far.hazard_d2)
                                  : far.hazard - near.hazard;
    real hazard_d1_change = is_short
                                ? gs_corrected_trapezoid(gap, near.hazard_d2 + far.hazard_d2, 0)
                                : far.hazard_d1 - near.hazard_d1;
    real fraction = is_open ? 1 : -gs_expm1(-cumulative_hazard), odds = (1 - fraction) / fraction;
    real odds_variance = odds * (1 + odds), weight = near.hazard_d1 - odds * hazard_d1_change +
                                                     odds_variance * hazard_change * hazard_change;

    /* The upper cutpoint is the far end, or minus the near end if the interval was reflected. */
    real hazard = is_reflected ? near.hazard : far.hazard;
    real hazard_factor = is_reflected ? 1 + odds : odds;
    real cutpoint_curvature =
        is_reflected ? hazard_factor * near.hazard_d1 : -hazard_factor * far.hazard_d1;
    real unsigned_score = odds * hazard_change - near.hazard,
         coupling = odds_variance * hazard * hazard_change;

    real midpoint = (start + end) / 2;
    bool is_narrow = is_short && gap * midpoint < (sizeof(real) == 4 ? (real)0.7 : (real)0.15);
    gs_variance_slopes narrow = gs_narrow_variance_slopes(gap, midpoint);
    real by_start = is_narrow ? narrow.by_start
                              : -gs_variance_growth((1 + odds) * near.hazard,
                                                    start + unsigned_score, 1 - weight);
    real by_end = is_narrow
                      ? narrow.by_end
                      : gs_variance_growth(odds * far.hazard, end + unsigned_score, 1 - weight);
    gs_row row = {near.log + gs_log(fraction),
                  is_reflected ? unsigned_score : -unsigned_score,
                  weight,
                  weight,
                  hazard_factor * hazard,
                  is_reflected ? coupling - cutpoint_curvature : -coupling - cutpoint_curvature,
                  cutpoint_curvature + odds_variance * hazard * hazard,
                  is_reflected ? -(by_start + by_end) : by_start + by_end,
                  is_reflected ? by_start : -by_end};
    return row;
}

#endif
