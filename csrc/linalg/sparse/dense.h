/* A Schur complement that is stored and factored as a dense matrix, on the host or on an OpenCL
 * device. The factor is allocated from the arena, and is not NULL if it needs to be released. */
#ifndef GS_LINALG_SPARSE_DENSE_H
#define GS_LINALG_SPARSE_DENSE_H

#include "backend/device.h"
#include "linalg/sparse/complement.h"

gs_footprint gs_host_dense_footprint(const gs_structure *s);
gs_status gs_host_dense_new(gs_complement **factor, const gs_elimination *e, gs_arena *arena,
                            gs_call *call);

/* The order of S must not be 0. */
gs_footprint gs_device_dense_footprint(const gs_structure *s);
gs_status gs_device_dense_new(gs_complement **factor, const gs_elimination *e, gs_device *device,
                              gs_arena *arena, gs_call *call);

#endif
