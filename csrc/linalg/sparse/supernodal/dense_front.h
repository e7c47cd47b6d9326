/* Factors and inverts one front of any size, where that is fastest. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_DENSE_FRONT_H
#define GS_LINALG_SPARSE_SUPERNODAL_DENSE_FRONT_H

#include "backend/device.h"
#include "linalg/sparse/supernodal/front.h"

const gs_front_loops *gs_host_front_loops(void);

typedef enum { GS_ON_HOST_LOOPS, GS_ON_LAPACK, GS_ON_DEVICE } gs_front_route;

/* Where a front is best run. One that does not fit on the device stays on the host, and a program
 * without LAPACK uses the host's loops instead. */
gs_front_route gs_route_of(const gs_device *device, size_t width, size_t height);

/* The memory that a front takes on the device. */
double gs_device_front_bytes(size_t width, size_t height);

/* As `factor` and `invert` of gs_front_loops, for a front that is not tiny. `call` may be NULL only
 * if the route is GS_ON_HOST_LOOPS. A pivot that is not positive leaves a diagonal entry whose
 * logarithm is not finite. The panel's upper triangle is not used, and the panel is not changed. */
gs_status gs_factor_front(gs_device *device, gs_front f, gs_call *call);
gs_status gs_invert_front(gs_device *device, gs_front z, double *panel, gs_call *call);

#endif
