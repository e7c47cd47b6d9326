/* The choice of a fill-reducing ordering. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_ORDERING_H
#define GS_LINALG_SPARSE_SUPERNODAL_ORDERING_H

#include "linalg/sparse/supernodal/graph.h"

/* Writes all the vertices in the order of their elimination. Those from `first_border` on keep
 * their places. */
gs_status gs_find_ordering(uint32_t *order, const gs_adjacency *graph, size_t first_border,
                           gs_call *call);

#endif
