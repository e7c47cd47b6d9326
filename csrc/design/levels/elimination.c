/* Forms S as a graph, and eliminates its nodes in sweeps that allow ever higher degrees. */
#include "design/levels/elimination.h"

#include <string.h>

#include "linalg/host/dense.h"

enum {
    MAX_EXACT_CLIQUE = 4, /* when sampling */
    MAX_EDGES = 16 << 20,
    /* Below this order the dense factor has the same bits at any thread count. */
    MAX_DENSE_CORE = GS_BLAS_ORDER - 1,
    DENSE_FRACTION = 16, /* a core is factored densely once its least degree passes this share */
    SAMPLING_WORK = 4,   /* for each neighbour */
    BASE_WORK = 2 << 20, /* these two are allowed whatever the size of S */
    BASE_FILL = 128 << 10,
    POLLED_WORK = 1 << 18,
};

/* A pivot below this share of its level's weight is rounding error. */
static const double min_pivot = 1e-14;

typedef enum { WAITING, QUEUED, GONE } node_state;

typedef struct {
    const gs_elimination_input *input;
    gs_elimination *result;
    gs_graph graph;
    uint8_t *states;
    /* While S is formed: 0, or 1 more than a level's place in `neighbours`. At the end: its place
     * in the result's `order`. */
    uint32_t *places;
    gs_neighbour *neighbours;
    uint32_t *queue; /* circular, with room for every level */
    size_t queued;
    double next_poll, max_work;
    size_t removed_edges, max_live_edges;
} eliminator;

gs_status gs_forming_work(const gs_crossing *crossing, const uint32_t *codes, double *work,
                          gs_call *call) {
    const gs_crossing *c = crossing;
    gs_arena arena = {0};
    uint32_t *last_seen = gs_arena_alloc(&arena, c->minor_levels, sizeof *last_seen);
    GS_TRY(gs_arena_check(&arena, call));
    *work = (double)(c->rows * c->minors * c->minors) / 2 + (double)c->minor_levels;
    for (size_t level = 0; level < c->major_levels; level++) {
        double degree = 0;
        for (size_t k = c->major_starts[level] * c->minors;
             k < c->major_starts[level + 1] * c->minors; k++) {
            degree += last_seen[codes[k]] != level + 1;
            last_seen[codes[k]] = (uint32_t)level + 1;
        }
        *work += degree * degree / 2;
    }
    gs_arena_free(&arena);
    return gs_poll(call);
}

static gs_status count_work(eliminator *e, double work, gs_call *call) {
    e->result->work += work;
    if (e->result->work < e->next_poll)
        return GS_OK;
    e->next_poll = e->result->work + POLLED_WORK;
    return gs_poll(call);
}

static gs_status add_clique(eliminator *e, const gs_neighbour *v, size_t count, double factor,
                            gs_call *call) {
    GS_TRY(count_work(e, 1 + (double)(count * count) / 2, call));
    return gs_add_clique(&e->graph, v, count, factor, call);
}

/* Eliminates a node whose entries are the first `count` neighbours. */
static gs_status subtract_node(eliminator *e, size_t count, double inverse_pivot, gs_call *call) {
    for (const gs_neighbour *n = e->neighbours; n < e->neighbours + count; n++)
        e->graph.diagonal[n->node] -= n->value * n->value * inverse_pivot;
    return add_clique(e, e->neighbours, count, -inverse_pivot, call);
}

/* Adds a row's entries between minor levels, and sums those with its major level. */
static gs_status add_row(eliminator *e, size_t row, size_t *count, gs_call *call) {
    const gs_crossing *c = e->input->crossing;
    double weight = e->input->weights ? e->input->weights[row] : 1;
    gs_neighbour ones[GS_MAX_CROSSED_FACTORS];
    size_t free_count = 0;
    for (size_t k = 0; k < c->minors; k++) {
        uint32_t level = e->input->codes[row * c->minors + k];
        if (e->states[level] == GONE)
            continue;
        if (!e->places[level]) {
            e->neighbours[*count] = (gs_neighbour){level, 0};
            e->places[level] = (uint32_t)++ * count;
        }
        e->neighbours[e->places[level] - 1].value += weight;
        ones[free_count++] = (gs_neighbour){level, 1};
    }
    return free_count > 1 ? add_clique(e, ones, free_count, weight, call) : GS_OK;
}

static gs_status form(eliminator *e, bool *fits, gs_call *call) {
    const gs_crossing *c = e->input->crossing;
    for (size_t j = 0; j < c->minor_levels; j++) {
        e->graph.diagonal[j] = (1 + e->input->ridge) * e->input->diagonal[c->major_levels + j];
        e->states[j] = e->input->is_pinned && e->input->is_pinned[j] ? GONE : WAITING;
        e->result->core_size += e->states[j] == WAITING;
    }
    *fits = true;
    for (size_t level = 0; level < c->major_levels && *fits; level++) {
        size_t count = 0;
        for (size_t row = c->major_starts[level]; row < c->major_starts[level + 1]; row++)
            GS_TRY(add_row(e, row, &count, call));
        for (size_t k = 0; k < count; k++)
            e->places[e->neighbours[k].node] = 0;
        *fits = e->graph.edge_count + count * count / 2 < MAX_EDGES;
        if (*fits && e->input->diagonal[level] > 0)
            GS_TRY(subtract_node(e, count, 1 / e->input->diagonal[level], call));
    }
    return GS_OK;
}

static double pivot_floor(const eliminator *e, size_t node) {
    return min_pivot * e->input->diagonal[e->input->crossing->major_levels + node];
}

static double inverse_pivot(const eliminator *e, size_t node) {
    return e->graph.diagonal[node] > pivot_floor(e, node) ? 1 / e->graph.diagonal[node] : 0;
}

static void offer(eliminator *e, uint32_t node, size_t max_degree) {
    if (e->states[node] == WAITING && e->graph.degrees[node] <= max_degree) {
        e->states[node] = QUEUED;
        e->queue[e->queued++ % e->result->levels] = node;
    }
}

static gs_status eliminate_node(eliminator *e, uint32_t node, size_t max_degree, gs_call *call) {
    gs_elimination *r = e->result;
    size_t count = 0;
    for (uint32_t edge = e->graph.heads[node]; edge;) {
        gs_neighbour n = gs_follow_edge(&e->graph, node, &edge);
        if (e->states[n.node] != GONE) {
            e->neighbours[count++] = n;
            e->graph.degrees[n.node]--;
        }
    }
    e->states[node] = GONE;
    r->inverse_pivots[node] = inverse_pivot(e, node);
    r->order[r->eliminated++] = node;
    r->starts[r->eliminated] = r->starts[r->eliminated - 1] + count;
    r->core_size--;
    e->removed_edges += count;
    if (e->input->samples && count > MAX_EXACT_CLIQUE) {
        GS_TRY(count_work(e, SAMPLING_WORK * (double)count, call));
        GS_TRY(gs_subtract_sampled_node(&e->graph, e->neighbours, count, r->inverse_pivots[node],
                                        node, call));
    } else {
        GS_TRY(subtract_node(e, count, r->inverse_pivots[node], call));
    }
    for (size_t k = 0; k < count; k++)
        offer(e, e->neighbours[k].node, max_degree);
    return GS_OK;
}

static size_t live_edges(const eliminator *e) {
    return e->graph.edge_count - e->removed_edges;
}

static bool is_within_limits(const eliminator *e) {
    return e->input->samples ||
           (e->result->work <= e->max_work && live_edges(e) <= e->max_live_edges);
}

static bool may_continue(const eliminator *e) {
    return is_within_limits(e) && e->graph.edge_count < MAX_EDGES;
}

/* Eliminates nodes until none has a degree of `max_degree` or less. */
static gs_status sweep(eliminator *e, size_t max_degree, gs_call *call) {
    const gs_elimination *r = e->result;
    e->queued = 0;
    for (uint32_t node = 0; node < r->levels; node++)
        offer(e, node, max_degree);
    for (size_t done = 0; done < e->queued && may_continue(e); done++) {
        uint32_t node = e->queue[done % r->levels];
        e->states[node] = WAITING;
        if (e->graph.degrees[node] <= max_degree)
            GS_TRY(eliminate_node(e, node, max_degree, call));
    }
    return GS_OK;
}

/* An edge's value no longer changes once one of its ends is eliminated. */
static gs_status copy_columns(eliminator *e, gs_call *call) {
    gs_elimination *r = e->result;
    r->entries = gs_arena_alloc_raw(&r->arena, r->starts[r->eliminated], sizeof *r->entries);
    GS_TRY(gs_arena_check(&r->arena, call));
    for (size_t node = 0, place = r->eliminated; node < r->levels; node++)
        if (e->states[node] != GONE) {
            r->order[place++] = (uint32_t)node;
            r->inverse_pivots[node] = inverse_pivot(e, node);
        }
    for (size_t place = 0; place < r->eliminated + r->core_size; place++)
        e->places[r->order[place]] = (uint32_t)place;
    gs_neighbour *entry = r->entries;
    for (size_t place = 0; place < r->eliminated; place++)
        for (uint32_t node = r->order[place], edge = e->graph.heads[node]; edge;) {
            gs_neighbour n = gs_follow_edge(&e->graph, node, &edge);
            if (e->places[n.node] > place)
                *entry++ = (gs_neighbour){n.node, n.value * r->inverse_pivots[node]};
        }
    return gs_poll(call);
}

static gs_status factor_core(eliminator *e, gs_call *call) {
    gs_elimination *r = e->result;
    size_t n = r->core_size;
    double *matrix = r->core_factor = gs_arena_doubles(&r->arena, n * n);
    r->core_vector = gs_arena_doubles(&r->arena, n);
    GS_TRY(gs_arena_check(&r->arena, call));
    for (size_t i = 0; i < n; i++) {
        uint32_t node = r->order[r->eliminated + i];
        for (uint32_t edge = e->graph.heads[node]; edge;) {
            gs_neighbour other = gs_follow_edge(&e->graph, node, &edge);
            if (e->states[other.node] != GONE)
                matrix[i * n + e->places[other.node] - r->eliminated] = other.value;
        }
        matrix[i * n + i] = e->graph.diagonal[node];
        r->core_vector[i] = pivot_floor(e, node);
        r->inverse_pivots[node] = 1;
    }
    return gs_cholesky_above(matrix, n, r->core_vector, call);
}

static gs_status factorise(eliminator *e, gs_call *call) {
    gs_elimination *r = e->result;
    bool fits;
    GS_TRY(form(e, &fits, call));
    if (!fits)
        return GS_OK;
    double effort = e->input->effort, edges = (double)live_edges(e);
    e->max_work = r->work + effort * (4 * r->work + BASE_WORK);
    e->max_live_edges = (size_t)(edges + effort * (edges / 4 + BASE_FILL));
    for (size_t degree = 1; may_continue(e); degree += 1 + degree / 8) {
        if (r->core_size <= MAX_DENSE_CORE && degree * DENSE_FRACTION > r->core_size)
            break;
        GS_TRY(sweep(e, degree, call));
    }
    GS_TRY(copy_columns(e, call));
    if (r->core_size > MAX_DENSE_CORE) {
        r->extent = is_within_limits(e) ? GS_APPROXIMATE : GS_OVER_LIMITS;
        return GS_OK;
    }
    r->extent = e->input->samples ? GS_APPROXIMATE : GS_FULLY_FACTORED;
    return factor_core(e, call);
}

gs_status gs_eliminate(gs_elimination *elimination, const gs_elimination_input *input,
                       gs_call *call) {
    gs_elimination *r = elimination;
    size_t levels = input->crossing->minor_levels;
    *r = (gs_elimination){.levels = levels};
    r->order = gs_arena_alloc_raw(&r->arena, levels, sizeof *r->order);
    r->starts = gs_arena_alloc(&r->arena, levels + 1, sizeof *r->starts);
    r->inverse_pivots = gs_arena_doubles(&r->arena, levels);
    GS_TRY(gs_arena_check(&r->arena, call));

    eliminator e = {.input = input, .result = r};
    gs_status status = gs_graph_init(&e.graph, levels, call);
    gs_arena *arena = &e.graph.node_arena;
    e.states = gs_arena_alloc(arena, levels, 1);
    e.places = gs_arena_alloc(arena, levels, sizeof *e.places);
    e.queue = gs_arena_alloc_raw(arena, levels, sizeof *e.queue);
    e.neighbours = gs_arena_alloc_raw(arena, levels, sizeof *e.neighbours);
    if (status == GS_OK)
        status = gs_arena_check(arena, call);
    if (status == GS_OK)
        status = factorise(&e, call);
    gs_graph_release(&e.graph);
    return status;
}

void gs_elimination_release(gs_elimination *elimination) {
    gs_arena_free(&elimination->arena);
    *elimination = (gs_elimination){0};
}

static gs_status solve_core(const gs_elimination *e, size_t width, double *b, gs_call *call) {
    const uint32_t *core = e->order + e->eliminated;
    for (size_t j = 0; j < width; j++) {
        for (size_t i = 0; i < e->core_size; i++)
            e->core_vector[i] = b[core[i] * width + j];
        gs_cholesky_solve(e->core_factor, e->core_size, e->core_vector);
        for (size_t i = 0; i < e->core_size; i++)
            b[core[i] * width + j] = e->core_vector[i];
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

gs_status gs_elimination_solve(const gs_elimination *elimination, size_t width, double *b,
                               gs_call *call) {
    const gs_elimination *e = elimination;
    for (size_t place = 0; place < e->eliminated; place++)
        for (size_t k = e->starts[place]; k < e->starts[place + 1]; k++)
            gs_subtract_level_row(b, width, e->entries[k].node, e->entries[k].value,
                                  e->order[place]);
    for (size_t level = 0; level < e->levels; level++)
        for (size_t j = 0; j < width; j++)
            b[level * width + j] *= e->inverse_pivots[level];
    GS_TRY(e->core_factor ? solve_core(e, width, b, call) : gs_poll(call));
    for (size_t place = e->eliminated; place-- > 0;)
        for (size_t k = e->starts[place]; k < e->starts[place + 1]; k++)
            gs_subtract_level_row(b, width, e->order[place], e->entries[k].value,
                                  e->entries[k].node);
    return GS_OK;
}
