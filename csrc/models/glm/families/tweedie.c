/* The Tweedie distribution, whose variance is a power of the mean. Its density has no closed form,
 * so it is fitted by quasi-likelihood. */
#include <math.h>

#include "kernels/math/glm/links.h"
#include "models/glm/families/distribution.h"

extern const gs_distribution gs_gamma;

enum { MAX_TERMS = 10000 }; /* in each direction; it bounds a loop on a NaN */

static const char *check_y(const gs_observation *row, double power) {
    if (power >= 2 && !(row->y > 0))
        return "above 0 at a power of 2 or more";
    return gs_check_non_negative(row, power);
}

static double variance(double mean, double power) {
    return pow(fabs(mean), power);
}

static bool is_concave(gs_link link, double power) {
    (void)link;
    return power <= 2;
}

static double log_sum(double a, double b) {
    return a == b ? a + M_LN2 : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

static gs_logged from_log(double logarithm) {
    return (gs_logged){exp(logarithm), logarithm};
}

/* At a power between 1 and 2, y is the sum of a Poisson number of gamma amounts. This sums the
 * smaller tail over that number, outwards from the number that is likeliest given y. Where many
 * terms matter they lie on a smooth bell, and steps of half its width give the same sum. */
static gs_tails compound_tails(double y, const gs_tails_input *in) {
    double a = 2 - in->parameter, b = in->parameter - 1, log_mean = in->mean.mean.log;
    gs_logged rate = from_log(a * log_mean + log(in->precision / a));
    if (y == 0)
        return gs_tails_from_lower(-rate.value);
    gs_logged x = from_log(log(y) - b * log_mean + log(in->precision / b));
    bool is_upper = y > in->mean.mean.value || rate.value < 1;
    double peak = fmax(rint(pow(y, a) * in->precision / a), 1);
    double width = sqrt(peak * b), step = width < 8 ? 1 : floor(width / 2);
    double sum = is_upper ? -INFINITY : -rate.value;
    for (int direction = 1; direction >= -1; direction -= 2)
        for (int k = direction < 0; k < MAX_TERMS; k++) {
            double count = peak + direction * k * step;
            if (!(count >= 1))
                break;
            gs_tails amounts = gs_gamma_tails(count * a / b, x);
            double term = gs_log_poisson(count, rate) + log(step) +
                          (is_upper ? amounts.upper : amounts.lower);
            sum = log_sum(sum, term);
            if (!(term > sum - 40))
                break;
        }
    return is_upper ? gs_swap_tails(gs_tails_from_lower(sum)) : gs_tails_from_lower(sum);
}

/* The lower tail is Phi(near) + exp(2 precision / mean) Phi(-far). Its second term is the normal
 * density at `near` over the hazard at `far`, which neither overflows nor cancels. */
static gs_tails inverse_gaussian_tails(double y, const gs_tails_input *in) {
    double root = sqrt(in->precision / y), ratio = y / in->mean.mean.value;
    double near = root * (ratio - 1), far = root * (ratio + 1);
    double near_excess = gs_hazard_excess(fabs(near)), far_excess = gs_hazard_excess(far);
    double tail = gs_normal_tails(fabs(near)).upper, far_hazard = far + far_excess;
    if (near <= 0)
        return gs_tails_from_lower(tail + log1p((near_excess - near) / far_hazard));
    return gs_swap_tails(
        gs_tails_from_lower(tail + log((2 * root + far_excess - near_excess) / far_hazard)));
}

static gs_tails tails(double y, const gs_tails_input *in) {
    double power = in->parameter;
    if (power > 1 && power < 2)
        return compound_tails(y, in);
    if (power == 2)
        return gs_gamma.tails(y, in);
    return power == 3 ? inverse_gaussian_tails(y, in) : (gs_tails){NAN, NAN};
}

const gs_distribution gs_tweedie = {
    .name = "tweedie",
    .check_y = check_y,
    .mean_range = GS_POSITIVE_MEAN,
    .variance = variance,
    .has_dispersion = true,
    .has_power = true,
    .is_quasi = true,
    .is_concave = is_concave,
    .tails = tails,
};
