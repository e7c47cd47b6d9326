/* Large fronts, which run on the OpenCL device, or else on BLAS and LAPACK. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_LARGE_H
#define GS_LINALG_SPARSE_SUPERNODAL_LARGE_H

#include "backend/device.h"
#include "linalg/host/blas.h"
#include "linalg/sparse/supernodal/front.h"

/* A narrower front has too little arithmetic to repay its transfer. */
enum { GS_LARGE_WIDTH = 512 };

static inline bool gs_is_large(size_t width, size_t height) {
    return width >= GS_LARGE_WIDTH && height >= GS_BLAS_ORDER;
}

/* The memory that a large front needs besides its own, where it runs. */
double gs_large_front_bytes(size_t width, size_t height);

/* Whether a large front runs on `device`. One that does not fit there stays on the host. */
bool gs_is_offloaded(const gs_device *device, size_t width, size_t height);

/* Whether the next two functions may be called. They need the device or LAPACK. */
bool gs_runs_as_large(const gs_device *device, gs_front f);

/* As `factor` and `invert` of gs_front_loops, but only for the thread that owns `call`. */
gs_status gs_factor_large(gs_device *device, gs_front f, gs_call *call);
gs_status gs_invert_large(gs_device *device, gs_front z, double *panel, gs_call *call);

#endif
