/* The rows whose variance is a power of the mean: Gaussian, Poisson, gamma and Tweedie. */
#ifndef GS_MATH_GLM_AMOUNTS_H
#define GS_MATH_GLM_AMOUNTS_H

#include "kernels/math/glm/row.h"

GS_INLINE gs_row gs_gaussian_identity_row(gs_row_input in) {
    real residual = in.y - in.eta;
    return gs_plain_row(-residual * residual / 2, residual, 1, 1);
}

GS_INLINE gs_row gs_gaussian_log_row(gs_row_input in) {
    real mean = gs_exp(in.eta), residual = in.y - mean;
    return gs_plain_row(-residual * residual / 2, residual * mean, mean * (mean - residual),
                        mean * mean);
}

GS_INLINE gs_row gs_poisson_log_row(gs_row_input in) {
    real mean = gs_exp(in.eta);
    return gs_plain_row(-gs_count_deviance(in.y, mean, in.eta - gs_log(in.y)), in.y - mean, mean,
                        mean);
}

/* The barrier is a share of an event that is added to every row. */
GS_INLINE gs_row gs_poisson_identity_row(gs_row_input in) {
    real count = in.y + in.setting, inverse = 1 / in.eta, ratio = gs_times(count, inverse);
    real value = -gs_count_deviance(count, in.eta, gs_log(in.eta / count));
    return gs_plain_row(in.eta < 0 ? -(real)INFINITY : value, ratio - 1, gs_times(ratio, inverse),
                        inverse);
}

GS_INLINE gs_row gs_gamma_log_row(gs_row_input in) {
    real t = gs_log(in.y) - in.eta, ratio = gs_exp(t);
    return gs_plain_row(-gs_count_deviance(1, ratio, t), ratio - 1, ratio, 1);
}

GS_INLINE gs_row gs_gamma_inverse_row(gs_row_input in) {
    real mean = 1 / in.eta, ratio = in.y * in.eta;
    real value = -gs_count_deviance(1, ratio, gs_log(ratio));
    return gs_plain_row(in.eta > 0 ? value : -(real)INFINITY, mean - in.y, mean * mean,
                        mean * mean);
}

/* scale * (e^(c t) - 1 - c t) / c, given `reached`, which is scale * e^(c t). It is 0 at c = 0. */
GS_INLINE real gs_power_deviance(real scale, real reached, real c, real t) {
    return c == 0 ? 0 : gs_count_deviance(scale, reached, c * t) / c;
}

/* With t the log of mu / y, half the deviance is y^(2 - p) times the integral of
 * e^((2 - p) s) - e^((1 - p) s) from 0 to t. */
GS_INLINE gs_row gs_tweedie_row(gs_row_input in) {
    real above = 2 - in.setting, below = 1 - in.setting, log_y = gs_log(in.y), t = in.eta - log_y;
    real scale = gs_exp(above * log_y), fitted = gs_exp(above * in.eta);
    real seen = gs_exp(log_y + below * in.eta);
    real deviance =
        gs_power_deviance(scale, fitted, above, t) - gs_power_deviance(scale, seen, below, t);
    return gs_plain_row(in.y > 0 ? -deviance : -fitted / above, seen - fitted,
                        above * fitted - below * seen, fitted);
}

#endif
