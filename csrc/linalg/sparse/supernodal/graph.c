/* Builds adjacency lists. */
#include "linalg/sparse/supernodal/graph.h"

#include <string.h>

uint32_t *gs_new_indices(gs_arena *arena, size_t count) {
    uint32_t *indices = gs_arena_alloc_raw(arena, count, sizeof *indices);
    if (indices)
        memset(indices, 0xff, count * sizeof *indices);
    return indices;
}

static void remove_repeats(gs_adjacency *graph, uint32_t *last_seen_by) {
    int64_t kept = 0;
    for (uint32_t j = 0; j < graph->vertices; j++) {
        int64_t first = graph->starts[j];
        graph->starts[j] = kept;
        for (int64_t e = first; e < graph->starts[j + 1]; e++) {
            uint32_t i = graph->neighbours[e];
            graph->neighbours[kept] = i;
            kept += last_seen_by[i] != j;
            last_seen_by[i] = j;
        }
    }
    graph->starts[graph->vertices] = kept;
}

gs_status gs_adjacency_of(gs_adjacency *graph, const gs_pattern *pattern, gs_arena *arena,
                          gs_call *call) {
    const uint32_t *rows = pattern->rows, *columns = pattern->columns;
    size_t n = pattern->order + pattern->border;
    int64_t *starts = gs_arena_alloc(arena, n + 2, sizeof *starts);
    uint32_t *last_seen_by = gs_new_indices(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t e = 0; e < pattern->entries; e++)
        if (rows[e] != columns[e])
            starts[(size_t)rows[e] + 2]++, starts[(size_t)columns[e] + 2]++;
    for (size_t j = 0; j < n; j++)
        starts[j + 2] += starts[j + 1];
    uint32_t *neighbours = gs_arena_alloc_raw(arena, (size_t)starts[n + 1], sizeof *neighbours);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_poll(call));
    for (size_t e = 0; e < pattern->entries; e++)
        if (rows[e] != columns[e]) {
            neighbours[starts[rows[e] + 1]++] = columns[e];
            neighbours[starts[columns[e] + 1]++] = rows[e];
        }
    *graph = (gs_adjacency){n, starts, neighbours};
    remove_repeats(graph, last_seen_by);
    return gs_poll(call);
}

gs_status gs_subgraph(gs_adjacency *subgraph, const gs_adjacency *graph, const uint32_t *kept,
                      size_t count, gs_arena *arena, gs_call *call) {
    size_t max_edges = 0;
    for (size_t j = 0; j < count; j++)
        max_edges += gs_degree(graph, kept[j]);
    uint32_t *places = gs_new_indices(arena, graph->vertices);
    int64_t *starts = gs_arena_alloc(arena, count + 1, sizeof *starts), edges = 0;
    uint32_t *neighbours = gs_arena_alloc_raw(arena, max_edges, sizeof *neighbours);
    GS_TRY(gs_arena_check(arena, call));
    for (uint32_t j = 0; j < count; j++)
        places[kept[j]] = j;
    for (size_t j = 0; j < count; j++) {
        for (int64_t e = graph->starts[kept[j]]; e < graph->starts[kept[j] + 1]; e++) {
            neighbours[edges] = places[graph->neighbours[e]];
            edges += neighbours[edges] != GS_NONE;
        }
        starts[j + 1] = edges;
    }
    *subgraph = (gs_adjacency){count, starts, neighbours};
    return gs_poll(call);
}
