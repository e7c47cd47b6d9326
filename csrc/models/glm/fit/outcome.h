/* How a fit ended. */
#ifndef GS_MODELS_GLM_FIT_OUTCOME_H
#define GS_MODELS_GLM_FIT_OUTCOME_H

typedef enum {
    GS_FIT_CONVERGED,
    GS_FIT_SEPARATED,
    GS_FIT_UNFINISHED,
    GS_FIT_ON_BOUNDARY, /* some row's mean is on the boundary of the possible means */
    /* The auxiliary parameter's estimate is infinite: y is not overdispersed. */
    GS_FIT_EQUIDISPERSED,
} gs_fit_outcome;

#endif
