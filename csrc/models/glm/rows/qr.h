/* The R factor of a row chunk's information matrix, from a QR decomposition of its weighted rows on
 * the host. A negative weight is taken as 0. */
#ifndef GS_MODELS_GLM_ROWS_QR_H
#define GS_MODELS_GLM_ROWS_QR_H

#include "models/glm/rows/information.h"

gs_chunk_answer gs_chunk_r_factor;

#endif
