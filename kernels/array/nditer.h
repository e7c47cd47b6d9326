/* Several arrays of one shape, each with its own strides, visited together. */
#ifndef GS_KERNELS_NDITER_H
#define GS_KERNELS_NDITER_H

#include "kernels/math/real.h"

#define GS_WALK_AXES 6
#define GS_WALK_ARRAYS 5

/* Axis 0 is the innermost, and a line is one run along it. Strides and offsets are in elements. */
typedef struct {
    uint64_t axes, extent[GS_WALK_AXES];
    int64_t offset[GS_WALK_ARRAYS], stride[GS_WALK_ARRAYS][GS_WALK_AXES];
} gs_walk;

/* Where a line starts in each of the first `arrays` arrays. The loops unroll, so that a walk that
 * is a kernel's argument is never copied to memory. */
GS_INLINE void gs_walk_to_line(const gs_walk *walk, uint64_t line, int arrays, int64_t *start) {
    GS_UNROLL
    for (int k = 0; k < arrays; k++)
        start[k] = walk->offset[k];
    GS_UNROLL
    for (uint64_t axis = 1; axis < GS_WALK_AXES; axis++) {
        if (axis >= walk->axes)
            break;
        uint64_t rest = axis + 1 < walk->axes ? line / walk->extent[axis] : 0;
        int64_t place = (int64_t)(line - rest * walk->extent[axis]);
        GS_UNROLL
        for (int k = 0; k < arrays; k++)
            start[k] += place * walk->stride[k][axis];
        line = rest;
    }
}

/* Where the first array has its element number `place`. */
GS_INLINE int64_t gs_walk_to_element(const gs_walk *walk, uint64_t place) {
    uint64_t line = walk->axes > 1 ? place / walk->extent[0] : 0;
    int64_t start;
    gs_walk_to_line(walk, line, 1, &start);
    return start + (int64_t)(place - line * walk->extent[0]) * walk->stride[0][0];
}

#endif
