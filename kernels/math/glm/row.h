/* The input and result of a row function, which evaluates one row for one family.
 *
 * A row's log-likelihood is that of the saturated model, which fits y exactly, minus half the row's
 * deviance. Only the deviance depends on the linear predictor. It is small where the fit is good,
 * however large the counts are. So the passes compute only the deviance, at a dispersion of 1, and
 * the host adds the rest (csrc/models/glm/saturated.h).
 *
 * Row functions use conditional expressions in place of branches, and have no loops, so that they
 * vectorise. */
#ifndef GS_MATH_GLM_ROW_H
#define GS_MATH_GLM_ROW_H

#include "kernels/math/elementary.h"

typedef struct {
    real y, trials, eta;
    /* The one further number that some families need: a negative binomial's shape, Tweedie's power,
     * the size of the barrier that keeps a mean off its boundary (see binomial.h and poisson.h), or
     * the gap between an ordinal row's cutpoints. */
    real parameter;
    /* An ordinal row's cutpoints, which are infinite at the ends. For a GS_AUX_ROW
     * (csrc/models/glm/family.h), as in the negative binomial, `lower` is the log of
     * `parameter`. */
    real lower, upper;
} gs_row_input;

/* Here "aux" is the parameter of a GS_AUX_ROW, or an ordinal row's upper cutpoint. Only mixed
 * models read the last two fields. Elsewhere the compiler drops their formulas. */
typedef struct {
    real value;         /* minus half the deviance; -inf if eta gives no possible mean */
    real score;         /* the derivative of `value` by eta */
    real weight;        /* the observed working weight: minus the derivative of `score` by eta */
    real expected;      /* the expectation of `weight` over y */
    real aux_score;     /* the derivative of `value` by aux */
    real cross_weight;  /* minus the derivative of `aux_score` by eta */
    real aux_weight;    /* minus the derivative of `aux_score` by aux */
    real weight_d1;     /* the derivative of `weight` by eta */
    real weight_by_aux; /* the derivative of `weight` by aux */
} gs_row;

GS_INLINE gs_row gs_plain_row(real value, real score, real weight, real expected, real weight_d1) {
    gs_row row = {value, score, weight, expected, 0, 0, 0, weight_d1, 0};
    return row;
}

/* count * x, but 0 if the count is 0, even if x is infinite or NaN. */
GS_INLINE real gs_times(real count, real x) {
    return count == 0 ? 0 : count * x;
}

/* Half the Poisson deviance of a count: count * (e^t - 1 - t), where t = log(mean / count). */
GS_INLINE real gs_count_deviance(real count, real mean, real t) {
    real direct = mean - count - gs_times(count, t);
    return gs_abs(t) < (real)0.34 ? count * gs_exp_remainder(t) : direct;
}

#endif
