/* Compares a factor's size with the free memory of the host and of the device. */
#include "linalg/sparse/room.h"

#include <math.h>

#include "base/system.h"

enum { UNCHECKED_BYTES = 32 << 20 }; /* too little to be worth asking the system about */

gs_status gs_check_footprint(const gs_device *device, gs_footprint need, const char *part,
                             size_t order, gs_call *call) {
    double host = need.host > UNCHECKED_BYTES ? (double)gs_available_memory() : INFINITY;
    double room = (double)device->memory - (double)device->bytes_in_use;
    double buffer = (double)gs_max_buffer_bytes(device);
    const char *where = device->spec, *limit = "free";
    double bytes = need.device;
    if (need.host > host)
        bytes = need.host, room = host, where = "the host";
    else if (need.device <= room && need.largest_buffer > buffer)
        bytes = need.largest_buffer, room = buffer, limit = "as its largest buffer";
    if (bytes <= room)
        return GS_OK;
    double unit = bytes < 1e9 ? 1e6 : 1e9;
    const char *name = bytes < 1e9 ? "MB" : "GB";
    return GS_FAIL(call, GS_ERROR_MEMORY,
                   "the Cholesky factor has %s %zu, and needs %.1f %s on %s, which "
                   "has %.1f %s %s",
                   part, order, bytes / unit, name, where, room / unit, name, limit);
}

gs_status gs_check_dense_part(const gs_device *device, size_t least_order, gs_call *call) {
    gs_footprint need = {.host = 16 * (double)least_order * (double)least_order};
    return gs_check_footprint(device, need, "a dense part of order at least", least_order, call);
}
