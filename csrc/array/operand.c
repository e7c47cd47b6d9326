/* Checks operands, moves them between devices, and assigns them to arrays. */
#include "array/operand.h"

#include <math.h>

#include "array/map.h"
#include "array/transfer.h"
#include "array/view.h"

double gs_operand_value(const gs_operand *operand) {
    double value;
    gs_convert(gs_operand_run(operand), 1, GS_FLOAT64, &value);
    return value;
}

gs_status gs_operand_check_range(const gs_operand *operand, gs_dtype dtype, gs_call *call) {
    if (!operand->is_weak || gs_dtypes[dtype].kind != 'i' || operand->host.dtype == dtype)
        return GS_OK;
    double value = trunc(gs_operand_value(operand)), limit = dtype == GS_INT32 ? 0x1p31 : 0x1p63;
    if (value >= -limit && value < limit && !operand->exceeds_int64)
        return GS_OK;
    return GS_FAIL(call, isnan(value) ? GS_ERROR_VALUE : GS_ERROR_OVERFLOW,
                   "%s cannot hold %.17g; convert the Array to a wider type with astype()",
                   gs_dtypes[dtype].name, value);
}

static int preference(const gs_device *device) {
    return !device->opencl ? 0 : device->kind == GS_KIND_CPU ? 1 : 2;
}

gs_status gs_common_device(gs_device **device, gs_device *other, gs_call *call) {
    if (!*device || preference(other) > preference(*device))
        *device = other;
    if (*device == other || preference(other) < preference(*device))
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_DEVICE,
                   "the arrays are on two devices, %s (%s) and %s (%s); move one with to_device()",
                   (*device)->spec, (*device)->name, other->spec, other->name);
}

gs_status gs_operand_to_device(gs_array *array, const gs_operand *operand, gs_device *device,
                               gs_dtype dtype, gs_call *call) {
    if (!operand->array)
        return gs_array_from_host(array, device, dtype, &operand->host, call);
    if (gs_array_device(operand->array) != device)
        return gs_array_copy(array, device, dtype, operand->array, call);
    gs_array_retain(array, operand->array);
    return GS_OK;
}

gs_status gs_value_to_target_device(gs_array *array, const gs_operand *value,
                                    const gs_array *target, gs_call *call) {
    gs_device *device = gs_array_device(target);
    if (value->array)
        GS_TRY(gs_common_device(&device, gs_array_device(value->array), call));
    return gs_operand_to_device(array, value, gs_array_device(target), target->dtype, call);
}

gs_status gs_array_replace_with_copy(gs_array *array, gs_dtype dtype, gs_call *call) {
    gs_array source = *array;
    gs_status status = gs_array_copy(array, gs_array_device(&source), dtype, &source, call);
    gs_array_release(&source);
    return status;
}

gs_status gs_broadcast_value(gs_array *value, const gs_shape *shape, gs_call *call) {
    gs_shape original_shape = value->shape;
    while (value->shape.dimensions > shape->dimensions && value->shape.extent[0] == 1)
        gs_view_drop_axes(value, 1);
    if (gs_view_broadcast(value, shape))
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE, "a value of shape %s cannot be broadcast to shape %s",
                   gs_shape_describe(&original_shape).text, gs_shape_describe(shape).text);
}

static gs_status assign_array(const gs_array *target, gs_array *value, gs_call *call) {
    if (gs_views_are_identical(target, value))
        return GS_OK; /* as in the assignment that ends a[i] += x */
    if (gs_views_may_overlap(target, value))
        GS_TRY(gs_array_replace_with_copy(value, value->dtype, call));
    GS_TRY(gs_broadcast_value(value, &target->shape, call));
    return gs_map_copy(target, value, call);
}

gs_status gs_array_assign(const gs_array *target, const gs_operand *value, gs_call *call) {
    GS_TRY(gs_array_check_writable(target, call));
    GS_TRY(gs_operand_check_range(value, target->dtype, call));
    if (gs_operand_is_constant(value))
        return gs_map_fill(target, gs_operand_run(value), call);
    if (!value->array && gs_shapes_equal(&target->shape, &value->host.shape))
        return gs_array_upload(target, &value->host, call);
    gs_array placed;
    GS_TRY(gs_value_to_target_device(&placed, value, target, call));
    gs_status status = assign_array(target, &placed, call);
    gs_array_release(&placed);
    return status;
}
