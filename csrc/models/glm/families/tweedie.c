/* The Tweedie distribution, whose variance is a power of the mean. Its density has no closed form,
 * so it is fitted by quasi-likelihood. */
#include <math.h>

#include "models/glm/families/distribution.h"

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

const gs_distribution gs_tweedie = {
    .name = "tweedie",
    .check_y = check_y,
    .mean_range = GS_POSITIVE_MEAN,
    .variance = variance,
    .has_dispersion = true,
    .has_power = true,
    .is_quasi = true,
    .is_concave = is_concave,
};
