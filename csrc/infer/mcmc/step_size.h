/* Step-size tuning: by dual averaging (Hoffman and Gelman 2014) for trees, and from the order of
 * the integrator for quarter turns. All chains feed one tuner. */
#ifndef GS_INFER_STEP_SIZE_H
#define GS_INFER_STEP_SIZE_H

#include <stddef.h>

typedef struct {
    double log_anchor; /* the step size that the trials are shrunk toward */
    double log_max;
    double mean_shortfall, count;
    double log_current; /* the step size to try next */
    double log_average; /* the step size to keep */
} gs_step_tuner;

gs_step_tuner gs_step_tuner_start(double log_step_size, double log_max);

/* `shortfall` is the target acceptance rate less a transition's. */
void gs_step_tuner_update(gs_step_tuner *tuner, double shortfall);

/* In place of gs_step_tuner_update, after a quarter turn of `steps` steps whose acceptance rate was
 * `rate`. It aims for this `fraction` of the rejections that the target allows. It leaves
 * `log_anchor` as it is, so that dual averaging can start again there. */
void gs_step_tuner_update_quarter_turn(gs_step_tuner *tuner, double target, double fraction,
                                       double rate, size_t steps);

#endif
