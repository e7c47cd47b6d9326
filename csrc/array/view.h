/* Layouts, and other views of the same elements. Nothing here touches a device. */
#ifndef GS_ARRAY_VIEW_H
#define GS_ARRAY_VIEW_H

#include "array/array.h"

/* Whether the elements lie side by side in C order. */
bool gs_view_is_packed(const gs_array *view);

/* Whether every element lies inside the storage. */
bool gs_view_is_inside(const gs_array *view);

/* Whether the ranges of memory that two views span meet. */
bool gs_views_may_overlap(const gs_array *a, const gs_array *b);

/* Whether views have one shape, and each element in the same place. */
bool gs_views_coincide(const gs_array *a, const gs_array *b);

/* Axes that do not step through memory keep their place in C order. */
void gs_view_order(const gs_array *view, gs_order *order);

/* These change the view in place. The last two give false, and change nothing, if they cannot. */
void gs_view_drop_axes(gs_array *view, gs_axes axes);
bool gs_view_broadcast(gs_array *view, const gs_shape *shape);
bool gs_view_reshape(gs_array *view, const gs_shape *shape); /* of the same size */

/* Narrows a view to at most `most` of its elements, which follow one another in C order from
 * `first`. That is 0, or where the slab before ended. */
void gs_view_cut_slab(gs_array *view, size_t first, size_t most);

/* The memory of an array on the CPU. */
void gs_view_on_host(const gs_array *view, gs_host_array *host);

#endif
