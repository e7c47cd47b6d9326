#include "array/transfer.h"

#include "array/map.h"
#include "array/view.h"
#include "base/size.h"

/* The host's side of a transfer, in C order: an array to read, or else memory to fill. */
typedef struct {
    gs_host_array source;
    char *target;
    const gs_array *packed; /* the device's side */
    size_t first;           /* the element that `packed` starts with */
} host_side;

static gs_status move_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    const host_side *side = context;
    gs_dtype dtype = side->packed->dtype;
    size_t size = gs_dtypes[dtype].size, count = bytes / size;
    size_t first = side->first + (offset - gs_array_byte_offset(side->packed)) / size;
    if (!side->target)
        return gs_host_read_parallel(&side->source, first, count, dtype, piece, call);
    const gs_host_array read = {piece, dtype, false, {1, {count}}, {(ptrdiff_t)size}};
    return gs_host_read_parallel(&read, 0, count, dtype, side->target + first * size, call);
}

static gs_status move_packed(const gs_array *packed, host_side *side, gs_call *call) {
    size_t size = gs_dtypes[packed->dtype].size;
    gs_stream stream = {gs_array_byte_offset(packed), gs_array_size(packed) * size, size,
                        move_piece, side};
    side->packed = packed;
    return side->target ? gs_buffer_consume(gs_array_buffer(packed), &stream, call)
                        : gs_buffer_produce(gs_array_buffer(packed), &stream, call);
}

static gs_status move_through_copy(const gs_array *slab, host_side *side, gs_call *call) {
    gs_array packed;
    GS_TRY(gs_array_create(&packed, gs_array_device(slab), slab->dtype, &slab->shape, NULL, call));
    gs_status status = side->target ? gs_map_copy(&packed, slab, call) : GS_OK;
    if (status == GS_OK)
        status = move_packed(&packed, side, call);
    if (status == GS_OK && !side->target)
        status = gs_map_copy(slab, &packed, call);
    gs_array_release(&packed);
    return status;
}

/* A view that is not packed goes a slab at a time, so that a nearly full device can still move it.
 */
static gs_status move(const gs_array *view, host_side *side, gs_call *call) {
    if (gs_view_is_packed(view))
        return move_packed(view, side, call);
    size_t bytes = gs_min(4 * GS_PIECE_BYTES, gs_array_device(view)->memory / 64);
    size_t most = gs_divide_up(bytes, gs_dtypes[view->dtype].size);
    for (side->first = 0; side->first < gs_array_size(view);) {
        gs_array slab = *view;
        gs_view_cut_slab(&slab, side->first, most);
        GS_TRY(move_through_copy(&slab, side, call));
        side->first += gs_array_size(&slab);
    }
    return GS_OK;
}

gs_status gs_array_upload(const gs_array *target, const gs_host_array *source, gs_call *call) {
    if (gs_array_size(target) == 0)
        return GS_OK;
    host_side side = {.source = *source};
    gs_host_merge_axes(&side.source);
    return gs_array_written(target, move(target, &side, call));
}

gs_status gs_array_from_host(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_host_array *source, gs_call *call) {
    GS_TRY(gs_array_create(array, device, dtype, &source->shape, NULL, call));
    return gs_array_settle(array, gs_array_upload(array, source, call));
}

gs_status gs_array_download(const gs_array *array, void *target, gs_call *call) {
    if (gs_array_size(array) == 0)
        return GS_OK;
    if (gs_array_device(array)->opencl)
        return move(array, &(host_side){.target = target}, call);
    gs_host_array host;
    gs_view_on_host(array, &host);
    gs_host_merge_axes(&host);
    return gs_host_read_parallel(&host, 0, gs_array_size(array), array->dtype, target, call);
}

/* A source that changes type must stay on its device, and one that is not packed may go only to the
 * CPU. */
static gs_status copy_once(gs_array *array, gs_device *device, gs_dtype dtype,
                           const gs_array *source, gs_call *call) {
    GS_TRY(gs_array_create(array, device, dtype, &source->shape, NULL, call));
    if (!device->opencl && device != gs_array_device(source))
        return gs_array_settle(array, gs_array_download(source, gs_array_address(array, 0), call));
    if (dtype != source->dtype || !gs_view_is_packed(source))
        return gs_array_settle(array, gs_map_copy(array, source, call));
    return gs_array_settle(array, gs_buffer_copy(gs_array_buffer(array), gs_array_buffer(source),
                                                 gs_array_byte_offset(source), call));
}

/* Converts on the side that is sure to have both types. */
static gs_status copy_across(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_array *source, gs_call *call) {
    if (!device->opencl && dtype == source->dtype)
        return copy_once(array, device, dtype, source, call);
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
