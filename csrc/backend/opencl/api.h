/* The subset of OpenCL 1.2 that the project uses, declared here so that building needs no SDK.
 * tests/c/check_opencl_api.c checks these tables against the Khronos headers. */
#ifndef GS_BACKEND_OPENCL_API_H
#define GS_BACKEND_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_ulong;
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;

/* ENTRY(name, value) */
#define GS_CL_CONSTANTS(ENTRY)                                                                     \
    ENTRY(CL_SUCCESS, 0)                                                                           \
    ENTRY(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                    \
    ENTRY(CL_OUT_OF_RESOURCES, -5)                                                                 \
    ENTRY(CL_OUT_OF_HOST_MEMORY, -6)                                                               \
    ENTRY(CL_INVALID_WORK_GROUP_SIZE, -54)                                                         \
    ENTRY(CL_DEVICE_TYPE_CPU, 1 << 1)                                                              \
    ENTRY(CL_DEVICE_TYPE_GPU, 1 << 2)                                                              \
    ENTRY(CL_DEVICE_TYPE_ACCELERATOR, 1 << 3)                                                      \
    ENTRY(CL_MEM_READ_WRITE, 1 << 0)                                                               \
    ENTRY(CL_MEM_ALLOC_HOST_PTR, 1 << 4)                                                           \
    ENTRY(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)                                             \
    ENTRY(CL_MAP_READ, 1 << 0)                                                                     \
    ENTRY(CL_MAP_WRITE, 1 << 1)                                                                    \
    ENTRY(CL_PLATFORM_NAME, 0x0902)                                                                \
    ENTRY(CL_DEVICE_TYPE, 0x1000)                                                                  \
    ENTRY(CL_DEVICE_VENDOR_ID, 0x1001)                                                             \
    ENTRY(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                                     \
    ENTRY(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                   \
    ENTRY(CL_DEVICE_MAX_WORK_ITEM_SIZES, 0x1005)                                                   \
    ENTRY(CL_DEVICE_MAX_CLOCK_FREQUENCY, 0x100C)                                                   \
    ENTRY(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                                    \
    ENTRY(CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017)                                                    \
    ENTRY(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                                                      \
    ENTRY(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                                                       \
    ENTRY(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                        \
    ENTRY(CL_DEVICE_COMPILER_AVAILABLE, 0x1028)                                                    \
    ENTRY(CL_DEVICE_NAME, 0x102B)                                                                  \
    ENTRY(CL_DRIVER_VERSION, 0x102D)                                                               \
    ENTRY(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)                                                      \
    ENTRY(CL_DEVICE_HOST_UNIFIED_MEMORY, 0x1035)                                                   \
    ENTRY(CL_DEVICE_OPENCL_C_VERSION, 0x103D)                                                      \
    ENTRY(CL_CONTEXT_PLATFORM, 0x1084)                                                             \
    ENTRY(CL_PROGRAM_BUILD_LOG, 0x1183)

/* The last three parameters of every clEnqueue function. */
#define GS_CL_EVENTS cl_uint, const cl_event *, cl_event *

/* ENTRY(slot in a driver's dispatch table, return type, name, parameters...) */
#define GS_CL_FUNCTIONS(ENTRY)                                                                     \
    ENTRY(0, cl_int, clGetPlatformIDs, cl_uint, cl_platform_id *, cl_uint *)                       \
    ENTRY(1, cl_int, clGetPlatformInfo, cl_platform_id, cl_uint, size_t, void *, size_t *)         \
    ENTRY(2, cl_int, clGetDeviceIDs, cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *) \
    ENTRY(3, cl_int, clGetDeviceInfo, cl_device_id, cl_uint, size_t, void *, size_t *)             \
    ENTRY(4, cl_context, clCreateContext, const intptr_t *, cl_uint, const cl_device_id *,         \
          void (*)(const char *, const void *, size_t, void *), void *, cl_int *)                  \
    ENTRY(7, cl_int, clReleaseContext, cl_context)                                                 \
    ENTRY(9, cl_command_queue, clCreateCommandQueue, cl_context, cl_device_id, cl_ulong, cl_int *) \
    ENTRY(14, cl_mem, clCreateBuffer, cl_context, cl_ulong, size_t, void *, cl_int *)              \
    ENTRY(18, cl_int, clReleaseMemObject, cl_mem)                                                  \
    ENTRY(26, cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **,           \
          const size_t *, cl_int *)                                                                \
    ENTRY(29, cl_int, clReleaseProgram, cl_program)                                                \
    ENTRY(30, cl_int, clBuildProgram, cl_program, cl_uint, const cl_device_id *, const char *,     \
          void (*)(cl_program, void *), void *)                                                    \
    ENTRY(33, cl_int, clGetProgramBuildInfo, cl_program, cl_device_id, cl_uint, size_t, void *,    \
          size_t *)                                                                                \
    ENTRY(34, cl_kernel, clCreateKernel, cl_program, const char *, cl_int *)                       \
    ENTRY(38, cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *)                    \
    ENTRY(41, cl_int, clWaitForEvents, cl_uint, const cl_event *)                                  \
    ENTRY(44, cl_int, clReleaseEvent, cl_event)                                                    \
    ENTRY(46, cl_int, clFlush, cl_command_queue)                                                   \
    ENTRY(47, cl_int, clFinish, cl_command_queue)                                                  \
    ENTRY(48, cl_int, clEnqueueReadBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t,      \
          void *, GS_CL_EVENTS)                                                                    \
    ENTRY(49, cl_int, clEnqueueWriteBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t,     \
          const void *, GS_CL_EVENTS)                                                              \
    ENTRY(50, cl_int, clEnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t,       \
          size_t, GS_CL_EVENTS)                                                                    \
    ENTRY(56, void *, clEnqueueMapBuffer, cl_command_queue, cl_mem, cl_uint, cl_ulong, size_t,     \
          size_t, GS_CL_EVENTS, cl_int *)                                                          \
    ENTRY(59, cl_int, clEnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint,                \
          const size_t *, const size_t *, const size_t *, GS_CL_EVENTS)

#ifndef CL_SUCCESS /* check_opencl_api.c includes the Khronos headers first */
#define GS_CL_ENUMERATOR(name, value) name = (value),
enum { GS_CL_CONSTANTS(GS_CL_ENUMERATOR) };
#endif

#define GS_CL_MEMBER(slot, result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
    GS_CL_FUNCTIONS(GS_CL_MEMBER)
} gs_cl_api;

#endif
