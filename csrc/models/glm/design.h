/* A GLM's data on its device, in the layout of kernels/glm_layout.h. */
#ifndef GS_MODELS_GLM_DESIGN_H
#define GS_MODELS_GLM_DESIGN_H

#include "array/dtype.h"
#include "backend/buffer.h"
#include "kernels/glm_layout.h"
#include "models/glm/family.h"

/* It keeps a tile of float64 well within one piece of a transfer. */
enum { GS_GLM_MOST_COLUMNS = 32768 };

/* Copying the struct shares the buffers, which is how one call runs with another offset. */
typedef struct {
    gs_device *device;
    const gs_family *family;
    gs_dtype storage; /* of x */
    gs_dtype compute; /* of y, the offset, coefficients and row terms */
    size_t rows, columns, tiles;
    gs_buffer x, y;
    gs_buffer offset; /* may hold nothing */
} gs_glm_design;

static inline bool gs_glm_is_single(const gs_glm_design *design) {
    return design->compute == GS_FLOAT32;
}

static inline size_t gs_glm_tile_bytes(const gs_glm_design *design) {
    return GS_TILE_ROWS * design->columns * gs_dtypes[design->storage].size;
}

/* A per-row vector of the compute type, with room for the padding. */
static inline gs_status gs_glm_allocate_rows(const gs_glm_design *design, gs_buffer *buffer,
                                             gs_call *call) {
    return gs_buffer_allocate(buffer, design->device,
                              design->tiles * GS_TILE_ROWS * gs_dtypes[design->compute].size, call);
}

#endif
