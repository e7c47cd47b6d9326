/* Refusing a factor that will not fit in memory, before it is allocated. */
#ifndef GS_LINALG_SPARSE_ROOM_H
#define GS_LINALG_SPARSE_ROOM_H

#include "backend/device.h"

/* Bytes at the peak of a factorisation and a selected inverse. */
typedef struct {
    double host, device, largest_buffer;
} gs_footprint;

/* Fails with GS_ERROR_MEMORY, and gives both sizes. `part` and `order` describe what needs the
 * memory, as in "a dense part of order". */
gs_status gs_check_footprint(const gs_device *device, gs_footprint need, const char *part,
                             size_t order, gs_call *call);

/* The same, for the host's copies of a dense part and of its inverse. */
gs_status gs_check_dense_part(const gs_device *device, size_t least_order, gs_call *call);

#endif
