/* Chooses the kernel for a matrix product on an OpenCL device. */
#ifndef GS_LINALG_OPENCL_GEMM_DISPATCH_H
#define GS_LINALG_OPENCL_GEMM_DISPATCH_H

#include "linalg/linalg.h"

/* "any", "thin", "tiled", "tensor" and "clblast", indexed by gs_gemm_kernel. */
extern const char *const gs_gemm_kernel_names[GS_GEMM_KERNEL_COUNT];

/* The choice depends on shapes and dtypes, never on entries. It may run a kernel's first-use
 * check. */
gs_gemm_kernel gs_choose_gemm_kernel(gs_workspace *w, const gs_product *product);

#endif
