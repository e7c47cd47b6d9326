/* A row chunk's information matrix (information.h), without forming it: its product with a vector,
 * and its diagonal. A scalar auxiliary parameter takes no part. */
#ifndef GS_MODELS_GLM_ROWS_CURVATURE_H
#define GS_MODELS_GLM_ROWS_CURVATURE_H

#include "models/glm/rows/information.h"

/* What the rows contribute at one standardized vector. A zeroed struct is empty. */
struct gs_row_curvature {
    bool is_set;
    gs_buffer weights; /* for a family without classes, and for GS_GRAM */
    gs_glm_rows rows;  /* otherwise */
    gs_arena arena;
};

/* Leaves the struct empty. */
void gs_row_curvature_release(gs_row_curvature *curvature);

gs_chunk_answer gs_chunk_curvature_product, gs_chunk_curvature_moments;

#endif
