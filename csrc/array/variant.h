/* Finds the compiled variant of an array kernel for a compute type and a job's traits: the codes
 * that select its formula and its element types (see kernels/array/jobs.h). */
#ifndef GS_ARRAY_VARIANT_H
#define GS_ARRAY_VARIANT_H

#include "array/array.h"
#include "backend/opencl/kernel.h"
#include "kernels/array/jobs.h"

/* A GPU gets a program that is specialised for these traits. An OpenCL driver for a CPU compiles
 * much more slowly and is not used for speed, so it gets one program that reads the traits at run
 * time. `options` may have at most 128 characters. */
gs_status gs_cl_find_variant(gs_device *device, const char *name, gs_dtype compute, uint64_t traits,
                             const char *options, const gs_cl_kernel **kernel, gs_call *call);

/* Kernel arguments for a storage and for an array. NULL is passed as a null pointer. */
static inline gs_cl_argument gs_cl_storage(const gs_storage *storage) {
    static const gs_buffer empty;
    return GS_CL_BUFFER(storage ? &storage->buffer : &empty);
}

static inline gs_cl_argument gs_cl_array(const gs_array *array) {
    return gs_cl_storage(array ? array->storage : NULL);
}

#endif
