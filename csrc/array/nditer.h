/* Planning a visit to several arrays of one shape. */
#ifndef GS_ARRAY_NDITER_H
#define GS_ARRAY_NDITER_H

#include "array/array.h"
#include "kernels/array/nditer.h"

typedef gs_status gs_walk_visitor(void *context, const gs_walk *walk, gs_call *call);

/* Goes through the elements in `order`, or in C order if that is NULL. Axes that step as one in
 * every array are joined. If more are left than a walk holds, `visit` is called for each slab in
 * turn; for an empty shape it is not called. Arrays after the first may be NULL. */
gs_status gs_walk_arrays(const gs_array *const arrays[GS_WALK_ARRAYS], const gs_order *order,
                         gs_walk_visitor *visit, void *context, gs_call *call);

/* One array that is not empty, in C order. False if it has too many axes. */
bool gs_walk_of(const gs_array *array, gs_walk *walk);

size_t gs_walk_lines(const gs_walk *walk);

#endif
