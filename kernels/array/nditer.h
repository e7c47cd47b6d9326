/* Iteration over several strided arrays of the same shape, like NumPy's nditer. */
#ifndef GS_KERNELS_NDITER_H
#define GS_KERNELS_NDITER_H

#include "kernels/math/real.h"

#define GS_NDITER_AXES 6
#define GS_NDITER_ARRAYS 5

/* Axis 0 is the innermost, and a line is a 1-D slice along it. Strides and offsets are in
 * elements. */
typedef struct {
    uint64_t axes, extent[GS_NDITER_AXES];
    int64_t offset[GS_NDITER_ARRAYS], stride[GS_NDITER_ARRAYS][GS_NDITER_AXES];
} gs_nditer;

/* Computes the offset at which a line starts in each of the first `arrays` arrays. The loops are
 * unrolled so that an iterator that is a kernel argument is never copied to memory. */
GS_INLINE void gs_nditer_line_offsets(const gs_nditer *iter, uint64_t line, int arrays,
                                      int64_t *start) {
    GS_UNROLL
    for (int k = 0; k < arrays; k++)
        start[k] = iter->offset[k];
    GS_UNROLL
    for (uint64_t axis = 1; axis < GS_NDITER_AXES; axis++) {
        if (axis >= iter->axes)
            break;
        uint64_t outer_index = axis + 1 < iter->axes ? line / iter->extent[axis] : 0;
        int64_t index = (int64_t)(line - outer_index * iter->extent[axis]);
        GS_UNROLL
        for (int k = 0; k < arrays; k++)
            start[k] += index * iter->stride[k][axis];
        line = outer_index;
    }
}

/* The offset in the first array of the element with this flat index. */
GS_INLINE int64_t gs_nditer_element_offset(const gs_nditer *iter, uint64_t index) {
    uint64_t line = iter->axes > 1 ? index / iter->extent[0] : 0;
    int64_t start;
    gs_nditer_line_offsets(iter, line, 1, &start);
    return start + (int64_t)(index - line * iter->extent[0]) * iter->stride[0][0];
}

#endif
