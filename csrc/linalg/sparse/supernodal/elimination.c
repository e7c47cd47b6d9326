/* Liu's elimination tree, and column counts by the method of Gilbert, Ng and Peyton. */
#include "linalg/sparse/supernodal/elimination.h"

gs_elimination_tree gs_new_elimination_tree(gs_arena *arena, size_t vertices) {
    return (gs_elimination_tree){gs_new_indices(arena, vertices), gs_new_indices(arena, vertices),
                                 gs_new_indices(arena, vertices)};
}

gs_status gs_postorder(uint32_t *postorder, const uint32_t *parents, size_t count, gs_call *call) {
    gs_arena arena = {0};
    uint32_t *children = gs_new_indices(&arena, count), *siblings = gs_new_indices(&arena, count);
    gs_status status = gs_arena_check(&arena, call);
    uint32_t node = GS_NONE;
    for (uint32_t j = (uint32_t)count; status == GS_OK && j-- > 0;) {
        uint32_t *first = parents[j] == GS_NONE ? &node : &children[parents[j]];
        siblings[j] = *first;
        *first = j;
    }
    while (node != GS_NONE) {
        while (children[node] != GS_NONE)
            node = children[node];
        *postorder++ = node;
        while (siblings[node] == GS_NONE && parents[node] != GS_NONE)
            *postorder++ = node = parents[node];
        node = siblings[node];
    }
    gs_arena_free(&arena);
    return status;
}

/* Disjoint sets, as trees whose roots link to themselves. */
static uint32_t find_root(uint32_t *links, uint32_t node) {
    while (links[node] != node) {
        links[node] = links[links[node]];
        node = links[node];
    }
    return node;
}

/* Row i becomes the parent of each tree so far in which it has an entry. */
static void find_parents(const gs_elimination_tree *e, const gs_adjacency *graph,
                         const uint32_t *places, uint32_t *links) {
    for (uint32_t i = 0; i < graph->vertices; i++) {
        e->parents[i] = GS_NONE;
        links[i] = i;
        for (int64_t k = graph->starts[e->order[i]]; k < graph->starts[e->order[i] + 1]; k++) {
            uint32_t j = places[graph->neighbours[k]];
            if (j < i && (j = find_root(links, j)) != i)
                e->parents[j] = links[j] = i;
        }
    }
}

/* Row i of the factor covers the paths up to i from the row's entries in the matrix. Taken in
 * postorder, each entry adds the path up to its lowest common ancestor with the one before, or up
 * to i if it is the first. A path is recorded as +1 at its start and -1 at its end, so that a
 * column's count is the sum over its subtree. */
static void count_columns(const gs_elimination_tree *e, const gs_adjacency *graph,
                          const uint32_t *places, const uint32_t *postorder, uint32_t *links,
                          uint32_t *previous) {
    for (uint32_t j = 0; j < graph->vertices; j++)
        links[j] = previous[j] = j, e->counts[j] = 0;
    for (size_t step = 0; step < graph->vertices; step++) {
        uint32_t j = postorder[step];
        for (int64_t k = graph->starts[e->order[j]]; k < graph->starts[e->order[j] + 1]; k++) {
            uint32_t i = places[graph->neighbours[k]];
            if (i > j) {
                e->counts[j]++;
                e->counts[find_root(links, previous[i])]--;
                previous[i] = j;
            }
        }
        if (e->parents[j] != GS_NONE) {
            links[j] = e->parents[j];
            e->counts[e->parents[j]] += e->counts[j];
        }
    }
}

static gs_status eliminate(const gs_elimination_tree *e, const gs_adjacency *graph, gs_arena *arena,
                           gs_call *call) {
    size_t n = graph->vertices;
    uint32_t *places = gs_new_indices(arena, n), *postorder = gs_new_indices(arena, n);
    uint32_t *links = gs_new_indices(arena, n), *previous = gs_new_indices(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    for (uint32_t j = 0; j < n; j++)
        places[e->order[j]] = j;
    find_parents(e, graph, places, links);
    GS_TRY(gs_poll(call));
    GS_TRY(gs_postorder(postorder, e->parents, n, call));
    count_columns(e, graph, places, postorder, links, previous);
    return gs_poll(call);
}

gs_status gs_find_elimination_tree(const gs_elimination_tree *elimination,
                                   const gs_adjacency *graph, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = eliminate(elimination, graph, &arena, call);
    gs_arena_free(&arena);
    return status;
}
