/* An ordinal row: the chance that eta plus noise falls between two cutpoints. Close cutpoints lose
 * nothing, since their gap is given and no two probabilities are subtracted. The expected weight
 * is not used, and is set to the observed one. */
#ifndef GS_MATH_GLM_ORDINAL_H
#define GS_MATH_GLM_ORDINAL_H

#include "kernels/math/glm/links.h"
#include "kernels/math/glm/row.h"

/* F(b) - F(a) = F(b) (1 - F(a)) (1 - e^(a - b)). */
GS_INLINE gs_row gs_ordinal_logit_row(gs_row_input in) {
    gs_chance under = gs_logit_chances(in.upper - in.eta).success;
    gs_chance over = gs_logit_chances(in.eta - in.lower).success;
    real share = -gs_expm1(-in.setting), pull = (1 - share) / share;
    real weight = under.neg_d2 + over.neg_d2;
    gs_row row = {under.log + over.log + gs_log(share),
                  over.d1 - under.d1,
                  weight,
                  weight,
                  under.d1 + pull,
                  -under.neg_d2,
                  under.neg_d2 + pull * (1 + pull)};
    return row;
}

/* The normal's upper tail at x: its log, and the hazard with two derivatives. */
typedef struct {
    real log, hazard, d1, neg_d2;
} gs_tail;

GS_INLINE gs_tail gs_normal_tail(real x) {
    gs_chance above = gs_probit_chances(x).failure;
    gs_tail tail = {above.log, -above.d1, above.neg_d2,
                    above.neg_d2 * (-2 * above.d1 - x) + above.d1};
    return tail;
}

/* The integral over a short gap, from the values and derivatives at its ends. */
GS_INLINE real gs_short_integral(real gap, real sum_of_values, real fall_of_slopes) {
    return gap * (sum_of_values / 2 + gap * fall_of_slopes / 12);
}

/* The interval is reflected so that its middle is above 0. Its chance is then the tail at its near
 * end times 1 - e^-risk, where the risk is the hazard's integral over it. */
GS_INLINE gs_row gs_ordinal_probit_row(gs_row_input in) {
    real a = in.lower - in.eta, b = in.upper - in.eta, gap = in.setting;
    bool is_reflected = b < -a, is_open = gap == (real)INFINITY;
    bool is_short = gap < (sizeof(real) == 4 ? (real)0.15 : (real)0.003);
    real start = is_reflected ? -b : a, end = is_reflected ? -a : b;
    gs_tail near = gs_normal_tail(start), far = gs_normal_tail(is_open ? start : end);

    /* Far out, the tails' logs are nearly their densities', whose difference is exact. */
    real fall =
        start > 1 ? gap * (start + end) / 2 + gs_log(far.hazard / near.hazard) : near.log - far.log;
    real risk =
        is_short ? gs_short_integral(gap, near.hazard + far.hazard, near.d1 - far.d1) : fall;
    real rise = is_short ? gs_short_integral(gap, near.d1 + far.d1, near.neg_d2 - far.neg_d2)
                         : far.hazard - near.hazard;
    real turn = is_short ? gs_short_integral(gap, near.neg_d2 + far.neg_d2, 0) : far.d1 - near.d1;
    real share = is_open ? 1 : -gs_expm1(-risk), pull = (1 - share) / share;
    real spread = pull * (1 + pull), weight = near.d1 - pull * turn + spread * rise * rise;

    /* The upper cutpoint is the far end, or if reflected, minus the near one. */
    real hazard = is_reflected ? near.hazard : far.hazard;
    real push = is_reflected ? 1 + pull : pull;
    real curve = is_reflected ? push * near.d1 : -push * far.d1;
    real drift = pull * rise - near.hazard, coupling = spread * hazard * rise;
    gs_row row = {near.log + gs_log(share),
                  is_reflected ? drift : -drift,
                  weight,
                  weight,
                  push * hazard,
                  is_reflected ? coupling - curve : -coupling - curve,
                  curve + spread * hazard * hazard};
    return row;
}

#endif
