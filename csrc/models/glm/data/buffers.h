/* Allocating a design's buffers on the device, and filling those that hold the row data. */
#ifndef GS_MODELS_GLM_DATA_BUFFERS_H
#define GS_MODELS_GLM_DATA_BUFFERS_H

#include "models/glm/data/row_data.h"

/* Allocates the buffers that a design with this row data needs. Release them even if this fails. */
gs_status gs_design_allocate(gs_glm_design *design, const gs_row_data *row_data, gs_call *call);
void gs_design_release(gs_glm_design *design);

/* These fill buffers that are already allocated. gs_pack_offset fills only the offset, and
 * gs_pack_row_data fills every buffer but x. */
gs_status gs_pack_offset(gs_glm_design *design, const gs_row_data *row_data, gs_call *call);
gs_status gs_pack_folds(gs_glm_design *design, const gs_row_data *row_data, gs_call *call);
gs_status gs_pack_row_data(gs_glm_design *design, const gs_row_data *row_data, gs_call *call);

#endif
