/* OpenCL's sites: every entry point of the table, CLBlast, and each request for a kernel. */
#include <string.h>

#include "backend/opencl/clblast.h"
#include "backend/opencl/context.h"
#include "backend/opencl/kernel.h"
#include "faults.h"

static gs_cl_api driver;
static cl_int (*release_queue)(cl_command_queue);

#define CODE ((cl_int)faults.code)
#define EVENT_PARAMETERS cl_uint waits, const cl_event *list, cl_event *event

/* A call that fails has no effect, and does not wait. */
#define PLAIN(name, parameters, ...)                                                               \
    static cl_int faulty_##name parameters {                                                       \
        return fails(#name) ? CODE : driver.name(__VA_ARGS__);                                     \
    }

#define ENQUEUE(name, parameters, ...)                                                             \
    static cl_int faulty_##name parameters {                                                       \
        cl_int code = fails(#name) ? CODE : driver.name(__VA_ARGS__, waits, list, event);          \
        faults.alive[EVENTS] += event && code == CL_SUCCESS;                                       \
        return code;                                                                               \
    }

#define CREATE(kind, result, name, parameters, ...)                                                \
    static result faulty_##name parameters {                                                       \
        *code = CODE;                                                                              \
        result created = fails(#name) ? NULL : driver.name(__VA_ARGS__, code);                     \
        faults.alive[kind] += created != NULL;                                                     \
        return created;                                                                            \
    }

/* No caller could recover from a real failure to release, so this releases the object and only
 * reports a failure. */
#define RELEASE(kind, type, name)                                                                  \
    static cl_int faulty_##name(type object) {                                                     \
        cl_int code = driver.name(object);                                                         \
        faults.alive[kind]--;                                                                      \
        return fails("a release") ? CODE : code;                                                   \
    }

PLAIN(clGetPlatformIDs, (cl_uint a, cl_platform_id *b, cl_uint *c), a, b, c)
PLAIN(clGetPlatformInfo, (cl_platform_id a, cl_uint b, size_t c, void *d, size_t *e), a, b, c, d, e)
PLAIN(clGetDeviceIDs, (cl_platform_id a, cl_ulong b, cl_uint c, cl_device_id *d, cl_uint *e), a, b,
      c, d, e)
PLAIN(clGetDeviceInfo, (cl_device_id a, cl_uint b, size_t c, void *d, size_t *e), a, b, c, d, e)
PLAIN(clBuildProgram,
      (cl_program a, cl_uint b, const cl_device_id *c, const char *d, void (*e)(cl_program, void *),
       void *f),
      a, b, c, d, e, f)
PLAIN(clGetProgramBuildInfo,
      (cl_program a, cl_device_id b, cl_uint c, size_t d, void *e, size_t *f), a, b, c, d, e, f)
PLAIN(clSetKernelArg, (cl_kernel a, cl_uint b, size_t c, const void *d), a, b, c, d)
PLAIN(clWaitForEvents, (cl_uint a, const cl_event *b), a, b)
PLAIN(clFlush, (cl_command_queue a), a)
PLAIN(clFinish, (cl_command_queue a), a)

ENQUEUE(clEnqueueReadBuffer,
        (cl_command_queue a, cl_mem b, cl_uint c, size_t d, size_t e, void *f, EVENT_PARAMETERS), a,
        b, c, d, e, f)
ENQUEUE(clEnqueueWriteBuffer,
        (cl_command_queue a, cl_mem b, cl_uint c, size_t d, size_t e, const void *f,
         EVENT_PARAMETERS),
        a, b, c, d, e, f)
ENQUEUE(clEnqueueCopyBuffer,
        (cl_command_queue a, cl_mem b, cl_mem c, size_t d, size_t e, size_t f, EVENT_PARAMETERS), a,
        b, c, d, e, f)
ENQUEUE(clEnqueueNDRangeKernel,
        (cl_command_queue a, cl_kernel b, cl_uint c, const size_t *d, const size_t *e,
         const size_t *f, EVENT_PARAMETERS),
        a, b, c, d, e, f)

CREATE(CONTEXTS, cl_context, clCreateContext,
       (const intptr_t *a, cl_uint b, const cl_device_id *c,
        void (*d)(const char *, const void *, size_t, void *), void *e, cl_int *code),
       a, b, c, d, e)
CREATE(QUEUES, cl_command_queue, clCreateCommandQueue,
       (cl_context a, cl_device_id b, cl_ulong c, cl_int *code), a, b, c)
CREATE(BUFFERS, cl_mem, clCreateBuffer, (cl_context a, cl_ulong b, size_t c, void *d, cl_int *code),
       a, b, c, d)
CREATE(PROGRAMS, cl_program, clCreateProgramWithSource,
       (cl_context a, cl_uint b, const char **c, const size_t *d, cl_int *code), a, b, c, d)
CREATE(KERNELS, cl_kernel, clCreateKernel, (cl_program a, const char *b, cl_int *code), a, b)

RELEASE(CONTEXTS, cl_context, clReleaseContext)
RELEASE(BUFFERS, cl_mem, clReleaseMemObject)
RELEASE(PROGRAMS, cl_program, clReleaseProgram)
RELEASE(EVENTS, cl_event, clReleaseEvent)

static void *faulty_clEnqueueMapBuffer(cl_command_queue a, cl_mem b, cl_uint c, cl_ulong d,
                                       size_t e, size_t f, EVENT_PARAMETERS, cl_int *code) {
    *code = CODE;
    return fails("clEnqueueMapBuffer")
               ? NULL
               : driver.clEnqueueMapBuffer(a, b, c, d, e, f, waits, list, event, code);
}

/* An entry point that is added to the table without a faulty_ wrapper here is a compile error. */
#define SUBSTITUTE(slot, result, function, ...)                                                    \
    if (address && strcmp(name, #function) == 0) {                                                 \
        *(void **)&driver.function = address;                                                      \
        return (void *)faulty_##function;                                                          \
    }

WRAP(void *, gs_library_symbol, void *library, const char *name) {
    void *address = __real_gs_library_symbol(library, name);
    if (!release_queue)
        *(void **)&release_queue = __real_gs_library_symbol(library, "clReleaseCommandQueue");
    GS_CL_FUNCTIONS(SUBSTITUTE)
    return address;
}

static gs_status reach(const char *site, const gs_device *device, gs_call *call) {
    return gs_cl_check(device->opencl, fails(site) ? CODE : CL_SUCCESS, site, call);
}

/* Any request might be the kernel's first, and its build can fail. */
WRAP(gs_status, gs_cl_find_kernel, gs_device *device, const char *name, const char *options,
     const gs_cl_kernel **kernel, gs_call *call) {
    GS_TRY(reach("finding a kernel", device, call));
    return __real_gs_cl_find_kernel(device, name, options, kernel, call);
}

WRAP(gs_status, gs_clblast_tune, gs_device *device, bool single, gs_call *call) {
    GS_TRY(reach("tuning CLBlast", device, call));
    return __real_gs_clblast_tune(device, single, call);
}

WRAP(gs_status, gs_clblast_multiply, gs_device *device, const gs_clblast_product *product,
     gs_call *call) {
    GS_TRY(reach("running CLBlast", device, call));
    return __real_gs_clblast_multiply(device, product, call);
}

void faults_rewind_devices(void) {
    const gs_opencl_devices *listing;
    gs_find_opencl_devices(&listing, &(gs_call){0});
    for (size_t i = 0; i < listing->count; i++) {
        gs_cl_device *device = listing->devices[i]->opencl;
        device->launches = (size_t)-3;
        memset(device->gemm_check_results, 0, sizeof device->gemm_check_results);
        if (device->upload_queue) {
            driver.clFinish(device->upload_queue);
            release_queue(device->upload_queue);
            faults.alive[QUEUES]--;
        }
        device->upload_queue = NULL;
    }
}
