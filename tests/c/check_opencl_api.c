/* Compiles only if backend/opencl/api.h agrees with the Khronos headers. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>

#include "backend/opencl/api.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
GS_CL_CONSTANTS(SAME_VALUE)

#define SAME_FUNCTION(slot, result, name, ...)                                                     \
    _Static_assert(offsetof(cl_icd_dispatch, name) == (slot) * sizeof(void *), #name " moved");    \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
GS_CL_FUNCTIONS(SAME_FUNCTION)
