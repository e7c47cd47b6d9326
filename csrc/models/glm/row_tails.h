/* Where each row's outcome lies in its fitted distribution, for quantile residuals. */
#ifndef GS_MODELS_GLM_ROW_TAILS_H
#define GS_MODELS_GLM_ROW_TAILS_H

#include "models/glm/family.h"

/* The tails just below the outcome, and at it. They differ by the outcome's own probability. */
typedef struct {
    gs_tails before, at;
} gs_row_tails;

/* A count's weight w means that w y is a count, with w times the mean and the trials. Results are
 * NaN for a row whose mean is impossible. */
typedef struct {
    const gs_family *family;
    size_t rows;
    const double *eta, *y, *trials, *weights;
    size_t aux_count;
    const double *aux; /* the cutpoints, or any scalar auxiliary parameter */
    double power;
    double dispersion; /* 0 takes it from the auxiliary parameter */
    gs_row_tails *tails;
} gs_tails_query;

/* Whether the family has a distribution function, at some power if it takes one. */
static inline bool gs_has_tails(const gs_family *family) {
    return family->distribution->tails || gs_has_cutpoints(family);
}

gs_status gs_find_row_tails(const gs_tails_query *query, gs_call *call);

#endif
