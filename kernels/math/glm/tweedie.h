/* The row function of the Tweedie distribution, whose variance is mu^p. `in.parameter` is p. */
#ifndef GS_MATH_GLM_TWEEDIE_H
#define GS_MATH_GLM_TWEEDIE_H

#include "kernels/math/glm/row.h"

/* scale * (e^(c t) - 1 - c t) / c, given `scaled_exp` = scale * e^(c t). It is 0 at c = 0. */
GS_INLINE real gs_power_deviance(real scale, real scaled_exp, real c, real t) {
    return c == 0 ? 0 : gs_count_deviance(scale, scaled_exp, c * t) / c;
}

/* With t = log(mu / y), a = 2 - p and b = 1 - p, half the deviance is y^a times the integral of
 * e^(a s) - e^(b s) from 0 to t. */
GS_INLINE gs_row gs_tweedie_log_row(gs_row_input in) {
    real a = 2 - in.parameter, b = 1 - in.parameter, log_y = gs_log(in.y), t = in.eta - log_y;
    real y_to_a = gs_exp(a * log_y), mean_to_a = gs_exp(a * in.eta);
    real y_mean_to_b = gs_exp(log_y + b * in.eta);
    real deviance =
        gs_power_deviance(y_to_a, mean_to_a, a, t) - gs_power_deviance(y_to_a, y_mean_to_b, b, t);
    return gs_plain_row(in.y > 0 ? -deviance : -mean_to_a / a, y_mean_to_b - mean_to_a,
                        a * mean_to_a - b * y_mean_to_b, mean_to_a,
                        a * a * mean_to_a - b * b * y_mean_to_b);
}

#endif
