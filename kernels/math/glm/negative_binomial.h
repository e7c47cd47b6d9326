/* The row function of the negative binomial distribution, whose variance is mu + mu^2 / shape. */
#ifndef GS_MATH_GLM_NEGATIVE_BINOMIAL_H
#define GS_MATH_GLM_NEGATIVE_BINOMIAL_H

#include "kernels/math/glm/binomial.h"

/* The deviance is that of a binomial with y successes and `shape` failures, at odds of mu / shape.
 * The derivatives by the shape are written in t = log((y + shape) / (mu + shape)), so that no large
 * terms cancel. `in.lower` holds the log of the shape. */
GS_INLINE gs_row gs_negative_binomial_log_row(gs_row_input in) {
    real shape = in.setting, all = in.y + shape;
    gs_chances of = gs_logit_chances(in.eta - in.lower);
    gs_row row = gs_counts_row(in.y, shape, of);
    real t = of.failure.log + gs_log1p(in.y / shape), rise = row.score / shape; /* e^t - 1 */
    row.expected = shape * of.success.chance;
    row.extra_score = -gs_count_deviance(1, 1 + rise, t);
    row.cross = -of.success.chance * rise;
    row.extra_weight = -rise * rise / all;
    return row;
}

#endif
