/* The row functions of the Poisson distribution. */
#ifndef GS_MATH_GLM_POISSON_H
#define GS_MATH_GLM_POISSON_H

#include "kernels/math/glm/row.h"

GS_INLINE gs_row gs_poisson_log_row(gs_row_input in) {
    real mean = gs_exp(in.eta);
    return gs_plain_row(-gs_count_deviance(in.y, mean, in.eta - gs_log(in.y)), in.y - mean, mean,
                        mean, mean);
}

/* `in.parameter` is the size of a log barrier that keeps the mean above 0: a fraction of an event,
 * added to y. */
GS_INLINE gs_row gs_poisson_identity_row(gs_row_input in) {
    real count = in.y + in.parameter, inverse = 1 / in.eta, ratio = gs_times(count, inverse);
    real value = -gs_count_deviance(count, in.eta, gs_log(in.eta / count));
    return gs_plain_row(in.eta < 0 ? -(real)INFINITY : value, ratio - 1, gs_times(ratio, inverse),
                        inverse, gs_times(ratio, -2 * inverse * inverse));
}

#endif
