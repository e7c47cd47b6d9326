/* How a fit ended. */
#ifndef GS_MODELS_GLM_FIT_OUTCOME_H
#define GS_MODELS_GLM_FIT_OUTCOME_H

typedef enum {
    GS_FIT_CONVERGED,
    GS_FIT_SEPARATED,
    GS_FIT_UNFINISHED,
    GS_FIT_ON_BOUNDARY,   /* some row's mean is at the edge of what is possible */
    GS_FIT_EQUIDISPERSED, /* a negative binomial's shape has no finite estimate */
} gs_fit_outcome;

#endif
