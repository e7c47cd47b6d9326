/* A store owns buffers and host memory that are released together. It hands out copies of its
 * buffers' structs, which must not be released. */
#ifndef GS_DESIGN_LEVELS_STORE_H
#define GS_DESIGN_LEVELS_STORE_H

#include "array/dtype.h"
#include "backend/buffer.h"
#include "base/arena.h"

/* Set the first two fields, and zero the others. */
typedef struct {
    gs_device *device;
    gs_dtype dtype; /* the type of real values on the device: float64, or float32 if it has none */
    gs_arena arena;
    struct gs_stored_buffer *buffers;
} gs_store;

static inline gs_store gs_store_on(gs_device *device) {
    return (gs_store){.device = device, .dtype = device->has_float64 ? GS_FLOAT64 : GS_FLOAT32};
}

void gs_store_release(gs_store *store);

/* Allocates `count` elements of `size` bytes on the device. SIMD loads may read a little past
 * them. The buffer is empty if `count` is 0. */
gs_status gs_store_buffer(gs_store *store, size_t count, size_t size, gs_buffer *buffer,
                          gs_call *call);

static inline gs_status gs_store_reals(gs_store *store, size_t count, gs_buffer *buffer,
                                       gs_call *call) {
    return gs_store_buffer(store, count, gs_dtypes[store->dtype].size, buffer, call);
}

/* Allocates a long array on the host, which is not zeroed. Unlike an arena's memory, it has huge
 * pages, and is reused from call to call. `pointer` is the address of a pointer of any type. */
gs_status gs_store_array(gs_store *store, size_t count, size_t size, void *pointer, gs_call *call);

static inline gs_status gs_store_doubles(gs_store *store, size_t count, double **values,
                                         gs_call *call) {
    return gs_store_array(store, count, sizeof(double), (void *)values, call);
}

/* These let the device read host memory. The CPU reads it in place, so it must stay unchanged for
 * as long as the buffer is used. */
gs_status gs_share_indices(gs_store *store, const uint32_t *indices, size_t count,
                           gs_buffer *buffer, gs_call *call);
gs_status gs_share_reals(gs_store *store, const double *values, size_t count, gs_buffer *buffer,
                         gs_call *call);

/* Writes real values to a buffer, from its entry `first` on. */
gs_status gs_upload_reals(const gs_store *store, gs_buffer buffer, size_t first, size_t count,
                          const double *values, gs_call *call);

/* Sets `count` real values of a buffer to 0, from its entry `first` on. */
gs_status gs_clear_reals(const gs_store *store, gs_buffer buffer, size_t first, size_t count,
                         gs_call *call);

/* Reads the first `count` real values of a buffer. */
gs_status gs_download_reals(const gs_store *store, const gs_buffer *buffer, size_t count,
                            double *values, gs_call *call);

/* Calls `function(&scratch, ...)` with a temporary store on `device`, and returns its status from
 * the enclosing function. */
#define GS_RETURN_WITH_SCRATCH(device, function, ...)                                              \
    do {                                                                                           \
        gs_store scratch_store = gs_store_on(device);                                              \
        gs_status scratch_status = (function)(&scratch_store, __VA_ARGS__);                        \
        gs_store_release(&scratch_store);                                                          \
        return scratch_status;                                                                     \
    } while (0)

#endif
