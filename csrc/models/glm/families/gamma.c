/* The gamma distribution. A row's shape is the model's shape times the row's weight. */
#include <math.h>

#include "models/glm/families/distribution.h"

static const char *check_y(const gs_observation *row, double power) {
    (void)power;
    return row->y > 0 ? NULL : "above 0";
}

static double variance(double mean, double power) {
    (void)power;
    return mean * mean;
}

static double saturated_constant(const gs_observation *row, const gs_factorial_table *table) {
    (void)table;
    return -(log(row->y) + GS_HALF_LOG_TWO_PI);
}

static gs_derivatives precision(double shape) {
    return (gs_derivatives){shape, 1, 0};
}

static double saturated_key(const gs_observation *row) {
    return row->weight;
}

static gs_derivatives saturated_term(double weight, double shape, gs_derivatives shared) {
    (void)shared;
    gs_derivatives stirling = gs_stirling_error(shape * weight);
    return (gs_derivatives){log(shape * weight) / 2 - stirling.value,
                            0.5 / shape - weight * stirling.d1,
                            0.5 / (shape * shape) - weight * weight * stirling.neg_d2};
}

static double start(double sd_y, double mean_weight) {
    (void)sd_y;
    return 1 / mean_weight;
}

static double from_dispersion(double dispersion) {
    return 1 / dispersion;
}

static gs_tails tails(double y, const gs_tails_input *in) {
    return gs_gamma_tails(in->precision,
                          gs_logged_times(gs_logged_ratio(y, in->mean.mean), in->precision));
}

static void gamma_arguments(gs_draw_input in, double *arguments) {
    arguments[0] = in.aux * in.weight;
    arguments[1] = in.value / arguments[0];
}

static const gs_scalar_aux shape_parameter = {
    .name = "shape",
    .precision = precision,
    .saturated_term = saturated_term,
    .saturated_key = saturated_key,
    .start = start,
    .default_prior = gs_default_shape_prior,
    .from_dispersion = from_dispersion,
};

const gs_distribution gs_gamma = {
    .name = "gamma",
    .check_y = check_y,
    .mean_range = GS_POSITIVE_MEAN,
    .variance = variance,
    .has_dispersion = true,
    .saturated_constant = saturated_constant,
    .aux = &shape_parameter,
    .canonical_link = GS_LINK_INVERSE,
    .tails = tails,
    .draw = {{"gamma", "dd", gamma_arguments}},
};
