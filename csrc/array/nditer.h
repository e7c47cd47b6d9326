/* Builds iterators (kernels/array/nditer.h) over several arrays of the same shape. */
#ifndef GS_ARRAY_NDITER_H
#define GS_ARRAY_NDITER_H

#include "array/array.h"
#include "kernels/array/nditer.h"

typedef gs_status gs_nditer_visitor(void *context, const gs_nditer *iter, gs_call *call);

/* Calls `visit` with an iterator over the elements in `order`, or in C order if that is NULL.
 * Arrays after the first may be NULL.
 *
 * Axes that can be traversed with one stride in every array are merged. If more than GS_NDITER_AXES
 * remain, `visit` is called once for each index of the surplus outer axes. It is not called for an
 * empty shape.
 */
gs_status gs_iterate_arrays(const gs_array *const arrays[GS_NDITER_ARRAYS],
                            const gs_axis_order *order, gs_nditer_visitor *visit, void *context,
                            gs_call *call);

/* Builds an iterator over one non-empty array, in C order. Returns false if more than
 * GS_NDITER_AXES axes remain after merging. */
bool gs_nditer_of(const gs_array *array, gs_nditer *iter);

size_t gs_nditer_line_count(const gs_nditer *iter);

#endif
