/* A sparse symmetric matrix that gains entries as it is eliminated, held as a graph. A hash table
 * finds an entry, so the cost of an update does not grow with the degree of a hub, such as a year
 * that meets every firm. */
#ifndef GS_DESIGN_LEVELS_GRAPH_H
#define GS_DESIGN_LEVELS_GRAPH_H

#include <stdint.h>

#include "base/arena.h"

typedef struct {
    uint32_t ends[2];
    uint32_t next[2]; /* the next edge at each end */
    double value;
} gs_edge;

/* Edges are numbered from 1, and 0 ends a list. */
typedef struct {
    double *diagonal;
    uint32_t *heads;   /* each node's first edge */
    uint32_t *degrees; /* raised for each new edge; the caller may lower them */
    gs_edge *edges;
    uint32_t *slots;
    size_t edge_count, capacity;
    gs_arena node_arena, edge_arena;
} gs_graph;

typedef struct {
    uint32_t node;
    double value;
} gs_neighbour;

/* Makes a zero matrix. Release it even if this fails. */
gs_status gs_graph_init(gs_graph *graph, size_t nodes, gs_call *call);
void gs_graph_release(gs_graph *graph);

/* Adds factor * v v' off the diagonal, for a sparse v whose nodes are distinct. */
gs_status gs_add_clique(gs_graph *graph, const gs_neighbour *v, size_t count, double factor,
                        gs_call *call);

/* Eliminates a node of a Laplacian approximately, with a random tree in place of its clique. `v`
 * has the node's entries, which must not be positive, and is overwritten. The pivot may exceed
 * their sum. The matrix stays such a Laplacian. */
gs_status gs_subtract_sampled_node(gs_graph *graph, gs_neighbour *v, size_t count,
                                   double inverse_pivot, uint32_t seed, gs_call *call);

/* Returns the far end of one of a node's edges, and advances `*edge` to the next. */
static inline gs_neighbour gs_follow_edge(const gs_graph *graph, uint32_t node, uint32_t *edge) {
    const gs_edge *e = &graph->edges[*edge];
    bool side = e->ends[1] == node;
    *edge = e->next[side];
    return (gs_neighbour){e->ends[!side], e->value};
}

#endif
