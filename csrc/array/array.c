/* Creating, retaining and releasing arrays. */
#include "array/array.h"

#include <stdlib.h>

#include "base/size.h"

static gs_status create_storage(gs_array *array, gs_device *device, gs_call *call) {
    size_t bytes = gs_size_product(gs_array_size(array), gs_dtypes[array->dtype].size);
    gs_storage *storage = bytes <= PTRDIFF_MAX ? malloc(sizeof *storage) : NULL;
    if (!storage)
        return GS_FAIL(call, GS_ERROR_MEMORY,
                       "cannot allocate %s of shape %s on %s (%s): the device has %llu bytes",
                       gs_dtypes[array->dtype].name, gs_shape_describe(&array->shape).text,
                       device->spec, device->name, (unsigned long long)device->memory);
    *storage = (gs_storage){.references = 1};
    gs_status status = gs_buffer_allocate(&storage->buffer, device, bytes, call);
    if (status == GS_OK)
        array->storage = storage;
    else
        free(storage);
    return status;
}

gs_status gs_array_create(gs_array *array, gs_device *device, gs_dtype dtype, const gs_shape *shape,
                          const gs_axis_order *order, gs_call *call) {
    *array = (gs_array){.dtype = dtype, .shape = *shape};
    GS_TRY(gs_check_dtype(device, dtype, call));
    GS_TRY(create_storage(array, device, call));
    /* An empty array gets strides of 0, because the product of its other extents may overflow. */
    ptrdiff_t stride = gs_array_size(array) > 0;
    for (int i = array->shape.dimensions - 1; i >= 0; i--) {
        int axis = order ? order->axis[i] : i;
        array->stride[axis] = stride;
        stride *= (ptrdiff_t)array->shape.extent[axis];
    }
    return GS_OK;
}

void gs_array_retain(gs_array *array, const gs_array *view) {
    if (array != view)
        *array = *view;
    array->storage->references++;
}

void gs_array_release(gs_array *array) {
    if (array->storage && --array->storage->references == 0) {
        gs_buffer_release(&array->storage->buffer);
        free(array->storage);
    }
    array->storage = NULL;
}

gs_status gs_array_release_on_failure(gs_array *array, gs_status status) {
    if (status != GS_OK)
        gs_array_release(array);
    return status;
}

gs_status gs_array_check_writable(const gs_array *array, gs_call *call) {
    if (!array->read_only)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE,
                   "this Array is read-only, because it is a view in which elements may repeat; "
                   "write to its copy()");
}

gs_status gs_array_mark_written(const gs_array *array, gs_status status) {
    array->storage->version++;
    return status;
}
