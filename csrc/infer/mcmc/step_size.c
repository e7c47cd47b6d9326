#include "infer/mcmc/step_size.h"

#include <math.h>

/* The paper's t0, kappa and gamma. Its gamma is 0.05 and its anchor ten times the first step size,
 * for a start that may be far off. Here the space is already whitened, and feedback arrives a few
 * transitions late, so the tuner is calmer. */
static const double delay = 10, forgetting = 0.75, shrinkage = 0.15;

gs_step_tuner gs_step_tuner_start(double log_step_size, double log_longest) {
    double first = fmin(log_step_size, log_longest);
    return (gs_step_tuner){
        .anchor = first, .ceiling = log_longest, .log_current = first, .log_average = first};
}

void gs_step_tuner_update(gs_step_tuner *tuner, double shortfall) {
    double count = ++tuner->count;
    tuner->mean_shortfall += (shortfall - tuner->mean_shortfall) / (count + delay);
    tuner->log_current =
        fmin(tuner->anchor - sqrt(count) / shrinkage * tuner->mean_shortfall, tuner->ceiling);
    tuner->log_average += pow(count, -forgetting) * (tuner->log_current - tuner->log_average);
}
