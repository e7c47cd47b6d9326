/* Finding OpenCL platforms at run time. */
#ifndef GS_BACKEND_OPENCL_LOADER_H
#define GS_BACKEND_OPENCL_LOADER_H

#include <stdbool.h>

#include "backend/opencl/api.h"

enum { GS_CL_MAX_PLATFORMS = 16 };

typedef struct {
    gs_cl_api api;
    cl_int code; /* what listing them gave */
    size_t count;
    cl_platform_id ids[GS_CL_MAX_PLATFORMS];
} gs_cl_platforms;

/* The platforms registered with the system's ICD loader. False if there is no loader. */
bool gs_cl_registered_platforms(gs_cl_platforms *platforms);

/* The platforms of NVIDIA's driver, opened directly. Containers often have the driver but no vendor
 * file, or no loader at all. False if there is no such driver. */
bool gs_cl_nvidia_platforms(gs_cl_platforms *platforms);

#endif
