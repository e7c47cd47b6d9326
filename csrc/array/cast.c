/* Changing an array's element type, on its own device. */
#include <stdio.h>

#include "array/array.h"
#include "backend/opencl/kernel.h"
#include "base/size.h"

static gs_status cast_on_opencl(gs_array *array, const gs_array *source, gs_call *call) {
    const gs_dtype_info *from = &gs_dtypes[source->dtype], *to = &gs_dtypes[array->dtype];
    char options[192];
    int length =
        snprintf(options, sizeof options,
                 "-DGS_SOURCE=%s -DGS_TARGET=%s -DGS_SINGLE=%d -DGS_FROM_HALF=%d "
                 "-DGS_TO_HALF=%d -DGS_TO_BOOL=%d",
                 from->opencl, to->opencl, source->dtype != GS_FLOAT64, source->dtype == GS_FLOAT16,
                 array->dtype == GS_FLOAT16, array->dtype == GS_BOOL);
    if (from->kind == 'f' && to->kind == 'i')
        snprintf(options + length, sizeof options - (size_t)length, " -DGS_SATURATE=convert_%s_sat",
                 to->opencl);

    gs_device *device = array->buffer.device;
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(device, "cast", options, &kernel, call));
    size_t count = gs_shape_size(&array->shape);
    size_t groups = gs_clamp(gs_divide_up(count, GS_GROUP_SIZE), 1, 64 * device->compute_units);
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(&source->buffer), GS_CL_ULONG(count),
                                        GS_CL_BUFFER(&array->buffer)};
    return gs_cl_launch(kernel, groups, arguments, GS_COUNT(arguments), call);
}

static gs_status cast_on_cpu(gs_array *array, gs_dtype dtype, const gs_array *source,
                             gs_call *call) {
    const gs_host_array flat = {.data = source->buffer.handle,
                                .dtype = source->dtype,
                                .shape = {1, {gs_shape_size(&source->shape)}},
                                .stride = {(ptrdiff_t)gs_dtypes[source->dtype].size}};
    GS_TRY(gs_array_from_host(array, source->buffer.device, dtype, &flat, call));
    array->shape = source->shape;
    return GS_OK;
}

gs_status gs_array_cast(gs_array *array, gs_dtype dtype, const gs_array *source, gs_call *call) {
    gs_device *device = source->buffer.device;
    if (dtype == source->dtype)
        return gs_array_copy(array, device, source, call);
    if (!device->opencl)
        return cast_on_cpu(array, dtype, source, call);
    GS_TRY(gs_array_create(array, device, dtype, &source->shape, call));
    return gs_array_settle(array, cast_on_opencl(array, source, call));
}
