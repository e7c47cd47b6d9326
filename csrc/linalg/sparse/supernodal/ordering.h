/* The choice of a fill-reducing ordering. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_ORDERING_H
#define GS_LINALG_SPARSE_SUPERNODAL_ORDERING_H

#include "linalg/sparse/supernodal/graph.h"

/* Writes all the vertices in the order of their elimination. Those from `first_border` on keep
 * their places. The orderer never sees a dense row, and is not called if a simple ordering is good
 * enough. */
gs_status gs_find_ordering(uint32_t *order, const gs_adjacency *graph, size_t first_border,
                           gs_orderer orderer, gs_call *call);

#endif
