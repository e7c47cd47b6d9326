/* A multinomial row. Class 0 has a predictor of 0, and class c + 1 has predictor c.
 *
 * The loops over the classes differ by back end, and share these steps. Odds are taken against the
 * likeliest class. The sum of the others' is kept apart from that one's 1, so that a chance close
 * to 1 keeps its accuracy. */
#ifndef GS_MATH_GLM_MULTINOMIAL_H
#define GS_MATH_GLM_MULTINOMIAL_H

#include "kernels/math/glm/row.h"

typedef struct {
    real top;    /* the largest predictor so far */
    real others; /* the odds of all the other classes */
    real own;    /* the predictor of the row's class */
} gs_softmax;

/* With class 0 alone. */
GS_INLINE gs_softmax gs_softmax_start(void) {
    gs_softmax all = {0, 0, 0};
    return all;
}

GS_INLINE gs_softmax gs_softmax_add(gs_softmax all, real eta, bool is_own) {
    real odds = gs_exp(-gs_abs(eta - all.top));
    gs_softmax more = {eta > all.top ? eta : all.top,
                       eta > all.top ? (all.others + 1) * odds : all.others + odds,
                       is_own ? eta : all.own};
    return more;
}

GS_INLINE real gs_softmax_value(gs_softmax all) {
    return all.own - all.top - gs_log1p(all.others);
}

GS_INLINE real gs_softmax_chance(gs_softmax all, real eta) {
    return gs_exp(eta - all.top) / (1 + all.others);
}

/* 1 less the chance. */
GS_INLINE real gs_softmax_rest(gs_softmax all, real eta, real chance) {
    return eta == all.top ? all.others * chance : 1 - chance;
}

GS_INLINE real gs_softmax_score(gs_softmax all, real eta, bool is_own) {
    real chance = gs_softmax_chance(all, eta);
    return is_own ? gs_softmax_rest(all, eta, chance) : -chance;
}

#endif
