/* The updates of dual averaging, which tunes the step size. */
#include "infer/mcmc/step_size.h"

#include <math.h>

/* Hoffman and Gelman's t0, kappa and gamma. To suit a start that may be far off, they take gamma =
 * 0.05, and anchor the trials at ten times the first step size. Here the space is already whitened,
 * and feedback arrives a few transitions late, so the anchor is the first step size, and a larger
 * gamma makes the tuner react more slowly. */
static const double delay = 10, forgetting = 0.75, shrinkage = 0.15;

gs_step_tuner gs_step_tuner_start(double log_step_size, double log_max) {
    double first = fmin(log_step_size, log_max);
    return (gs_step_tuner){
        .log_anchor = first, .log_max = log_max, .log_current = first, .log_average = first};
}

void gs_step_tuner_update(gs_step_tuner *tuner, double shortfall) {
    double count = ++tuner->count;
    tuner->mean_shortfall += (shortfall - tuner->mean_shortfall) / (count + delay);
    tuner->log_current =
        fmin(tuner->log_anchor - sqrt(count) / shrinkage * tuner->mean_shortfall, tuner->log_max);
    tuner->log_average += pow(count, -forgetting) * (tuner->log_current - tuner->log_average);
}
