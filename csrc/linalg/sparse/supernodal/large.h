/* Large fronts, which run on the OpenCL device, or else on BLAS and LAPACK. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_LARGE_H
#define GS_LINALG_SPARSE_SUPERNODAL_LARGE_H

#include "backend/cpu/lapack.h"
#include "backend/device.h"
#include "linalg/sparse/supernodal/front.h"

typedef enum { GS_ON_HOST_LOOPS, GS_ON_LAPACK, GS_ON_DEVICE } gs_front_route;

/* A narrower front has too little arithmetic to repay a transfer, or BLAS's packing. */
enum { GS_LARGE_WIDTH = 512 };

/* Where a front is best run. One that does not fit on the device stays on the host. */
gs_front_route gs_route_of(const gs_device *device, size_t width, size_t height);

/* The memory that a front takes on the device. */
double gs_device_front_bytes(size_t width, size_t height);

/* Whether a front goes to the next two functions. A program may have no LAPACK. */
static inline bool gs_runs_as_large(const gs_device *device, gs_front f) {
    gs_front_route route =
        f.width < GS_LARGE_WIDTH ? GS_ON_HOST_LOOPS : gs_route_of(device, f.width, f.height);
    return route == GS_ON_DEVICE || (route == GS_ON_LAPACK && gs_lapack_is_loaded());
}

/* As `factor` and `invert` of gs_front_loops, but only for the thread that owns `call`. */
gs_status gs_factor_large(gs_device *device, gs_front f, gs_call *call);
gs_status gs_invert_large(gs_device *device, gs_front z, double *panel, gs_call *call);

#endif
