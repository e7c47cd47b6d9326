/* A row chunk's information matrix for a selection of the columns (query.h). */
#ifndef GS_MODELS_GLM_ROWS_SELECTION_H
#define GS_MODELS_GLM_ROWS_SELECTION_H

#include "models/glm/rows/information.h"

/* Whether the selected columns are simply copied. Otherwise they are products of X with unit
 * vectors, which serves for terms and on any device. */
static inline bool gs_copies_selection(const gs_glm *model) {
    return !model->has_terms && !model->design.device->opencl;
}

gs_chunk_answer gs_chunk_selected_information;

#endif
