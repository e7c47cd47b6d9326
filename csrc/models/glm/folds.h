/* Dividing a model's rows into folds, so that a query can sum over a subset of them (query.h). */
#ifndef GS_MODELS_GLM_FOLDS_H
#define GS_MODELS_GLM_FOLDS_H

#include "models/glm/model.h"

/* That a query may name. One more may hold the rows that are never left out. */
enum { GS_MAX_FOLDS = 1000 };

/* Makes a copy of a model with local rows. It shares the model's data, which must outlive it.
 * `numbers` has each row's fold, from 0 to `count` - 1. Release the copy even if this fails. */
gs_status gs_glm_with_folds(const gs_glm *model, const int64_t *numbers, size_t count, gs_glm *copy,
                            gs_call *call);

#endif
