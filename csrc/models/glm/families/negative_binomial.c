/* The negative binomial distribution: a Poisson whose mean has a gamma distribution. Its variance
 * is mu + mu^2 / shape. */
#include <math.h>

#include "models/glm/families/distribution.h"

/* The variance at the shape's starting value, which is 1. */
static double variance(double mean, double power) {
    (void)power;
    return mean * (1 + mean);
}

static double saturated_constant(const gs_observation *row, const gs_factorial_table *table) {
    return -gs_factorial_excess(row->y, table);
}

static double saturated_key(const gs_observation *row) {
    return row->y + 0; /* turns -0 into 0 */
}

static gs_derivatives saturated_term(double y, double shape, gs_derivatives at_shape) {
    double sum = y + shape, log_d1 = y / (2 * shape * sum);
    gs_derivatives at_sum = gs_stirling_error(sum);
    return (gs_derivatives){at_sum.value - at_shape.value - log1p(y / shape) / 2,
                            at_sum.d1 - at_shape.d1 + log_d1,
                            at_sum.neg_d2 - at_shape.neg_d2 + log_d1 * (1 / shape + 1 / sum)};
}

static double start(double sd_y, double mean_weight) {
    (void)sd_y, (void)mean_weight;
    return 1;
}

/* Beyond this shape, the variance equals the Poisson's to eight digits. */
static double max_value(double mean_y) {
    return 1e8 * fmax(mean_y, 1);
}

static gs_tails tails(double count, const gs_tails_input *in) {
    gs_mean success = gs_mean_at(GS_LINK_LOGIT, log(in->parameter) - in->mean.mean.log);
    return gs_beta_tails(in->parameter * in->precision, count + 1, success.mean,
                         success.complement);
}

static void gamma_arguments(gs_draw_input in, double *arguments) {
    arguments[0] = in.aux;
    arguments[1] = in.value / in.aux;
}

static void poisson_arguments(gs_draw_input in, double *arguments) {
    arguments[0] = in.value;
}

static const gs_scalar_aux shape_parameter = {
    .name = "shape",
    .saturated_term = saturated_term,
    .saturated_key = saturated_key,
    .shared_term = gs_stirling_error,
    .start = start,
    .default_prior = gs_default_shape_prior,
    .limit = "poisson",
    .max_value = max_value,
};

const gs_distribution gs_negative_binomial = {
    .name = "negative_binomial",
    .check_y = gs_check_non_negative,
    .is_count = true,
    .mean_range = GS_POSITIVE_MEAN,
    .variance = variance,
    .saturated_constant = saturated_constant,
    .aux = &shape_parameter,
    .tails = tails,
    .draw = {{"gamma", "dd", gamma_arguments}, {"poisson", "d", poisson_arguments}},
};
