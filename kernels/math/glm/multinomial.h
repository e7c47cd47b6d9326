/* The softmax of the multinomial distribution. Class 0 has a linear predictor of 0, and class c + 1
 * has predictor number c.
 *
 * Each back end has its own loops over the classes, built from these steps. Odds are taken relative
 * to the likeliest class, whose own odds are then 1. The sum of the other odds is kept separate
 * from that 1, so that a probability close to 1 stays accurate. */
#ifndef GS_MATH_GLM_MULTINOMIAL_H
#define GS_MATH_GLM_MULTINOMIAL_H

#include "kernels/math/glm/row.h"

typedef struct {
    real max_eta;      /* the largest predictor so far */
    real other_odds;   /* the sum of the odds of all the other classes */
    real observed_eta; /* the predictor of the row's observed class */
} gs_softmax;

/* The softmax of class 0 alone. */
GS_INLINE gs_softmax gs_softmax_start(void) {
    gs_softmax softmax = {0, 0, 0};
    return softmax;
}

GS_INLINE gs_softmax gs_softmax_add(gs_softmax softmax, real eta, bool is_observed) {
    real odds = gs_exp(-gs_abs(eta - softmax.max_eta));
    gs_softmax updated = {eta > softmax.max_eta ? eta : softmax.max_eta,
                          eta > softmax.max_eta ? (softmax.other_odds + 1) * odds
                                                : softmax.other_odds + odds,
                          is_observed ? eta : softmax.observed_eta};
    return updated;
}

/* The log of the observed class's probability. */
GS_INLINE real gs_softmax_value(gs_softmax softmax) {
    return softmax.observed_eta - softmax.max_eta - gs_log1p(softmax.other_odds);
}

GS_INLINE real gs_softmax_probability(gs_softmax softmax, real eta) {
    return gs_exp(eta - softmax.max_eta) / (1 + softmax.other_odds);
}

/* 1 - probability, without cancellation. */
GS_INLINE real gs_softmax_complement(gs_softmax softmax, real eta, real probability) {
    return eta == softmax.max_eta ? softmax.other_odds * probability : 1 - probability;
}

GS_INLINE real gs_softmax_score(gs_softmax softmax, real eta, bool is_observed) {
    real probability = gs_softmax_probability(softmax, eta);
    return is_observed ? gs_softmax_complement(softmax, eta, probability) : -probability;
}

#endif
