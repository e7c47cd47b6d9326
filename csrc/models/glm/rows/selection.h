/* A row chunk's information matrix for a selection of the columns (query.h). */
#ifndef GS_MODELS_GLM_ROWS_SELECTION_H
#define GS_MODELS_GLM_ROWS_SELECTION_H

#include "models/glm/rows/information.h"

gs_chunk_answer gs_chunk_selected_information;

#endif
