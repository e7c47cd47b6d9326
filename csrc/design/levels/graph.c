/* The hash table has open addressing, and twice as many slots as there is room for edges. */
#include "design/levels/graph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "kernels/math/philox.h"

gs_status gs_graph_init(gs_graph *graph, size_t nodes, gs_call *call) {
    *graph = (gs_graph){0};
    graph->diagonal = gs_arena_doubles(&graph->node_arena, nodes);
    graph->heads = gs_arena_alloc(&graph->node_arena, nodes, sizeof *graph->heads);
    graph->degrees = gs_arena_alloc(&graph->node_arena, nodes, sizeof *graph->degrees);
    return gs_arena_check(&graph->node_arena, call);
}

void gs_graph_release(gs_graph *graph) {
    gs_arena_free(&graph->node_arena);
    gs_arena_free(&graph->edge_arena);
}

/* The slot that holds an edge, or the empty slot where it belongs. */
static uint32_t *find_slot(const gs_graph *g, uint32_t low, uint32_t high) {
    uint64_t hash = ((uint64_t)low << 32 | high) * 0x9E3779B97F4A7C15U;
    size_t mask = 2 * g->capacity - 1, at = hash >> (63 - gs_log2_up(g->capacity));
    for (;; at = (at + 1) & mask) {
        const gs_edge *edge = &g->edges[g->slots[at]];
        if (!g->slots[at] || (edge->ends[0] == low && edge->ends[1] == high))
            return &g->slots[at];
    }
}

static gs_status make_room(gs_graph *g, size_t more, gs_call *call) {
    if (g->edge_count + more < g->capacity)
        return GS_OK;
    gs_arena arena = {0};
    size_t capacity = gs_next_power_of_two(g->edge_count + more + 1);
    gs_edge *edges = gs_arena_alloc_raw(&arena, capacity, sizeof *edges);
    uint32_t *slots = gs_arena_alloc(&arena, 2 * capacity, sizeof *slots);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK && g->edges)
        memcpy(edges + 1, g->edges + 1, g->edge_count * sizeof *edges);
    gs_arena_free(&g->edge_arena);
    g->edge_arena = arena;
    GS_TRY(status);
    g->edges = edges;
    g->slots = slots;
    g->capacity = capacity;
    for (uint32_t number = 1; number <= g->edge_count; number++)
        *find_slot(g, edges[number].ends[0], edges[number].ends[1]) = number;
    return gs_poll(call);
}

static void add_entry(gs_graph *g, uint32_t a, uint32_t b, double value) {
    uint32_t low = a < b ? a : b, high = a < b ? b : a, *slot = find_slot(g, low, high);
    if (!*slot) {
        *slot = (uint32_t)++g->edge_count;
        g->edges[*slot] = (gs_edge){{low, high}, {g->heads[low], g->heads[high]}, 0};
        g->heads[low] = g->heads[high] = *slot;
        g->degrees[low]++;
        g->degrees[high]++;
    }
    g->edges[*slot].value += value;
}

gs_status gs_add_clique(gs_graph *graph, const gs_neighbour *v, size_t count, double factor,
                        gs_call *call) {
    for (size_t i = 1; i < count; i++) {
        GS_TRY(make_room(graph, i, call));
        for (size_t j = 0; j < i; j++)
            add_entry(graph, v[i].node, v[j].node, factor * v[i].value * v[j].value);
    }
    return GS_OK;
}

static int compare_lightest_first(const void *first, const void *second) {
    const gs_neighbour *a = first, *b = second;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return a->node < b->node ? -1 : a->node > b->node;
}

/* The last neighbour after the i-th whose value is at least `target`. */
static size_t pick_neighbour(const gs_neighbour *v, size_t count, size_t i, double target) {
    size_t low = i + 1, high = count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (v[middle].value >= target)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Each neighbour is joined to one heavier one, which is picked in proportion to its weight. That
 * edge carries the weight of all the edges that it stands for. Meanwhile a neighbour's value is the
 * weight of itself and of those after it. */
gs_status gs_subtract_sampled_node(gs_graph *graph, gs_neighbour *v, size_t count,
                                   double inverse_pivot, uint32_t seed, gs_call *call) {
    GS_TRY(make_room(graph, count, call));
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        v[i].value = fmin(v[i].value, 0); /* NaN would leave the order undefined */
        total -= v[i].value;
    }
    qsort(v, count, sizeof *v, compare_lightest_first);
    for (size_t i = count; i-- > 0;) {
        graph->diagonal[v[i].node] += v[i].value * total * inverse_pivot;
        v[i].value = (i + 1 < count ? v[i + 1].value : 0) - v[i].value;
    }
    for (size_t i = 0; i + 1 < count; i++) {
        double rest = v[i + 1].value, weight = (v[i].value - rest) * rest * inverse_pivot;
        double uniform = ldexp(gs_philox(0, seed, i).word[0], -32);
        uint32_t other = v[pick_neighbour(v, count, i, uniform * rest)].node;
        add_entry(graph, v[i].node, other, -weight);
        graph->diagonal[v[i].node] += weight;
        graph->diagonal[other] += weight;
    }
    return GS_OK;
}
