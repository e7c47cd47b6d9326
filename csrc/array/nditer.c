/* Merges the axes of arrays, and builds iterators over the merged axes. */
#include "array/nditer.h"

/* Like gs_nditer, but with room for any number of axes. */
typedef struct {
    int axes;
    size_t extent[GS_MAX_DIMENSIONS];
    ptrdiff_t stride[GS_MAX_DIMENSIONS][GS_NDITER_ARRAYS];
} merged_axes;

static void merge_axes(const gs_array *const *arrays, const gs_axis_order *order,
                       merged_axes *merged) {
    const gs_shape *shape = &arrays[0]->shape;
    merged->axes = 0;
    for (int i = shape->dimensions - 1; i >= 0; i--) {
        int axis = order ? order->axis[i] : i, last = merged->axes - 1;
        if (shape->extent[axis] == 1)
            continue;
        bool continues = last >= 0;
        for (int k = 0; k < GS_NDITER_ARRAYS; k++) {
            ptrdiff_t stride = arrays[k] ? arrays[k]->stride[axis] : 0;
            merged->stride[last + 1][k] = stride;
            continues =
                continues && stride == merged->stride[last][k] * (ptrdiff_t)merged->extent[last];
        }
        if (continues)
            merged->extent[last] *= shape->extent[axis];
        else
            merged->extent[merged->axes++] = shape->extent[axis];
    }
}

static void take_inner_axes(const gs_array *const *arrays, const merged_axes *merged,
                            gs_nditer *iter) {
    *iter = (gs_nditer){.axes = 1, .extent = {1}};
    for (int axis = 0; axis < merged->axes && axis < GS_NDITER_AXES; axis++) {
        iter->axes = (uint64_t)axis + 1;
        iter->extent[axis] = merged->extent[axis];
        for (int k = 0; k < GS_NDITER_ARRAYS; k++)
            iter->stride[k][axis] = merged->stride[axis][k];
    }
    for (int k = 0; k < GS_NDITER_ARRAYS; k++)
        iter->offset[k] = arrays[k] ? arrays[k]->offset : 0;
}

gs_status gs_iterate_arrays(const gs_array *const arrays[GS_NDITER_ARRAYS],
                            const gs_axis_order *order, gs_nditer_visitor *visit, void *context,
                            gs_call *call) {
    if (gs_array_size(arrays[0]) == 0)
        return GS_OK;
    merged_axes merged;
    merge_axes(arrays, order, &merged);
    size_t slabs = 1;
    for (int axis = GS_NDITER_AXES; axis < merged.axes; axis++)
        slabs *= merged.extent[axis];
    for (size_t slab = 0; slab < slabs; slab++) {
        gs_nditer iter;
        take_inner_axes(arrays, &merged, &iter);
        size_t rest = slab;
        for (int axis = GS_NDITER_AXES; axis < merged.axes; rest /= merged.extent[axis++])
            for (int k = 0; k < GS_NDITER_ARRAYS; k++)
                iter.offset[k] += (ptrdiff_t)(rest % merged.extent[axis]) * merged.stride[axis][k];
        if (slab > 0)
            GS_TRY(gs_poll(call));
        GS_TRY(visit(context, &iter, call));
    }
    return GS_OK;
}

bool gs_nditer_of(const gs_array *array, gs_nditer *iter) {
    const gs_array *const arrays[GS_NDITER_ARRAYS] = {array};
    merged_axes merged;
    merge_axes(arrays, NULL, &merged);
    take_inner_axes(arrays, &merged, iter);
    return merged.axes <= GS_NDITER_AXES;
}

size_t gs_nditer_line_count(const gs_nditer *iter) {
    size_t lines = 1;
    for (size_t axis = 1; axis < iter->axes; axis++)
        lines *= iter->extent[axis];
    return lines;
}
