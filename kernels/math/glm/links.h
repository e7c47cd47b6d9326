/* The inverse links that give a probability. Each keeps its relative accuracy in both tails. */
#ifndef GS_MATH_GLM_LINKS_H
#define GS_MATH_GLM_LINKS_H

#include "kernels/math/elementary.h"

/* A probability p and its log. d1 is the derivative of log p by eta, and neg_d2 and neg_d3 are
 * minus the second and the third derivative. */
typedef struct {
    real p, log, d1, neg_d2, neg_d3;
} gs_probability;

typedef struct {
    gs_probability success, failure;
} gs_probabilities;

/* The probability of one outcome under a symmetric link. `rare` and `likely` are the probabilities
 * at -|eta| and at |eta|. */
GS_INLINE gs_probability gs_select_tail(bool is_rare, gs_probability rare, gs_probability likely,
                                        real sign) {
    gs_probability selected = {is_rare ? rare.p : likely.p, is_rare ? rare.log : likely.log,
                               sign * (is_rare ? rare.d1 : likely.d1),
                               is_rare ? rare.neg_d2 : likely.neg_d2,
                               sign * (is_rare ? rare.neg_d3 : likely.neg_d3)};
    return selected;
}

GS_INLINE gs_probabilities gs_symmetric_probabilities(real eta, gs_probability rare,
                                                      gs_probability likely) {
    gs_probabilities both = {gs_select_tail(eta < 0, rare, likely, 1),
                             gs_select_tail(!(eta < 0), rare, likely, -1)};
    return both;
}

/* Every term comes from the odds exp(-|eta|), which cannot overflow, and nothing is subtracted
 * from 1. `high` is the likelier outcome's probability. */
GS_INLINE gs_probabilities gs_logit_from_odds(real eta, real odds, real high, real log_high) {
    real low = odds * high, skew = high * low * (high - low);
    gs_probability rare = {low, log_high - gs_abs(eta), high, high * low, skew};
    gs_probability likely = {high, log_high, low, high * low, -skew};
    return gs_symmetric_probabilities(eta, rare, likely);
}

GS_INLINE real gs_logit_odds(real eta) {
    return gs_exp(-gs_abs(eta));
}

GS_INLINE gs_probabilities gs_logit_probabilities(real eta) {
    real odds = gs_logit_odds(eta);
    return gs_logit_from_odds(eta, odds, 1 / (1 + odds), -gs_log1p(odds));
}

/* The normal hazard phi(x) / (1 - Phi(x)), minus x, for x >= 0. Its product with x + 4 is
 * interpolated at the Chebyshev points by a polynomial in (x - 4) / (x + 4). The result is accurate
 * to two units in the last place. */
GS_INLINE real gs_hazard_excess(real x) {
#if GS_SINGLE || !GS_HAS_FLOAT64
    const gs_literal series[] = {1.8048571,      -1.18220467,   0.401960961,    0.0675298964,
                                 -0.13827712,    0.0335614759,  0.0319085361,   -0.0201706337,
                                 -0.00508593248, 0.00665734809, 0.000405554936, -0.00114267214};
#else
    const gs_literal series[] = {
        1.804857155915768,      -1.1822045015192792,     0.40195670380644866,
        0.06751792792265662,    -0.13822449149106505,    0.03370366766085787,
        0.031656527751079556,   -0.020800454483315568,   -0.004488592869381738,
        0.007961413170404778,   -0.00037356575928000895, -0.002485806198287187,
        0.0005947679786218075,  0.0006655572509822367,   -0.0002890349979157957,
        -0.0001505119796174784, 0.0001043747773562374,   2.5961055667509984e-05,
        -3.10058340101023e-05,  -1.9553370535132873e-06, 7.464075733573773e-06,
        -6.640976331250119e-07, -1.3026750419347125e-06, 2.840160156567987e-07,
        1.2092741813969258e-07, -3.906712967328505e-08};
#endif
    real reciprocal = 1 / (x + 4);
    return reciprocal * gs_polynomial(1 - 8 * reciprocal, series, sizeof series / sizeof series[0]);
}

/* Its terms cancel for a rare outcome, which leaves an error of about |eta| roundings of neg_d2. */
GS_INLINE real gs_probit_neg_d3(real eta, gs_probability outcome) {
    return outcome.d1 - outcome.neg_d2 * (2 * outcome.d1 + eta);
}

GS_INLINE gs_probabilities gs_probit_probabilities(real eta) {
    real x = gs_abs(eta), excess = gs_hazard_excess(x), hazard = x + excess;
    real log_density = -x * x / 2 - (real)0.9189385332046728, density = gs_exp(log_density);
    real low = density / hazard, d1 = density / (1 - low);
    gs_probability rare = {low, log_density - gs_log(hazard), hazard, hazard * excess, 0};
    gs_probability likely = {1 - low, gs_log1p(-low), d1, d1 * (d1 + x), 0};
    gs_probabilities both = gs_symmetric_probabilities(eta, rare, likely);
    both.success.neg_d3 = gs_probit_neg_d3(eta, both.success);
    both.failure.neg_d3 = gs_probit_neg_d3(eta, both.failure);
    return both;
}

/* A success is at least one event of a Poisson count whose mean is exp(eta). */
GS_INLINE gs_probabilities gs_cloglog_probabilities(real eta) {
    real rate = gs_exp(eta), p_none = gs_exp(-rate), remainder = gs_exp_remainder(-rate);
    bool is_small = rate < (real)0.34;
    real shortfall = rate > 0 ? remainder / rate : 0; /* 1 - p / rate, when the rate is small */
    real p = is_small ? rate - remainder : 1 - p_none;
    real d1 = is_small ? p_none / (1 - shortfall) : p_none > 0 ? rate * p_none / p : 0;
    real neg_d2 = is_small ? shortfall / (1 - shortfall) : rate / p - 1;
    gs_probabilities both = {{p, (is_small ? eta : 0) + gs_log1p(is_small ? -shortfall : -p_none),
                              d1, p_none > 0 ? d1 * neg_d2 : 0,
                              p_none > 0 ? d1 * (rate - neg_d2 * (neg_d2 + d1)) : 0},
                             {p_none, -rate, -rate, rate, rate}};
    return both;
}

/* The log link, for eta <= 0. */
GS_INLINE gs_probabilities gs_log_probabilities(real eta) {
    real p = gs_exp(eta), complement = -gs_expm1(eta), odds = p / complement;
    real log_complement = p < (real)0.5 ? gs_log1p(-p) : gs_log(complement);
    gs_probabilities both = {
        {p, eta, 1, 0, 0},
        {complement, log_complement, -odds, odds / complement, odds / complement * (1 + 2 * odds)}};
    return both;
}

/* The identity link, for eta from 0 to 1. */
GS_INLINE gs_probabilities gs_identity_probabilities(real eta) {
    real complement = 1 - eta, up = 1 / eta, down = 1 / complement;
    real log_complement = eta < (real)0.5 ? gs_log1p(-eta) : gs_log(complement);
    gs_probabilities both = {
        {eta, gs_log(eta), up, up * up, -2 * up * up * up},
        {complement, log_complement, -down, down * down, 2 * down * down * down}};
    return both;
}

#endif
