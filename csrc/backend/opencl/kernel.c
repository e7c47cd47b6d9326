/* Compiles, caches and launches OpenCL kernels. */
#include "backend/opencl/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/opencl/context.h"

struct gs_cl_kernel {
    struct gs_cl_kernel *next;
    gs_cl_device *device;
    const gs_kernel_source *source;
    cl_kernel handle;
    char options[];
};

static gs_status report_build_failure(gs_cl_device *device, cl_program program, const char *name,
                                      cl_int code, gs_call *call) {
    const gs_cl_api *api = device->api;
    size_t size = 0;
    api->clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        api->clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    gs_set_message(call, "%s (%s) could not build the kernel %s (OpenCL error %d): %s",
                   device->common.spec, device->common.name, name, (int)code, log ? log : "");
    free(log);
    return GS_ERROR_DEVICE;
}

static gs_status compile(gs_cl_kernel *kernel, gs_call *call) {
    gs_cl_device *device = kernel->device;
    const gs_cl_api *api = device->api;
    const char *name = kernel->source->name, *text = kernel->source->text;
    cl_int code;
    cl_program program = api->clCreateProgramWithSource(device->context, 1, &text, NULL, &code);
    GS_TRY(gs_cl_check(device, code, "creating a program", call));

    char options[512];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DGS_HAS_FLOAT64=%d -DGS_NVIDIA=%d %s%s",
             device->common.has_float64, device->is_nvidia, kernel->options,
             device->flushes_subnormals ? " -cl-denorms-are-zero" : "");
    gs_status status;
    code = api->clBuildProgram(program, 1, &device->id, options, NULL, NULL);
    if (code == CL_SUCCESS) {
        kernel->handle = api->clCreateKernel(program, name, &code);
        status = gs_cl_check(device, code, "creating a kernel", call);
    } else if (gs_cl_out_of_memory(code)) {
        status = gs_cl_check(device, code, "building a kernel", call);
    } else {
        status = report_build_failure(device, program, name, code, call);
    }
    api->clReleaseProgram(program); /* the kernel keeps it alive */
    return status;
}

static gs_status add_kernel(gs_cl_device *device, size_t bucket, const char *name,
                            const char *options, gs_call *call) {
    const gs_kernel_source *source = gs_kernel_sources;
    while (source->name && strcmp(source->name, name) != 0)
        source++;
    if (!source->name)
        return GS_FAIL(call, GS_ERROR_DEVICE, "this build of gpustat has no kernel %s", name);

    size_t option_bytes = strlen(options) + 1;
    gs_cl_kernel *kernel = malloc(sizeof *kernel + option_bytes);
    if (!kernel)
        return gs_cl_check(device, CL_OUT_OF_HOST_MEMORY, "creating a kernel", call);
    *kernel = (gs_cl_kernel){device->kernels[bucket], device, source, NULL};
    memcpy(kernel->options, options, option_bytes);
    gs_status status = compile(kernel, call);
    if (status == GS_OK)
        device->kernels[bucket] = kernel;
    else
        free(kernel);
    return status;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = 31 * hash + (unsigned char)*text;
    return hash;
}

static const gs_cl_kernel *look_up(const gs_cl_kernel *list, const char *name,
                                   const char *options) {
    while (list && (strcmp(list->source->name, name) != 0 || strcmp(list->options, options) != 0))
        list = list->next;
    return list;
}

gs_status gs_cl_find_kernel(gs_device *device, const char *name, const char *options,
                            const gs_cl_kernel **kernel, gs_call *call) {
    gs_cl_device *opencl = device->opencl;
    GS_TRY(gs_cl_ready(opencl, call));
    size_t bucket = gs_cl_bucket(hash_text(hash_text(0, name), options));
    *kernel = look_up(opencl->kernels[bucket], name, options);
    if (*kernel)
        return GS_OK;
    gs_lock(&opencl->build_lock);
    gs_status status = GS_OK;
    if (!look_up(opencl->kernels[bucket], name, options)) /* another thread may have built it */
        status = add_kernel(opencl, bucket, name, options, call);
    gs_unlock(&opencl->build_lock);
    *kernel = look_up(opencl->kernels[bucket], name, options);
    return status;
}

/* Every MILESTONE_SPACING-th launch is a milestone, at which the host waits for the previous
 * milestone. This bounds the queue in a loop that never reads a result, without leaving the device
 * idle. */
enum { MILESTONE_SPACING = 256 };

static cl_int pass_milestone(gs_cl_device *device, cl_event previous) {
    cl_int code = device->api->clFlush(device->queue);
    if (previous && code == CL_SUCCESS)
        code = device->api->clWaitForEvents(1, &previous);
    if (previous)
        device->api->clReleaseEvent(previous);
    return code;
}

gs_status gs_cl_launch(const gs_cl_kernel *kernel, size_t groups, const gs_cl_argument *arguments,
                       size_t argument_count, gs_call *call) {
    gs_cl_device *device = kernel->device;
    const gs_cl_api *api = device->api;
    const size_t group_size = GS_GROUP_SIZE, items = groups * group_size;
    cl_int code = CL_SUCCESS;
    cl_event reached = NULL, previous = NULL;
    gs_lock(&device->lock);
    for (cl_uint i = 0; i < argument_count && code == CL_SUCCESS; i++)
        code = api->clSetKernelArg(kernel->handle, i, arguments[i].size, arguments[i].value);
    bool is_milestone = ++device->launches % MILESTONE_SPACING == 0;
    if (code == CL_SUCCESS)
        code = api->clEnqueueNDRangeKernel(device->queue, kernel->handle, 1, NULL, &items,
                                           &group_size, 0, NULL, is_milestone ? &reached : NULL);
    if (reached) {
        previous = device->milestone;
        device->milestone = reached;
    }
    gs_unlock(&device->lock);
    if (reached)
        code = pass_milestone(device, previous);
    if (code == CL_SUCCESS)
        return GS_OK;
    /* A kernel's maximum work-group size may be smaller than the device's. */
    char action[160];
    snprintf(action, sizeof action, "launching %s%s", kernel->source->name,
             code == CL_INVALID_WORK_GROUP_SIZE
                 ? ", whose work-groups are too large for it; use device='cpu'"
                 : "");
    return gs_cl_check(device, code, action, call);
}

size_t gs_cl_argument_bytes(const gs_device *device) {
    return device->opencl->argument_bytes;
}
