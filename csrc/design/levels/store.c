/* Keeps a store's buffers in a list, and moves real values between the host and the device. */
#include "design/levels/store.h"

#include <string.h>

#include "array/convert.h"
#include "array/transfer.h"
#include "base/size.h"
#include "base/system.h"

struct gs_stored_buffer {
    gs_buffer buffer;
    struct gs_stored_buffer *next;
};

void gs_store_release(gs_store *store) {
    for (struct gs_stored_buffer *item = store->buffers; item; item = item->next)
        gs_buffer_release(&item->buffer);
    store->buffers = NULL;
    gs_arena_free(&store->arena);
}

static gs_status allocate(gs_store *store, gs_device *device, size_t count, size_t size,
                          gs_buffer *buffer, gs_call *call) {
    struct gs_stored_buffer *item = gs_arena_alloc(&store->arena, 1, sizeof *item);
    GS_TRY(gs_arena_check(&store->arena, call));
    size_t bytes = gs_size_product(count, size), padded = gs_max(bytes, bytes + GS_ALIGNMENT);
    GS_TRY(gs_buffer_allocate(&item->buffer, device, padded, call));
    if (!device->opencl)
        memset((char *)item->buffer.handle + bytes, 0, GS_ALIGNMENT);
    item->next = store->buffers;
    store->buffers = item;
    *buffer = item->buffer;
    return GS_OK;
}

gs_status gs_store_buffer(gs_store *store, size_t count, size_t size, gs_buffer *buffer,
                          gs_call *call) {
    *buffer = (gs_buffer){0};
    return count ? allocate(store, store->device, count, size, buffer, call) : GS_OK;
}

gs_status gs_store_array(gs_store *store, size_t count, size_t size, void *pointer, gs_call *call) {
    gs_device *cpu;
    gs_buffer buffer;
    GS_TRY(gs_cpu_device(&cpu, call));
    GS_TRY(allocate(store, cpu, count, size, &buffer, call));
    memcpy(pointer, (const void *)&buffer.handle, sizeof buffer.handle);
    return GS_OK;
}

static gs_status share(gs_store *store, const void *data, size_t bytes, gs_buffer *buffer,
                       gs_call *call) {
    if (!store->device->opencl) {
        *buffer = (gs_buffer){store->device, bytes, bytes ? (void *)data : NULL, false};
        return GS_OK;
    }
    GS_TRY(gs_store_buffer(store, bytes, 1, buffer, call));
    return gs_buffer_upload(buffer, data, bytes, call);
}

gs_status gs_share_indices(gs_store *store, const uint32_t *indices, size_t count,
                           gs_buffer *buffer, gs_call *call) {
    return share(store, indices, count * sizeof *indices, buffer, call);
}

gs_status gs_upload_reals(const gs_store *store, gs_buffer buffer, size_t first, size_t count,
                          const double *values, gs_call *call) {
    return gs_upload_doubles(&buffer, store->dtype, first, count, values, call);
}

gs_status gs_share_reals(gs_store *store, const double *values, size_t count, gs_buffer *buffer,
                         gs_call *call) {
    if (store->dtype == GS_FLOAT64)
        return share(store, values, count * sizeof *values, buffer, call);
    GS_TRY(gs_store_reals(store, count, buffer, call));
    return gs_upload_reals(store, *buffer, 0, count, values, call);
}

static gs_status fill_zeros(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    (void)context, (void)offset, (void)call;
    memset(piece, 0, bytes);
    return GS_OK;
}

gs_status gs_clear_reals(const gs_store *store, gs_buffer buffer, size_t first, size_t count,
                         gs_call *call) {
    size_t size = gs_dtypes[store->dtype].size;
    gs_stream stream = {first * size, count * size, size, fill_zeros, NULL};
    return count ? gs_buffer_produce(&buffer, &stream, call) : GS_OK;
}

static gs_status widen_piece(void *values, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    (void)call;
    gs_convert(gs_packed_run(piece, GS_FLOAT32), bytes / sizeof(float), GS_FLOAT64,
               (double *)values + offset / sizeof(float));
    return GS_OK;
}

gs_status gs_download_reals(const gs_store *store, const gs_buffer *buffer, size_t count,
                            double *values, gs_call *call) {
    if (store->dtype == GS_FLOAT64)
        return gs_buffer_download(buffer, values, count * sizeof *values, call);
    gs_stream stream = {0, count * sizeof(float), sizeof(float), widen_piece, values};
    return gs_buffer_consume(buffer, &stream, call);
}
