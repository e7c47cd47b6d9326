/* Finding OpenCL platforms at run time. */
#ifndef GS_BACKEND_OPENCL_LOADER_H
#define GS_BACKEND_OPENCL_LOADER_H

#include <stdbool.h>

#include "backend/opencl/api.h"

enum { GS_CL_MAX_PLATFORMS = 16 };

typedef struct {
    gs_cl_api api;
    cl_int code; /* the error code from listing the platforms */
    size_t count;
    cl_platform_id ids[GS_CL_MAX_PLATFORMS];
} gs_cl_platforms;

/* Lists the platforms registered with the system's OpenCL loader. Returns false if there is no
 * loader. */
bool gs_cl_registered_platforms(gs_cl_platforms *platforms);

/* Lists the platforms of NVIDIA's driver by opening it directly. Containers often have the driver
 * but lack the loader, or the file that registers the driver with it. Returns false if the driver
 * is absent. */
bool gs_cl_nvidia_platforms(gs_cl_platforms *platforms);

#endif
