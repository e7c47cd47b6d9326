/* The Poisson distribution. */
#include "models/glm/families/distribution.h"

static double variance(double mean, double power) {
    (void)power;
    return mean;
}

static double saturated_constant(const gs_observation *row, const gs_factorial_table *table) {
    return -gs_factorial_excess(row->y, table);
}

/* The working weight is exp(eta). */
static double log_weight_d1(double eta) {
    (void)eta;
    return 1;
}

static const char *boundary_text(gs_link link) {
    return link == GS_LINK_IDENTITY ? "mean is 0" : NULL;
}

static gs_tails tails(double count, const gs_tails_input *in) {
    return gs_swap_tails(gs_gamma_tails(count + 1, gs_logged_times(in->mean.mean, in->precision)));
}

static void poisson_arguments(gs_draw_input in, double *arguments) {
    arguments[0] = in.value;
}

const gs_distribution gs_poisson = {
    .name = "poisson",
    .check_y = gs_check_non_negative,
    .is_count = true,
    .mean_range = GS_POSITIVE_MEAN,
    .variance = variance,
    .saturated_constant = saturated_constant,
    .canonical_link = GS_LINK_LOG,
    .log_weight_d1 = log_weight_d1,
    .boundary_text = boundary_text,
    .tails = tails,
    .draw = {{"poisson", "d", poisson_arguments}},
};
