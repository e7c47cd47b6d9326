/* The row functions of the gamma distribution. Half its deviance is y / mu - 1 - log(y / mu). */
#ifndef GS_MATH_GLM_GAMMA_H
#define GS_MATH_GLM_GAMMA_H

#include "kernels/math/glm/row.h"

GS_INLINE gs_row gs_gamma_log_row(gs_row_input in) {
    real t = gs_log(in.y) - in.eta, ratio = gs_exp(t);
    return gs_plain_row(-gs_count_deviance(1, ratio, t), ratio - 1, ratio, 1, -ratio);
}

GS_INLINE gs_row gs_gamma_inverse_row(gs_row_input in) {
    real mean = 1 / in.eta, ratio = in.y * in.eta;
    real value = -gs_count_deviance(1, ratio, gs_log(ratio));
    return gs_plain_row(in.eta > 0 ? value : -(real)INFINITY, mean - in.y, mean * mean, mean * mean,
                        -2 * mean * mean * mean);
}

#endif
