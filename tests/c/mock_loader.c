/* An OpenCL loader with two GPUs that only describe themselves, for
 * tests/device/test_requirements.py. The first is the faster, and the environment sets its limits.
 * The second exists if MOCK_SECOND is set. */
#include <stdlib.h>
#include <string.h>

#include "backend/opencl/api.h"

static char handles[2];

static cl_int answer(const void *value, size_t size, size_t capacity, void *target,
                     size_t *written) {
    if (size > capacity)
        return -30;
    memcpy(target, value, size);
    if (written)
        *written = size;
    return CL_SUCCESS;
}

static const char *limit_from_environment(cl_device_id device, const char *name,
                                          const char *default_value) {
    const char *override = (char *)device == handles ? getenv(name) : NULL;
    return override ? override : default_value;
}

static const char *describe(cl_device_id device, cl_uint property) {
    switch (property) {
    case CL_DEVICE_NAME:
        return (char *)device == handles ? "Mock Fast" : "Mock Slow";
    case CL_DEVICE_OPENCL_C_VERSION:
        return limit_from_environment(device, "MOCK_LANGUAGE", "OpenCL C 1.2 ");
    case CL_DEVICE_COMPILER_AVAILABLE:
        return limit_from_environment(device, "MOCK_COMPILER", "1");
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return limit_from_environment(device, "MOCK_GROUP", "256");
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        return limit_from_environment(device, "MOCK_AXIS", "256");
    case CL_DEVICE_LOCAL_MEM_SIZE:
        return limit_from_environment(device, "MOCK_LOCAL", "32768");
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return (char *)device == handles ? "80" : "8";
    case CL_DEVICE_TYPE:
        return "4";
    default:
        return "1";
    }
}

cl_int clGetDeviceInfo(cl_device_id device, cl_uint property, size_t capacity, void *target,
                       size_t *written) {
    const char *text = describe(device, property);
    const uint64_t number = strtoull(text, NULL, 10);
    if (property == CL_DEVICE_NAME || property == CL_DRIVER_VERSION ||
        property == CL_DEVICE_OPENCL_C_VERSION)
        return *text ? answer(text, strlen(text) + 1, capacity, target, written) : -30;
    return answer(&number, sizeof number, capacity, target, written);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_uint property, size_t capacity, void *target,
                         size_t *written) {
    (void)platform, (void)property;
    return answer("Mock", sizeof "Mock", capacity, target, written);
}

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
    (void)capacity;
    *platforms = (cl_platform_id)handles;
    *count = 1;
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_ulong types, cl_uint capacity,
                      cl_device_id *devices, cl_uint *count) {
    (void)platform, (void)types, (void)capacity;
    *count = getenv("MOCK_SECOND") ? 2 : 1;
    for (cl_uint i = 0; i < *count; i++)
        devices[i] = (cl_device_id)(handles + i);
    return CL_SUCCESS;
}
