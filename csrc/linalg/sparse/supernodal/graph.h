/* The graph of a sparse symmetric matrix. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_GRAPH_H
#define GS_LINALG_SPARSE_SUPERNODAL_GRAPH_H

#include "base/arena.h"
#include "linalg/sparse/pattern.h"

/* No vertex, supernode or task. */
#define GS_NONE UINT32_MAX

/* Vertex j has the neighbours from starts[j] up to starts[j + 1]. Each edge is listed once in each
 * direction, and there are no loops. */
typedef struct {
    size_t vertices;
    int64_t *starts;
    uint32_t *neighbours;
} gs_adjacency;

static inline size_t gs_degree(const gs_adjacency *graph, size_t vertex) {
    return (size_t)(graph->starts[vertex + 1] - graph->starts[vertex]);
}

/* Allocates indices that are all GS_NONE. */
uint32_t *gs_new_indices(gs_arena *arena, size_t count);

/* The graph has a vertex for each row of H and of the border. Passive entries are edges too. */
gs_status gs_adjacency_of(gs_adjacency *graph, const gs_pattern *pattern, gs_arena *arena,
                          gs_call *call);

/* The subgraph whose vertex j is the graph's vertex kept[j]. */
gs_status gs_subgraph(gs_adjacency *subgraph, const gs_adjacency *graph, const uint32_t *kept,
                      size_t count, gs_arena *arena, gs_call *call);

#endif
