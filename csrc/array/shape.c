/* Sizes, broadcasting and formatting of shapes. */
#include "array/shape.h"

#include <stdio.h>
#include <string.h>

#include "base/size.h"

size_t gs_shape_size(const gs_shape *shape) {
    size_t size = 1;
    for (int axis = 0; axis < shape->dimensions; axis++)
        size = gs_size_product(size, shape->extent[axis]);
    return size;
}

bool gs_shapes_equal(const gs_shape *a, const gs_shape *b) {
    return a->dimensions == b->dimensions &&
           memcmp(a->extent, b->extent, (size_t)a->dimensions * sizeof *a->extent) == 0;
}

/* The extent of the axis that is `back` from the end, where 1 is the last. A missing axis has
 * extent 1. */
static size_t extent_from_end(const gs_shape *shape, int back) {
    return back <= shape->dimensions ? shape->extent[shape->dimensions - back] : 1;
}

gs_status gs_shape_broadcast(gs_shape *shape, const gs_shape *other, gs_call *call) {
    if (other->dimensions == 0 || gs_shapes_equal(shape, other))
        return GS_OK;
    gs_shape broadcast = {
        shape->dimensions > other->dimensions ? shape->dimensions : other->dimensions, {0}};
    for (int back = 1; back <= broadcast.dimensions; back++) {
        size_t a = extent_from_end(shape, back), b = extent_from_end(other, back);
        if (a != b && a != 1 && b != 1)
            return GS_FAIL(call, GS_ERROR_VALUE, "shapes %s and %s cannot be broadcast together",
                           gs_shape_describe(shape).text, gs_shape_describe(other).text);
        broadcast.extent[broadcast.dimensions - back] = a == 1 ? b : a;
    }
    *shape = broadcast;
    return GS_OK;
}

gs_shape_text gs_shape_describe(const gs_shape *shape) {
    gs_shape_text out = {"("};
    const size_t reserve = 32; /* for one more extent and the ending */
    size_t used = 1;
    int axis = 0;
    for (; axis < shape->dimensions && used + reserve < sizeof out.text; axis++)
        used +=
            (size_t)snprintf(out.text + used, reserve, axis ? ", %zu" : "%zu", shape->extent[axis]);
    const char *ending = axis < shape->dimensions ? ", ...)" : axis == 1 ? ",)" : ")";
    snprintf(out.text + used, sizeof out.text - used, "%s", ending);
    return out;
}
