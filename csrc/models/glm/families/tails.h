/* The distribution functions of the normal, gamma and beta distributions. Both tails are given as
 * logs, so each keeps its relative accuracy where it would underflow or round to 1. */
#ifndef GS_MODELS_GLM_FAMILIES_TAILS_H
#define GS_MODELS_GLM_FAMILIES_TAILS_H

/* log P(Y <= y) and log P(Y > y). */
typedef struct {
    double lower, upper;
} gs_tails;

/* A number of 0 or more with its log, which stays accurate if the number underflows. */
typedef struct {
    double value, log;
} gs_logged;

static inline gs_tails gs_swap_tails(gs_tails tails) {
    return (gs_tails){tails.upper, tails.lower};
}

/* Completes the tails from the lower one, which should not be near 1. */
gs_tails gs_tails_from_lower(double lower);

gs_logged gs_logged_times(gs_logged x, double factor);
gs_logged gs_logged_ratio(double numerator, gs_logged x);

/* The log of the Poisson probability of a count above 0, which need not be whole. */
double gs_log_poisson(double count, gs_logged mean);

gs_tails gs_normal_tails(double z);

/* The regularised incomplete gamma functions: the tails at x of a gamma with scale 1. */
gs_tails gs_gamma_tails(double shape, gs_logged x);

/* The regularised incomplete beta function I_x(a, b) and its complement. y is 1 - x. */
gs_tails gs_beta_tails(double a, double b, gs_logged x, gs_logged y);

#endif
