/* Shapes, and how they broadcast. */
#ifndef GS_ARRAY_SHAPE_H
#define GS_ARRAY_SHAPE_H

#include <stddef.h>
#include <stdint.h>

#include "base/call.h"

enum { GS_MAX_DIMENSIONS = 64 }; /* as in NumPy */

typedef struct {
    int dimensions;
    size_t extent[GS_MAX_DIMENSIONS];
} gs_shape;

/* A set of axes, one bit each. */
typedef uint64_t gs_axes;

static inline bool gs_has_axis(gs_axes axes, int axis) {
    return (axes >> axis) & 1;
}

size_t gs_shape_size(const gs_shape *shape);
bool gs_shapes_equal(const gs_shape *a, const gs_shape *b);

/* Replaces `shape` by the result of broadcasting it with `other`. */
gs_status gs_shape_broadcast(gs_shape *shape, const gs_shape *other, gs_call *call);

/* A shape formatted as a Python tuple, for messages. */
typedef struct {
    char text[256];
} gs_shape_text;

gs_shape_text gs_shape_describe(const gs_shape *shape);

#endif
