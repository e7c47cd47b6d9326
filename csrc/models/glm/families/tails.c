/* Each tail is a density, in Loader's saddle-point form, times a series or a continued fraction. */
#include "models/glm/families/tails.h"

#include <float.h>
#include <math.h>

#include "kernels/math/glm/links.h"
#include "kernels/math/glm/row.h"
#include "models/glm/families/stirling.h"

/* Near the mean, the number of terms grows as the root of the shape. From this shape on, the
 * saddle-point approximation takes over, with an error in the normal score below 1e-9. */
static const double large_shape = 1e5;

enum { MAX_TERMS = 10000 }; /* three times what `large_shape` needs; it bounds a loop on a NaN */

gs_tails gs_tails_from_lower(double lower) {
    lower = lower > 0 ? 0 : lower;
    return (gs_tails){lower, lower > -M_LN2 ? log(-expm1(lower)) : log1p(-exp(lower))};
}

gs_logged gs_logged_times(gs_logged x, double factor) {
    return (gs_logged){x.value * factor, x.log + log(factor)};
}

gs_logged gs_logged_ratio(double numerator, gs_logged x) {
    return (gs_logged){numerator / x.value, log(numerator) - x.log};
}

gs_tails gs_normal_tails(double z) {
    gs_probabilities both = gs_probit_probabilities(z);
    return (gs_tails){both.success.log, both.failure.log};
}

/* Half the Poisson deviance. `excess` is the mean minus the count. */
static double half_deviance(double count, gs_logged mean, double excess) {
    double t = fabs(excess) < count / 2 ? log1p(excess / count) : mean.log - log(count);
    return gs_count_deviance(count, mean.value, t);
}

double gs_log_poisson(double count, gs_logged mean) {
    return -half_deviance(count, mean, mean.value - count) - gs_compute_factorial_excess(count);
}

/* Barndorff-Nielsen's r* = r + log(u / r) / r, for the signed root r of the deviance and the
 * standardised distance u from the mean. At r = 0, the second term is a sixth of the skewness. */
static gs_tails saddle_point_tails(double half, double u, double skewness) {
    double r = copysign(sqrt(2 * half), u);
    return gs_normal_tails(r + (fabs(r) < 1e-5 ? skewness / 6 : log(u / r) / r));
}

/* b0 + a1 / (b1 + a2 / (b2 + ...)), by Lentz's method. The callers' denominators are never 0. */
typedef struct {
    double value, forward, backward;
} fraction;

/* Returns whether the value has settled. */
static bool add_level(fraction *f, double numerator, double denominator) {
    f->forward = denominator + numerator / f->forward;
    f->backward = 1 / (denominator + numerator * f->backward);
    double factor = f->forward * f->backward;
    f->value *= factor;
    return !(fabs(factor - 1) > DBL_EPSILON);
}

gs_tails gs_gamma_tails(double shape, gs_logged x) {
    double excess = x.value - shape;
    if (x.log == -INFINITY || x.value == INFINITY)
        return gs_tails_from_lower(x.value > 0 ? 0 : -INFINITY);
    if (shape > large_shape)
        return saddle_point_tails(half_deviance(shape, x, excess), excess / sqrt(shape),
                                  2 / sqrt(shape));
    double log_density = gs_log_poisson(shape, x);
    if (excess < 1) {
        double term = 1, sum = 1;
        for (int k = 1; k < MAX_TERMS && term > sum * DBL_EPSILON; k++) {
            term *= x.value / (shape + k);
            sum += term;
        }
        return gs_tails_from_lower(log_density + log(sum));
    }
    fraction f = {excess + 1, excess + 1, 0}; /* Legendre's */
    for (int k = 1; k < MAX_TERMS; k++)
        if (add_level(&f, k * (shape - k), excess + 2 * k + 1))
            break;
    return gs_swap_tails(gs_tails_from_lower(log_density + log(shape) - log(f.value)));
}

/* DiDonato and Morris's fraction for x^a y^b / (B(a, b) I_x(a, b)). `excess` is (a + b) x - a, and
 * is passed because computing it from x would cancel. */
static double beta_fraction(double a, double b, double x, double excess) {
    double first = a * (1 - excess) / (a + 1);
    fraction f = {first, first, 0};
    for (int m = 1; m < MAX_TERMS; m++) {
        double span = a + (2 * m - 1), shared = m * (b - m) * x / span;
        if (add_level(&f, (a + (m - 1)) / span * (a + b + (m - 1)) * x * shared,
                      m + shared + (a + m) / (span + 2) * (1 - excess + m * (2 - x))))
            break;
    }
    return f.value;
}

gs_tails gs_beta_tails(double a, double b, gs_logged x, gs_logged y) {
    if (x.log == -INFINITY || y.log == -INFINITY)
        return gs_tails_from_lower(x.log > y.log ? 0 : -INFINITY);
    double sum = a + b, excess = b * x.value - a * y.value, sd = sqrt(a / sum * b);
    double half = half_deviance(a, gs_logged_times(x, sum), excess) +
                  half_deviance(b, gs_logged_times(y, sum), -excess);
    if (fmin(a, b) > large_shape)
        return saddle_point_tails(half, excess / sd, 2 * (b - a) / (sum * sd));
    double log_power = log(sd) - GS_HALF_LOG_TWO_PI - half + gs_stirling_error(sum).value -
                       gs_stirling_error(a).value - gs_stirling_error(b).value;
    if (excess < y.value - x.value)
        return gs_tails_from_lower(log_power - log(beta_fraction(a, b, x.value, excess)));
    return gs_swap_tails(
        gs_tails_from_lower(log_power - log(beta_fraction(b, a, y.value, -excess))));
}
