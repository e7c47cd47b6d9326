/* Finding the program that runs an array kernel's job. */
#ifndef GS_ARRAY_VARIANT_H
#define GS_ARRAY_VARIANT_H

#include "array/array.h"
#include "backend/opencl/kernel.h"
#include "kernels/array/jobs.h"

/* A GPU gets a program for these traits alone. A driver for a CPU builds much more slowly and
 * is not there for speed, so it gets one program that reads the traits from the job. `options` are
 * at most 128 characters. */
gs_status gs_cl_find_variant(gs_device *device, const char *name, gs_dtype compute, uint64_t traits,
                             const char *options, const gs_cl_kernel **kernel, gs_call *call);

/* Each may be NULL, and is then a null pointer to the kernel. */
static inline gs_cl_argument gs_cl_storage(const gs_storage *storage) {
    static const gs_buffer nothing;
    return GS_CL_BUFFER(storage ? &storage->buffer : &nothing);
}

static inline gs_cl_argument gs_cl_array(const gs_array *array) {
    return gs_cl_storage(array ? array->storage : NULL);
}

#endif
