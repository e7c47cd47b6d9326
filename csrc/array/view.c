/* Computations on the shapes and strides of views. */
#include "array/view.h"

#include <stdlib.h>

#include "base/size.h"

bool gs_view_is_packed(const gs_array *view) {
    if (gs_array_size(view) == 0)
        return true;
    size_t stride = 1;
    for (int axis = view->shape.dimensions - 1; axis >= 0; axis--) {
        if (view->shape.extent[axis] != 1 && (size_t)view->stride[axis] != stride)
            return false;
        stride *= view->shape.extent[axis];
    }
    return true;
}

/* Finds the lowest and highest offsets of a non-empty view. Returns false if they overflow. */
static bool find_span(const gs_array *view, ptrdiff_t *lowest, ptrdiff_t *highest) {
    *lowest = *highest = view->offset;
    for (int axis = 0; axis < view->shape.dimensions; axis++) {
        ptrdiff_t axis_span, *end = view->stride[axis] < 0 ? lowest : highest;
        if (__builtin_mul_overflow(view->stride[axis], view->shape.extent[axis] - 1, &axis_span) ||
            __builtin_add_overflow(*end, axis_span, end))
            return false;
    }
    return true;
}

bool gs_view_is_in_bounds(const gs_array *view) {
    ptrdiff_t lowest, highest;
    size_t stored = gs_array_buffer(view)->bytes / gs_dtypes[view->dtype].size;
    return gs_array_size(view) == 0 ||
           (find_span(view, &lowest, &highest) && lowest >= 0 && (size_t)highest < stored);
}

bool gs_views_may_overlap(const gs_array *a, const gs_array *b) {
    if (a->storage != b->storage || gs_array_size(a) == 0 || gs_array_size(b) == 0)
        return false;
    ptrdiff_t a_lowest, a_highest, b_lowest, b_highest;
    find_span(a, &a_lowest, &a_highest);
    find_span(b, &b_lowest, &b_highest);
    return a_lowest <= b_highest && b_lowest <= a_highest;
}

bool gs_views_are_identical(const gs_array *a, const gs_array *b) {
    if (!gs_shapes_equal(&a->shape, &b->shape))
        return false;
    for (int axis = 0; axis < a->shape.dimensions; axis++)
        if (a->shape.extent[axis] != 1 && a->stride[axis] != b->stride[axis])
            return false;
    return a->storage == b->storage && a->offset == b->offset;
}

static bool has_stride(const gs_array *view, int axis) {
    return view->shape.extent[axis] > 1 && view->stride[axis] != 0;
}

/* A stable insertion sort, which moves only the axes that are longer than 1 and have a nonzero
 * stride. */
void gs_view_axis_order(const gs_array *view, gs_axis_order *order) {
    for (int axis = 0; axis < view->shape.dimensions; axis++) {
        int slot = axis;
        for (int i = axis - 1; i >= 0 && has_stride(view, axis); i--) {
            if (!has_stride(view, order->axis[i]))
                continue;
            if (llabs(view->stride[order->axis[i]]) >= llabs(view->stride[axis]))
                break;
            order->axis[slot] = order->axis[i];
            slot = i;
        }
        order->axis[slot] = axis;
    }
}

void gs_view_drop_axes(gs_array *view, gs_axes axes) {
    int remaining = 0;
    for (int axis = 0; axis < view->shape.dimensions; axis++) {
        if (gs_has_axis(axes, axis))
            continue;
        view->shape.extent[remaining] = view->shape.extent[axis];
        view->stride[remaining++] = view->stride[axis];
    }
    view->shape.dimensions = remaining;
}

bool gs_view_broadcast(gs_array *view, const gs_shape *shape) {
    int added = shape->dimensions - view->shape.dimensions;
    if (added < 0)
        return false;
    for (int axis = 0; axis < view->shape.dimensions; axis++)
        if (view->shape.extent[axis] != 1 &&
            view->shape.extent[axis] != shape->extent[axis + added])
            return false;
    for (int axis = shape->dimensions - 1; axis >= 0; axis--) {
        bool repeats = axis < added || view->shape.extent[axis - added] == 1;
        view->stride[axis] = repeats ? 0 : view->stride[axis - added];
        view->shape.extent[axis] = shape->extent[axis];
    }
    view->shape.dimensions = shape->dimensions;
    return true;
}

/* Works back from the last axis. Each axis of `shape` is split off a group of the view's axes that
 * can be traversed with one stride. Returns false if that is impossible. */
static bool find_strides(const gs_array *view, const gs_shape *shape, ptrdiff_t *strides) {
    int old = view->shape.dimensions;
    size_t remaining = 1; /* the extent of the group that is not yet used */
    ptrdiff_t stride = 1;
    for (int axis = shape->dimensions - 1; axis >= 0; axis--) {
        size_t extent = shape->extent[axis];
        while (remaining % extent != 0) {
            if (view->shape.extent[--old] == 1)
                continue;
            if (remaining == 1)
                stride = view->stride[old];
            else if (view->stride[old] != stride * (ptrdiff_t)remaining)
                return false;
            remaining *= view->shape.extent[old];
        }
        strides[axis] = stride;
        stride *= (ptrdiff_t)extent;
        remaining /= extent;
    }
    return true;
}

bool gs_view_reshape(gs_array *view, const gs_shape *shape) {
    ptrdiff_t strides[GS_MAX_DIMENSIONS] = {0};
    if (gs_shape_size(shape) > 0 && !find_strides(view, shape, strides))
        return false;
    view->shape = *shape;
    for (int axis = 0; axis < shape->dimensions; axis++)
        view->stride[axis] = strides[axis];
    return true;
}

void gs_view_cut_slab(gs_array *view, size_t first, size_t max_elements) {
    for (int axis = view->shape.dimensions - 1; axis >= 0; axis--) {
        size_t extent = view->shape.extent[axis], start = first % extent;
        view->offset += (ptrdiff_t)start * view->stride[axis];
        view->shape.extent[axis] = gs_clamp(max_elements, 1, extent - start);
        first /= extent;
        max_elements /= extent;
    }
}

void gs_view_on_host(const gs_array *view, gs_host_array *host) {
    host->data = gs_array_address(view, gs_array_size(view) ? view->offset : 0);
    host->dtype = view->dtype;
    host->swapped = false;
    host->shape = view->shape;
    for (int axis = 0; axis < view->shape.dimensions; axis++)
        host->stride[axis] = view->stride[axis] * (ptrdiff_t)gs_dtypes[view->dtype].size;
}
