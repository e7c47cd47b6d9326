/* Building and launching kernels. Each file kernels/SUBJECT/NAME.cl holds one kernel, called NAME.
 * The build embeds its source in the extension, with the includes expanded. */
#ifndef GS_BACKEND_OPENCL_KERNEL_H
#define GS_BACKEND_OPENCL_KERNEL_H

#include "backend/buffer.h"
#include "kernels/common/launch.h"

typedef struct {
    const char *name, *text;
} gs_kernel_source;

/* Generated at build time. Ends with a NULL name. */
extern const gs_kernel_source gs_kernel_sources[];

typedef struct gs_cl_kernel gs_cl_kernel;

/* Builds the kernel on first use, and caches it by name and options for the life of the device. The
 * macros GS_HAS_FLOAT64 and GS_NVIDIA are defined as 0 or 1. `options`, the compiler's options,
 * must not depend on the number of rows, because each new string costs a build. */
gs_status gs_cl_find_kernel(gs_device *device, const char *name, const char *options,
                            const gs_cl_kernel **kernel, gs_call *call);

typedef struct {
    size_t size;
    const void *value;
} gs_cl_argument;

/* Takes a pointer to a gs_buffer. The kernel receives an empty buffer as a null pointer. */
#define GS_CL_BUFFER(buffer) ((gs_cl_argument){sizeof(void *), &(buffer)->handle})
#define GS_CL_UINT(value) ((gs_cl_argument){sizeof(uint32_t), &(uint32_t){(uint32_t)(value)}})
#define GS_CL_ULONG(value) ((gs_cl_argument){sizeof(uint64_t), &(uint64_t){(uint64_t)(value)}})
#define GS_CL_STRUCT(pointer) ((gs_cl_argument){sizeof *(pointer), (pointer)})

/* Queues `groups` work-groups of GS_GROUP_SIZE work-items. */
gs_status gs_cl_launch(const gs_cl_kernel *kernel, size_t groups, const gs_cl_argument *arguments,
                       size_t argument_count, gs_call *call);

/* The most elements that one launch should read. A launch cannot be interrupted, and a broadcast
 * view can repeat its elements so often that reading them would take days. On a GPU the limit is
 * more elements than a buffer usually holds, so arrays that are not broadcast rarely reach it. */
static inline size_t gs_cl_max_reads(const gs_device *device) {
    return device->compute_units << (device->kind == GS_KIND_CPU ? 23 : 28);
}

/* The limit on the total bytes of a kernel's arguments. It is at least 1024. */
size_t gs_cl_argument_bytes(const gs_device *device);

#endif
