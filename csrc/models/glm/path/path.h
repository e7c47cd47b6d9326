/* The elastic net (fit/penalty.h) along a falling sequence of strengths, with cross-validation. */
#ifndef GS_MODELS_GLM_PATH_PATH_H
#define GS_MODELS_GLM_PATH_PATH_H

#include "models/glm/path/request.h"

gs_status gs_glm_fit_path(const gs_glm *model, const gs_path_options *options, gs_path *path,
                          gs_call *call);

#endif
