/* The Gaussian distribution. A row has the variance sigma^2 / weight. */
#include <math.h>

#include "models/glm/families/distribution.h"

static double variance(double mean, double power) {
    (void)mean, (void)power;
    return 1;
}

static double saturated_constant(const gs_observation *row, const gs_factorial_table *table) {
    (void)table;
    return (row->weight == 1 ? 0 : log(row->weight) / 2) - GS_HALF_LOG_TWO_PI;
}

static bool is_concave(gs_link link, double power) {
    (void)power;
    return link == GS_LINK_IDENTITY;
}

static gs_derivatives precision(double sigma) {
    double value = 1 / (sigma * sigma);
    return (gs_derivatives){value, -2 * value / sigma, -6 * value * value};
}

static gs_derivatives saturated_term(double key, double sigma, gs_derivatives shared) {
    (void)key, (void)shared;
    return (gs_derivatives){-log(sigma), -1 / sigma, -1 / (sigma * sigma)};
}

static double start(double sd_y, double mean_weight) {
    return (sd_y > 0 ? sd_y : 1) * sqrt(mean_weight);
}

/* An exponential distribution with this mean. */
static gs_prior default_prior(double mean) {
    return (gs_prior){.kind = GS_PRIOR_GAMMA, .is_positive = true, .scale = mean, .shape = 1};
}

static double from_dispersion(double dispersion) {
    return sqrt(fmax(dispersion, 0));
}

static double standard_error(double sigma, double observations) {
    return sigma / sqrt(2 * observations);
}

static gs_tails tails(double y, const gs_tails_input *in) {
    return gs_normal_tails((y - in->mean.mean.value) * sqrt(in->precision));
}

static void normal_arguments(gs_draw_input in, double *arguments) {
    arguments[0] = in.value;
    arguments[1] = in.aux / sqrt(in.weight);
}

static const gs_scalar_aux sigma_parameter = {
    .name = "sigma",
    .precision = precision,
    .saturated_term = saturated_term,
    .start = start,
    .default_prior = default_prior,
    .from_dispersion = from_dispersion,
    .standard_error = standard_error,
};

const gs_distribution gs_gaussian = {
    .name = "gaussian",
    .mean_range = GS_REAL_MEAN,
    .variance = variance,
    .has_dispersion = true,
    .has_squared_error = true,
    .saturated_constant = saturated_constant,
    .aux = &sigma_parameter,
    .canonical_link = GS_LINK_IDENTITY,
    .is_concave = is_concave,
    .tails = tails,
    .draw = {{"normal", "dd", normal_arguments}},
};
