/* CLBlast's general product. The library is optional, and is loaded at first use. */
#ifndef GS_BACKEND_OPENCL_CLBLAST_H
#define GS_BACKEND_OPENCL_CLBLAST_H

#include "backend/buffer.h"

/* Whether it is there. `description` gets its version, or why it is not. GPUSTAT_CLBLAST names its
 * file, or is "off". Otherwise a wheel's own copy comes before the system's. */
bool gs_clblast_find(const char **description);

/* Call before a device's first product in a precision. It replaces tuning parameters that are
 * wrong or slow. */
gs_status gs_clblast_tune(gs_device *device, bool single, gs_call *call);

/* A matrix with contiguous rows, or the transpose of one. Sizes are in elements. */
typedef struct {
    const gs_buffer *buffer;
    size_t offset, pitch;
    bool is_transposed;
} gs_clblast_matrix;

/* No size is 0, and every matrix ends below element 2^31 of its buffer. */
typedef struct {
    bool single;
    size_t rows, columns, depth;
    double alpha, beta;
    gs_clblast_matrix left, right, target;
} gs_clblast_product;

gs_status gs_clblast_multiply(gs_device *device, const gs_clblast_product *product, gs_call *call);

#endif
