#include "array/transfer.h"

#include "array/map.h"
#include "array/view.h"

/* The host's side of a streamed transfer to or from a packed array. */
typedef struct {
    const gs_array *array;
    gs_host_array source;
    char *target;
} host_side;

static gs_status stream_array(host_side *side,
                              gs_status (*visit)(void *, void *, size_t, size_t, gs_call *),
                              gs_call *call) {
    const gs_array *array = side->array;
    size_t size = gs_dtypes[array->dtype].size;
    gs_stream stream = {gs_array_byte_offset(array), gs_array_size(array) * size, size, visit,
                        side};
    return side->target ? gs_buffer_consume(gs_array_buffer(array), &stream, call)
                        : gs_buffer_produce(gs_array_buffer(array), &stream, call);
}

static gs_status fill_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    const host_side *side = context;
    gs_dtype dtype = side->array->dtype;
    size_t size = gs_dtypes[dtype].size,
           first = (offset - gs_array_byte_offset(side->array)) / size;
    return gs_host_read_parallel(&side->source, first, bytes / size, dtype, piece, call);
}

gs_status gs_array_upload(const gs_array *target, const gs_host_array *source, gs_call *call) {
    if (gs_array_size(target) == 0)
        return GS_OK;
    host_side side = {target, *source, NULL};
    gs_host_merge_axes(&side.source);
    return gs_array_written(target, stream_array(&side, fill_piece, call));
}

gs_status gs_array_from_host(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_host_array *source, gs_call *call) {
    GS_TRY(gs_array_create(array, device, dtype, &source->shape, NULL, call));
    return gs_array_settle(array, gs_array_upload(array, source, call));
}

static gs_status save_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    const host_side *side = context;
    gs_dtype dtype = side->array->dtype;
    size_t size = gs_dtypes[dtype].size;
    const gs_host_array packed = {piece, dtype, false, {1, {bytes / size}}, {(ptrdiff_t)size}};
    return gs_host_read_parallel(&packed, 0, bytes / size, dtype,
                                 side->target + (offset - gs_array_byte_offset(side->array)), call);
}

gs_status gs_array_download(const gs_array *array, void *target, gs_call *call) {
    if (gs_array_size(array) == 0)
        return GS_OK;
    if (!gs_array_device(array)->opencl) {
        gs_host_array host;
        gs_view_on_host(array, &host);
        gs_host_merge_axes(&host);
        return gs_host_read_parallel(&host, 0, gs_array_size(array), array->dtype, target, call);
    }
    gs_array packed;
    GS_TRY(gs_array_pack(&packed, array, call));
    gs_status status =
        stream_array(&(host_side){.array = &packed, .target = target}, save_piece, call);
    gs_array_release(&packed);
    return status;
}

/* A source that is not packed, or changes type, must stay on its device. */
static gs_status copy_once(gs_array *array, gs_device *device, gs_dtype dtype,
                           const gs_array *source, gs_call *call) {
    GS_TRY(gs_array_create(array, device, dtype, &source->shape, NULL, call));
    if (dtype != source->dtype || !gs_view_is_packed(source))
        return gs_array_settle(array, gs_map_copy(array, source, call));
    return gs_array_settle(array, gs_buffer_copy(gs_array_buffer(array), gs_array_buffer(source),
                                                 gs_array_byte_offset(source), call));
}

/* Converts on the side that is sure to have both types. */
static gs_status copy_across(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_array *source, gs_call *call) {
    gs_dtype sent = dtype == GS_FLOAT64 ? source->dtype : dtype;
    gs_array packed = {0}, moved = {0};
    gs_status status = sent == source->dtype
                           ? gs_array_pack(&packed, source, call)
                           : copy_once(&packed, gs_array_device(source), sent, source, call);
    if (status == GS_OK)
        status = copy_once(sent == dtype ? array : &moved, device, sent, &packed, call);
    gs_array_release(&packed);
    if (status == GS_OK && sent != dtype)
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
