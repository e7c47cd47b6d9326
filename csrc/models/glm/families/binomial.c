/* The binomial distribution, and the Bernoulli, which is the binomial without trials. */
#include <math.h>

#include "models/glm/families/distribution.h"

static const char *check_successes(const gs_observation *row, double power) {
    (void)power;
    return row->y >= 0 && row->y <= row->trials ? NULL : "from 0 to the row's trials";
}

static const char *check_binary(const gs_observation *row, double power) {
    (void)power;
    return row->y * (1 - row->y) == 0 ? NULL
                                      : "0 or 1, or a share between them (a count needs trials=)";
}

static double variance(double mean, double power) {
    (void)power;
    return mean * (1 - mean);
}

static double saturated_constant(const gs_observation *row, const gs_factorial_table *table) {
    return gs_factorial_excess(row->trials, table) - gs_factorial_excess(row->y, table) -
           gs_factorial_excess(row->trials - row->y, table);
}

/* The working weight is p (1 - p), and the derivative of its log is 1 - 2 p. */
static double log_weight_d1(double eta) {
    return -tanh(eta / 2);
}

static const char *boundary_text(gs_link link) {
    if (link == GS_LINK_IDENTITY)
        return "probability is 0 or 1";
    return link == GS_LINK_LOG ? "probability is 1" : NULL;
}

static gs_tails tails(double successes, const gs_tails_input *in) {
    double failures = rint(in->trials * in->precision) - successes;
    return failures > 0 ? gs_beta_tails(failures, successes + 1, in->mean.complement, in->mean.mean)
                        : gs_tails_from_lower(0);
}

static void binomial_arguments(gs_draw_input in, double *arguments) {
    arguments[0] = rint(in.trials);
    arguments[1] = in.value;
}

#define SHARED_FIELDS                                                                              \
    .mean_range = GS_PROBABILITY_MEAN, .variance = variance, .canonical_link = GS_LINK_LOGIT,      \
    .log_weight_d1 = log_weight_d1, .boundary_text = boundary_text, .tails = tails,                \
    .draw = {{"binomial", "qd", binomial_arguments}}

const gs_distribution gs_binomial = {
    .name = "binomial",
    .check_y = check_successes,
    .is_count = true,
    .saturated_constant = saturated_constant,
    SHARED_FIELDS,
};

const gs_distribution gs_bernoulli = {
    .name = "bernoulli",
    .one_trial_of = "binomial",
    .check_y = check_binary,
    SHARED_FIELDS,
};
