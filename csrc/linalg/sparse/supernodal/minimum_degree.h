/* The approximate minimum degree ordering of Amestoy, Davis and Duff. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_MINIMUM_DEGREE_H
#define GS_LINALG_SPARSE_SUPERNODAL_MINIMUM_DEGREE_H

#include "linalg/sparse/supernodal/graph.h"

/* Writes the vertices in the order of their elimination. The time is bounded: once it has taken
 * some seconds, and far more than a graph with small separators would, the vertices that are left
 * are taken in the order of their degrees. */
gs_status gs_order_by_minimum_degree(uint32_t *order, const gs_adjacency *graph, gs_call *call);

#endif
