/* What a GLM family says about one row.
 *
 * A row's log-likelihood is that of the saturated model, which fits y exactly, less half its
 * deviance. Only the deviance depends on the linear predictor, and it is small where the fit is
 * good, however large the counts. So the passes compute that, at a dispersion of 1, and the host
 * adds the rest (csrc/models/glm/saturated.h).
 *
 * Row functions have selections for branches, and no loops, so that they vectorise. */
#ifndef GS_MATH_GLM_ROW_H
#define GS_MATH_GLM_ROW_H

#include "kernels/math/elementary.h"

typedef struct {
    real y, trials, eta;
    /* A negative binomial's shape, Tweedie's power, the barrier of a link that has a wall, or the
     * gap between an ordinal row's cutpoints. */
    real parameter;
    real lower, upper; /* those cutpoints, infinite at the ends; or in `lower`, the shape's log */
} gs_row_input;

/* "Extra" is a negative binomial's shape, or an ordinal row's upper cutpoint. */
typedef struct {
    real value;        /* minus half the deviance; -inf if eta gives no possible mean */
    real score;        /* its derivative by eta */
    real weight;       /* minus its second derivative */
    real expected;     /* the mean of that over y */
    real aux_score;    /* its derivative by the extra, */
    real cross_weight; /* and minus that one's derivatives by eta */
    real aux_weight;   /* and by the extra */
} gs_row;

GS_INLINE gs_row gs_plain_row(real value, real score, real weight, real expected) {
    gs_row row = {value, score, weight, expected, 0, 0, 0};
    return row;
}

/* count * x, where a count of 0 also cancels an infinity. */
GS_INLINE real gs_times(real count, real x) {
    return count == 0 ? 0 : count * x;
}

/* count * (e^t - 1 - t), where t is the log of mean / count: half the deviance of a count. */
GS_INLINE real gs_count_deviance(real count, real mean, real t) {
    real direct = mean - count - gs_times(count, t);
    return gs_abs(t) < (real)0.34 ? count * gs_exp_remainder(t) : direct;
}

#endif
