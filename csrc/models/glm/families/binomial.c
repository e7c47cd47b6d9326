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
                                      : "0 or 1 (a count needs trials=, and a proportion weights=)";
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

static void binomial_arguments(gs_draw_input in, double *arguments) {
    arguments[0] = rint(in.trials);
    arguments[1] = in.value;
}

#define SHARED_FIELDS                                                                              \
    .mean_range = GS_PROBABILITY_MEAN, .variance = variance, .canonical_link = GS_LINK_LOGIT,      \
    .log_weight_d1 = log_weight_d1, .boundary_link = GS_LINK_LOG,                                  \
    .boundary_text = "probability is 1", .draw = {{"binomial", "qd", binomial_arguments}}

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
