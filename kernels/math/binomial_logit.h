/* One trial a row, with P(y = 1) = 1 / (1 + exp(-eta)). */
#ifndef GS_MATH_BINOMIAL_LOGIT_H
#define GS_MATH_BINOMIAL_LOGIT_H

#include "kernels/math/elementary.h"
#include "kernels/math/row.h"

/* With z the log-odds of the observed outcome, every term comes from exp(-|z|), which cannot
 * overflow, and nothing is subtracted from 1, so both tails keep their relative accuracy. */
GS_INLINE gs_row gs_binomial_logit_row(real y, real eta) {
    real sign = 2 * y - 1, z = sign * eta;
    real odds = gs_exp(-gs_abs(z)), likelier = 1 / (1 + odds), rarer = odds * likelier;
    gs_row row;
    row.value = (z < 0 ? z : 0) - gs_log1p(odds);
    row.score = sign * (z < 0 ? likelier : rarer);
    row.weight = likelier * rarer;
    return row;
}

GS_INLINE bool gs_binomial_allows(real y) {
    return y == 0 || y == 1;
}

/* Half a success and half a failure keep it finite when every outcome is the same. */
GS_INLINE real gs_binomial_logit_start(real mean_y, real rows) {
    return gs_log((2 * rows * mean_y + 1) / (2 * rows * (1 - mean_y) + 1));
}

#endif
