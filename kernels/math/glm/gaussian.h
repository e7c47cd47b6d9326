/* The row functions of the Gaussian distribution, whose deviance is (y - mu)^2. */
#ifndef GS_MATH_GLM_GAUSSIAN_H
#define GS_MATH_GLM_GAUSSIAN_H

#include "kernels/math/glm/row.h"

GS_INLINE gs_row gs_gaussian_identity_row(gs_row_input in) {
    real residual = in.y - in.eta;
    return gs_plain_row(-residual * residual / 2, residual, 1, 1, 0);
}

GS_INLINE gs_row gs_gaussian_log_row(gs_row_input in) {
    real mean = gs_exp(in.eta), residual = in.y - mean;
    return gs_plain_row(-residual * residual / 2, residual * mean, mean * (mean - residual),
                        mean * mean, mean * (3 * mean - residual));
}

#endif
