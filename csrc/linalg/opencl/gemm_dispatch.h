/* Which way an OpenCL device multiplies. */
#ifndef GS_LINALG_OPENCL_GEMM_DISPATCH_H
#define GS_LINALG_OPENCL_GEMM_DISPATCH_H

#include "linalg/linalg.h"

/* "thin", "tiled", "tensor" and "clblast", by gs_path. */
extern const char *const gs_path_names[GS_PATH_COUNT];

/* It reads shapes and types, and no entry. It may run a first-use check. */
gs_path gs_choose_path(gs_workspace *w, const gs_product *product);

#endif
