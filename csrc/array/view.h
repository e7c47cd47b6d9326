/* Tests and transformations of array layouts. Nothing here accesses a device. */
#ifndef GS_ARRAY_VIEW_H
#define GS_ARRAY_VIEW_H

#include "array/array.h"

/* Whether the view is packed: contiguous in C order. */
bool gs_view_is_packed(const gs_array *view);

/* Whether every element lies inside the storage. */
bool gs_view_is_in_bounds(const gs_array *view);

/* Whether the address ranges that two views span overlap. */
bool gs_views_may_overlap(const gs_array *a, const gs_array *b);

/* Whether two views have the same shape, and every element at the same address. */
bool gs_views_are_identical(const gs_array *a, const gs_array *b);

/* Sorts the axes by decreasing absolute stride. Axes of length 1 or stride 0 keep their
 * position. */
void gs_view_axis_order(const gs_array *view, gs_axis_order *order);

/* These modify the view in place. The last two return false, and change nothing, if no such view
 * exists. */
void gs_view_drop_axes(gs_array *view, gs_axes axes);
bool gs_view_broadcast(gs_array *view, const gs_shape *shape);
bool gs_view_reshape(gs_array *view, const gs_shape *shape); /* `shape` must have the same size */

/* Narrows a view to a slab: at most `max_elements` elements that are consecutive in C order,
 * starting at flat index `first`. `first` must be 0, or the end of the previous slab. */
void gs_view_cut_slab(gs_array *view, size_t first, size_t max_elements);

/* Describes an array on the CPU as a host array. */
void gs_view_on_host(const gs_array *view, gs_host_array *host);

#endif
