/* Step-size tuning by dual averaging (Hoffman and Gelman 2014). All chains feed one tuner. */
#ifndef GS_INFER_STEP_SIZE_H
#define GS_INFER_STEP_SIZE_H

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

#endif
