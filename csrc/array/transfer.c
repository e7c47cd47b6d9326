/* Uploads, downloads and copies of arrays with any layout. */
#include "array/transfer.h"

#include "array/map.h"
#include "array/view.h"
#include "base/size.h"

/* A transfer in C order. It downloads to `target` if that is set, and otherwise uploads
 * `source`. */
typedef struct {
    gs_host_array source;
    char *target;
    const gs_array *packed; /* the array on the device */
    size_t first;           /* the flat index in the whole transfer at which `packed` starts */
} host_transfer;

static gs_status move_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    const host_transfer *transfer = context;
    gs_dtype dtype = transfer->packed->dtype;
    size_t size = gs_dtypes[dtype].size, count = bytes / size;
    size_t first = transfer->first + (offset - gs_array_byte_offset(transfer->packed)) / size;
    if (!transfer->target)
        return gs_host_read_parallel(&transfer->source, first, count, dtype, piece, call);
    const gs_host_array read = {piece, dtype, false, {1, {count}}, {(ptrdiff_t)size}};
    return gs_host_read_parallel(&read, 0, count, dtype, transfer->target + first * size, call);
}

static gs_status move_packed(const gs_array *packed, host_transfer *transfer, gs_call *call) {
    size_t size = gs_dtypes[packed->dtype].size;
    gs_stream stream = {gs_array_byte_offset(packed), gs_array_size(packed) * size, size,
                        move_piece, transfer};
    transfer->packed = packed;
    return transfer->target ? gs_buffer_consume(gs_array_buffer(packed), &stream, call)
                            : gs_buffer_produce(gs_array_buffer(packed), &stream, call);
}

static gs_status move_through_copy(const gs_array *slab, host_transfer *transfer, gs_call *call) {
    gs_array packed;
    GS_TRY(gs_array_create(&packed, gs_array_device(slab), slab->dtype, &slab->shape, NULL, call));
    gs_status status = transfer->target ? gs_map_copy(&packed, slab, call) : GS_OK;
    if (status == GS_OK)
        status = move_packed(&packed, transfer, call);
    if (status == GS_OK && !transfer->target)
        status = gs_map_copy(slab, &packed, call);
    gs_array_release(&packed);
    return status;
}

/* A view that is not packed is moved a slab (a range of its elements in C order) at a time, so that
 * the temporary copy fits on a nearly full device. */
static gs_status move(const gs_array *view, host_transfer *transfer, gs_call *call) {
    if (gs_view_is_packed(view))
        return move_packed(view, transfer, call);
    size_t bytes = gs_min(4 * GS_PIECE_BYTES, gs_array_device(view)->memory / 64);
    size_t max_elements = gs_divide_up(bytes, gs_dtypes[view->dtype].size);
    for (transfer->first = 0; transfer->first < gs_array_size(view);) {
        gs_array slab = *view;
        gs_view_cut_slab(&slab, transfer->first, max_elements);
        GS_TRY(move_through_copy(&slab, transfer, call));
        transfer->first += gs_array_size(&slab);
    }
    return GS_OK;
}

gs_status gs_array_upload(const gs_array *target, const gs_host_array *source, gs_call *call) {
    if (gs_array_size(target) == 0)
        return GS_OK;
    host_transfer transfer = {.source = *source};
    gs_host_merge_axes(&transfer.source);
    return gs_array_mark_written(target, move(target, &transfer, call));
}

gs_status gs_array_from_host(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_host_array *source, gs_call *call) {
    GS_TRY(gs_array_create(array, device, dtype, &source->shape, NULL, call));
    return gs_array_release_on_failure(array, gs_array_upload(array, source, call));
}

gs_status gs_array_download(const gs_array *array, void *target, gs_call *call) {
    if (gs_array_size(array) == 0)
        return GS_OK;
    if (gs_array_device(array)->opencl)
        return move(array, &(host_transfer){.target = target}, call);
    gs_host_array host;
    gs_view_on_host(array, &host);
    gs_host_merge_axes(&host);
    return gs_host_read_parallel(&host, 0, gs_array_size(array), array->dtype, target, call);
}

/* A copy in one step. It can change the dtype only within a device. A source that is not packed
 * must stay on its device or go to the CPU. */
static gs_status copy_once(gs_array *array, gs_device *device, gs_dtype dtype,
                           const gs_array *source, gs_call *call) {
    GS_TRY(gs_array_create(array, device, dtype, &source->shape, NULL, call));
    if (!device->opencl && device != gs_array_device(source))
        return gs_array_release_on_failure(
            array, gs_array_download(source, gs_array_address(array, 0), call));
    if (dtype != source->dtype || !gs_view_is_packed(source))
        return gs_array_release_on_failure(array, gs_map_copy(array, source, call));
    return gs_array_release_on_failure(array, gs_buffer_copy(gs_array_buffer(array),
                                                             gs_array_buffer(source),
                                                             gs_array_byte_offset(source), call));
}

/* Copies between devices. A conversion to float64 runs on the destination, and any other on the
 * source's device, because only that device is certain to support both dtypes. */
static gs_status copy_across(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_array *source, gs_call *call) {
    if (!device->opencl && dtype == source->dtype)
        return copy_once(array, device, dtype, source, call);
    gs_dtype transfer_dtype = dtype == GS_FLOAT64 ? source->dtype : dtype;
    gs_array packed = {0}, moved = {0};
    gs_status status = transfer_dtype == source->dtype ? gs_array_pack(&packed, source, call)
                                                       : copy_once(&packed, gs_array_device(source),
                                                                   transfer_dtype, source, call);
    if (status == GS_OK)
        status = copy_once(transfer_dtype == dtype ? array : &moved, device, transfer_dtype,
                           &packed, call);
    gs_array_release(&packed);
    if (status == GS_OK && transfer_dtype != dtype)
        status = copy_once(array, device, dtype, &moved, call);
    gs_array_release(&moved);
    return status;
}

gs_status gs_array_copy(gs_array *array, gs_device *device, gs_dtype dtype, const gs_array *source,
                        gs_call *call) {
    array->storage = NULL;
    if (!gs_array_device(source)->opencl) {
        gs_host_array host;
        gs_view_on_host(source, &host);
        return gs_array_from_host(array, device, dtype, &host, call);
    }
    return (device == gs_array_device(source) ? copy_once : copy_across)(array, device, dtype,
                                                                         source, call);
}

gs_status gs_array_pack(gs_array *array, const gs_array *source, gs_call *call) {
    if (!gs_view_is_packed(source))
        return copy_once(array, gs_array_device(source), source->dtype, source, call);
    gs_array_retain(array, source);
    return GS_OK;
}

gs_status gs_array_reshape(gs_array *array, const gs_array *source, const gs_shape *shape,
                           gs_call *call) {
    gs_array_retain(array, source);
    if (gs_view_reshape(array, shape))
        return GS_OK;
    gs_array_release(array);
    GS_TRY(gs_array_pack(array, source, call));
    gs_view_reshape(array, shape);
    return GS_OK;
}

typedef struct {
    const double *values;
    size_t first;
    gs_dtype dtype;
} upload;

static gs_status convert_piece(void *context, void *piece, size_t offset, size_t bytes,
                               gs_call *call) {
    (void)call;
    const upload *u = context;
    size_t size = gs_dtypes[u->dtype].size;
    gs_convert(gs_packed_run(u->values + (offset / size - u->first), GS_FLOAT64), bytes / size,
               u->dtype, piece);
    return GS_OK;
}

gs_status gs_upload_doubles(gs_buffer *buffer, gs_dtype dtype, size_t first, size_t count,
                            const double *values, gs_call *call) {
    size_t size = gs_dtypes[dtype].size;
    if (dtype == GS_FLOAT64 && first == 0)
        return gs_buffer_upload(buffer, values, count * size, call);
    gs_stream stream = {first * size, count * size, size, convert_piece,
                        &(upload){values, first, dtype}};
    return gs_buffer_produce(buffer, &stream, call);
}
