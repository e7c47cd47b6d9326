/* A multinomial row. Class 0 has a predictor of 0, and class c + 1 has predictor c.
 *
 * The loops over the classes differ by back end, and share these steps. Odds are taken against the
 * likeliest class. The sum of the others' is kept apart from that one's 1, so that a chance close
 * to 1 keeps its accuracy. */
#ifndef GS_MATH_GLM_MULTINOMIAL_H
#define GS_MATH_GLM_MULTINOMIAL_H

#include "kernels/math/glm/row.h"

typedef struct {
    real max_eta;      /* the largest predictor so far */
    real other_odds;   /* the odds of all the other classes */
    real observed_eta; /* the predictor of the row's class */
} gs_softmax;

/* With class 0 alone. */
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

GS_INLINE real gs_softmax_value(gs_softmax softmax) {
    return softmax.observed_eta - softmax.max_eta - gs_log1p(softmax.other_odds);
}

GS_INLINE real gs_softmax_probability(gs_softmax softmax, real eta) {
    return gs_exp(eta - softmax.max_eta) / (1 + softmax.other_odds);
}

/* 1 less the chance. */
GS_INLINE real gs_softmax_complement(gs_softmax softmax, real eta, real probability) {
    return eta == softmax.max_eta ? softmax.other_odds * probability : 1 - probability;
}

GS_INLINE real gs_softmax_score(gs_softmax softmax, real eta, bool is_observed) {
    real probability = gs_softmax_probability(softmax, eta);
    return is_observed ? gs_softmax_complement(softmax, eta, probability) : -probability;
}

#endif
