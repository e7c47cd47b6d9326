#include "array/array.h"

#include "base/size.h"

size_t gs_shape_size(const gs_shape *shape) {
    size_t size = 1;
    for (int axis = 0; axis < shape->dimensions; axis++)
        size = gs_size_product(size, shape->extent[axis]);
    return size;
}

gs_status gs_array_create(gs_array *array, gs_device *device, gs_dtype dtype, const gs_shape *shape,
                          gs_call *call) {
    *array = (gs_array){.dtype = dtype, .shape = *shape};
    GS_TRY(gs_check_dtype(device, dtype, call));
    return gs_buffer_allocate(&array->buffer, device,
                              gs_size_product(gs_shape_size(shape), gs_dtypes[dtype].size), call);
}

gs_status gs_array_copy(gs_array *array, gs_device *device, const gs_array *source, gs_call *call) {
    GS_TRY(gs_array_create(array, device, source->dtype, &source->shape, call));
    return gs_array_settle(array, gs_buffer_copy(&array->buffer, &source->buffer, call));
}

void gs_array_release(gs_array *array) {
    gs_buffer_release(&array->buffer);
}

gs_status gs_array_settle(gs_array *array, gs_status status) {
    if (status != GS_OK)
        gs_array_release(array);
    return status;
}
