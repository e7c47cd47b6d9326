/* Matrix multiplication (GEMM) by CLBlast. The library is optional, and is loaded on first use. */
#ifndef GS_BACKEND_OPENCL_CLBLAST_H
#define GS_BACKEND_OPENCL_CLBLAST_H

#include "backend/buffer.h"

/* Returns whether CLBlast could be loaded. `description` receives its version, or the reason for
 * the failure.
 *
 * GPUSTAT_CLBLAST may name the library's file, or be "off". If it is unset, the copy in the wheel
 * is tried first, and then the system's.
 */
bool gs_clblast_find(const char **description);

/* Replaces those of CLBlast's tuning parameters that are wrong or slow. Call it for each device and
 * precision, before the first product. */
gs_status gs_clblast_tune(gs_device *device, bool single, gs_call *call);

/* A row-major matrix, or the transpose of one. `offset` and `pitch`, the leading dimension, are in
 * elements. */
typedef struct {
    const gs_buffer *buffer;
    size_t offset, pitch;
    bool is_transposed;
} gs_clblast_matrix;

/* target = alpha left right + beta target, where `target` is `rows` by `columns`, and `depth` is
 * the inner dimension. No dimension may be 0, and every matrix must end before element 2^31 of its
 * buffer. */
typedef struct {
    bool single;
    size_t rows, columns, depth;
    double alpha, beta;
    gs_clblast_matrix left, right, target;
} gs_clblast_product;

gs_status gs_clblast_multiply(gs_device *device, const gs_clblast_product *product, gs_call *call);

#endif
