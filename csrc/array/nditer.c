#include "array/nditer.h"

/* A walk with room for every axis. */
typedef struct {
    int axes;
    size_t extent[GS_MAX_DIMENSIONS];
    ptrdiff_t stride[GS_MAX_DIMENSIONS][GS_WALK_ARRAYS];
} joined_axes;

static void join_axes(const gs_array *const *arrays, const gs_order *order, joined_axes *joined) {
    const gs_shape *shape = &arrays[0]->shape;
    joined->axes = 0;
    for (int i = shape->dimensions - 1; i >= 0; i--) {
        int axis = order ? order->axis[i] : i, last = joined->axes - 1;
        if (shape->extent[axis] == 1)
            continue;
        bool continues = last >= 0;
        for (int k = 0; k < GS_WALK_ARRAYS; k++) {
            ptrdiff_t stride = arrays[k] ? arrays[k]->stride[axis] : 0;
            joined->stride[last + 1][k] = stride;
            continues =
                continues && stride == joined->stride[last][k] * (ptrdiff_t)joined->extent[last];
        }
        if (continues)
            joined->extent[last] *= shape->extent[axis];
        else
            joined->extent[joined->axes++] = shape->extent[axis];
    }
}

static void take_inner_axes(const gs_array *const *arrays, const joined_axes *joined,
                            gs_walk *walk) {
    *walk = (gs_walk){.axes = 1, .extent = {1}};
    for (int axis = 0; axis < joined->axes && axis < GS_WALK_AXES; axis++) {
        walk->axes = (uint64_t)axis + 1;
        walk->extent[axis] = joined->extent[axis];
        for (int k = 0; k < GS_WALK_ARRAYS; k++)
            walk->stride[k][axis] = joined->stride[axis][k];
    }
    for (int k = 0; k < GS_WALK_ARRAYS; k++)
        walk->offset[k] = arrays[k] ? arrays[k]->offset : 0;
}

gs_status gs_walk_arrays(const gs_array *const arrays[GS_WALK_ARRAYS], const gs_order *order,
                         gs_walk_visitor *visit, void *context, gs_call *call) {
    if (gs_array_size(arrays[0]) == 0)
        return GS_OK;
    joined_axes joined;
    join_axes(arrays, order, &joined);
    size_t slabs = 1;
    for (int axis = GS_WALK_AXES; axis < joined.axes; axis++)
        slabs *= joined.extent[axis];
    for (size_t slab = 0; slab < slabs; slab++) {
        gs_walk walk;
        take_inner_axes(arrays, &joined, &walk);
        size_t rest = slab;
        for (int axis = GS_WALK_AXES; axis < joined.axes; rest /= joined.extent[axis++])
            for (int k = 0; k < GS_WALK_ARRAYS; k++)
                walk.offset[k] += (ptrdiff_t)(rest % joined.extent[axis]) * joined.stride[axis][k];
        if (slab > 0)
            GS_TRY(gs_poll(call));
        GS_TRY(visit(context, &walk, call));
    }
    return GS_OK;
}

bool gs_walk_of(const gs_array *array, gs_walk *walk) {
    const gs_array *const arrays[GS_WALK_ARRAYS] = {array};
    joined_axes joined;
    join_axes(arrays, NULL, &joined);
    take_inner_axes(arrays, &joined, walk);
    return joined.axes <= GS_WALK_AXES;
}

size_t gs_walk_lines(const gs_walk *walk) {
    size_t lines = 1;
    for (size_t axis = 1; axis < walk->axes; axis++)
        lines *= walk->extent[axis];
    return lines;
}
