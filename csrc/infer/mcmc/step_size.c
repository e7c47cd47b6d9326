/* The updates of the step size. */
#include "infer/mcmc/step_size.h"

#include <math.h>

#include "infer/mcmc/nuts.h"

/* Hoffman and Gelman's t0, kappa and gamma. To suit a start that may be far off, they take gamma =
 * 0.05, and anchor the trials at ten times the first step size. Here the space is already whitened,
 * and feedback arrives a few transitions late, so the anchor is the first step size, and a larger
 * gamma makes the tuner react more slowly. */
static const double delay = 10, forgetting = 0.75, shrinkage = 0.15;

/* One step of a quarter turn is longer than any of a tree's, and can stick in a heavy tail, so it
 * must keep to a smaller fraction of the rejections. Rounding may cause rejections that no step
 * size avoids, so past `max_spare_steps` only the target itself counts. */
static const double single_step_fraction = 0.1, max_spare_steps = 4;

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

/* Dual averaging would swing between whole numbers of steps. But the rate of rejection falls as the
 * square of the step size, so each transition estimates the rate that a single step would have.
 * `mean_shortfall` is the mean of those estimates. */
void gs_step_tuner_update_quarter_turn(gs_step_tuner *tuner, double target, double fraction,
                                       double rate, size_t steps) {
    double estimate = (1 - rate) * (double)(steps * steps);
    tuner->mean_shortfall += (estimate - tuner->mean_shortfall) / ++tuner->count;
    double excess = tuner->mean_shortfall / (1 - target);
    double spare = fmin(fmax(sqrt(excess / fraction), 2), max_spare_steps);
    double wanted = excess < single_step_fraction ? 1 : ceil(fmax(spare, sqrt(excess)));
    /* Half a step is left over, so that rounding cannot add one. */
    tuner->log_current = tuner->log_average =
        fmin(log(gs_quarter_orbit / (wanted - 0.5)), tuner->log_max);
}
