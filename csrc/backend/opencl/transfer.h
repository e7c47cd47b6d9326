/* The OpenCL implementation of the transfers in backend/buffer.h. Data passes through reused pinned
 * memory, which the bus reads several times faster than ordinary pages. */
#ifndef GS_BACKEND_OPENCL_TRANSFER_H
#define GS_BACKEND_OPENCL_TRANSFER_H

#include "backend/types.h"

gs_status gs_cl_produce(const gs_buffer *buffer, const gs_stream *stream, gs_call *call);
gs_status gs_cl_consume(const gs_buffer *buffer, const gs_stream *stream, gs_call *call);

/* Copies between two buffers of one device. */
gs_status gs_cl_copy(gs_buffer *target, const gs_buffer *source, size_t offset, gs_call *call);

#endif
