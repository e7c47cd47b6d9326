/* The options and the result of a path. */
#ifndef GS_MODELS_GLM_PATH_REQUEST_H
#define GS_MODELS_GLM_PATH_REQUEST_H

#include "models/glm/fit/penalty.h"

typedef struct {
    gs_penalty_options penalty; /* its strength is not used */
    size_t count;               /* of strengths */
    /* 0 if the strengths are given. Otherwise they are glmnet's: evenly spaced in the log, from the
     * least that sets every penalised coefficient to 0, down to this multiple of that. */
    double min_ratio;
    size_t folds;      /* 0, or the number that the model's rows have (folds.h) */
    double tolerance;  /* as in gs_newton_options */
    size_t max_passes; /* for each strength */
} gs_path_options;

/* The caller supplies the arrays. Deviances and weights are in the user's units. */
typedef struct {
    double *strengths;
    double *parameters; /* a user vector for each strength */
    double *deviances;
    bool *is_converged;         /* a row for all the data, and then one for each fold */
    double *held_out_deviances; /* a row for each fold */
    double *fold_weights;       /* each fold's sum of weights times trials */
    size_t passes;
} gs_path;

#endif
