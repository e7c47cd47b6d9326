/* Eliminates vertices in a quotient graph, which never outgrows the original.
 *
 * A vertex is a *variable* until it is eliminated. It then becomes an *element*, which stands for
 * the clique of its neighbours, and absorbs the elements that it was in. Variables with the same
 * neighbours are merged into one, whose *weight* is their number. */
#include "linalg/sparse/supernodal/minimum_degree.h"

#include <string.h>

#include "base/size.h"
#include "linalg/sparse/supernodal/buckets.h"

/* The work is the number of entries of lists that have been read. */
static const double min_work_limit = 2e8, work_limit_per_entry = 16, work_between_polls = 1e6;

typedef struct {
    size_t start;      /* of its list: a variable's elements and then its other neighbours, or an
                          element's variables */
    uint32_t length;   /* of the list */
    uint32_t elements; /* in a variable's list */
    uint32_t weight;   /* 0 unless it is a variable */
    /* A bound on the weight of a variable's neighbours, or the weight of an element's variables,
     * which is 0 once it is absorbed. */
    uint32_t degree;
    /* The last pivot whose element had this variable, or met this element. */
    uint32_t pivot;
    uint32_t outside; /* the weight of an element's variables that are not in the pivot's */
} node;

typedef struct {
    size_t count, remaining, least_degree;
    node *nodes;
    uint32_t *lists, *spare;
    size_t used, capacity;
    gs_buckets by_degree;
    uint32_t *members; /* a circular list of each variable and those that were merged into it */
    uint32_t *hashes, *hash_heads, *hash_next;
    size_t *marks, mark;
    uint32_t *order; /* the next place */
    double work;
} quotient;

static uint32_t *list_of(const quotient *q, uint32_t vertex) {
    return q->lists + q->nodes[vertex].start;
}

static void pack_lists(quotient *q) {
    q->used = 0;
    for (uint32_t j = 0; j < q->count; j++) {
        memcpy(q->spare + q->used, list_of(q, j), q->nodes[j].length * sizeof *q->lists);
        q->nodes[j].start = q->used;
        q->used += q->nodes[j].length;
    }
    uint32_t *packed = q->spare;
    q->spare = q->lists, q->lists = packed;
}

static void append_to_order(quotient *q, uint32_t variable) {
    uint32_t member = variable;
    do
        *q->order++ = member;
    while ((member = q->members[member]) != variable);
    q->remaining -= q->nodes[variable].weight;
    q->nodes[variable].weight = 0;
}

static void absorb(node *element) {
    element->length = element->degree = 0;
}

/* --- One pivot --- */

static void collect(quotient *q, uint32_t pivot, const uint32_t *variables, size_t count) {
    for (size_t k = 0; k < count; k++) {
        node *v = &q->nodes[variables[k]];
        if (v->weight == 0 || v->pivot == pivot)
            continue;
        v->pivot = pivot;
        q->lists[q->used++] = variables[k];
        gs_take_from_bucket(&q->by_degree, variables[k]);
    }
}

static void form_element(quotient *q, uint32_t pivot) {
    if (q->capacity - q->used < q->remaining)
        pack_lists(q);
    node *p = &q->nodes[pivot];
    const uint32_t *list = list_of(q, pivot);
    size_t start = q->used;
    for (size_t k = 0; k < p->elements; k++) {
        collect(q, pivot, list_of(q, list[k]), q->nodes[list[k]].length);
        absorb(&q->nodes[list[k]]);
    }
    collect(q, pivot, list + p->elements, p->length - p->elements);
    *p = (node){start, (uint32_t)(q->used - start), .pivot = pivot};
}

static void weigh_elements(const quotient *q, uint32_t pivot, uint32_t variable) {
    const node v = q->nodes[variable];
    const uint32_t *list = list_of(q, variable);
    for (size_t k = 0; k < v.elements; k++) {
        node *e = &q->nodes[list[k]];
        e->outside = (e->pivot == pivot ? e->outside : e->degree) - v.weight;
        e->pivot = pivot;
    }
}

/* Drops from a variable's list all that the pivot's element covers, and puts that element in. There
 * is room, because the list had the pivot, or an element that the pivot absorbed. Returns a bound
 * on the weight of the variable's neighbours outside the element. */
static size_t prune(quotient *q, uint32_t pivot, uint32_t variable) {
    node *v = &q->nodes[variable];
    uint32_t *list = list_of(q, variable), kept = 0, hash = 0;
    size_t degree = 0;
    for (size_t k = 0, end = v->elements; k < end; k++) {
        node *e = &q->nodes[list[k]];
        if (e->degree == 0 || e->outside == 0)
            absorb(e);
        else
            degree += e->outside, hash += list[k], list[kept++] = list[k];
    }
    uint32_t elements = kept;
    for (size_t k = v->elements, end = v->length; k < end; k++) {
        uint32_t other = list[k];
        uint32_t weight = q->nodes[other].pivot == pivot ? 0 : q->nodes[other].weight;
        list[kept] = other;
        degree += weight, hash += weight ? other : 0, kept += weight > 0;
    }
    q->work += v->length + v->elements;
    list[kept] = list[elements];
    list[elements] = pivot;
    v->elements = elements + 1, v->length = kept + 1;
    q->hashes[variable] = hash % (uint32_t)q->count;
    return degree;
}

static bool has_marked_list(const quotient *q, uint32_t variable) {
    const uint32_t *list = list_of(q, variable);
    for (size_t k = 0; k < q->nodes[variable].length; k++)
        if (q->marks[list[k]] != q->mark)
            return false;
    return true;
}

/* Merges a variable into an earlier one with the same list, or else enters it in the hash table. */
static void merge_if_alike(quotient *q, uint32_t variable) {
    node *v = &q->nodes[variable];
    uint32_t *head = &q->hash_heads[q->hashes[variable]];
    q->mark++;
    for (size_t k = 0; *head != GS_NONE && k < v->length; k++)
        q->marks[list_of(q, variable)[k]] = q->mark;
    for (uint32_t other = *head; other != GS_NONE; other = q->hash_next[other]) {
        q->work++;
        if (q->nodes[other].length != v->length || !has_marked_list(q, other))
            continue;
        q->nodes[other].weight += v->weight;
        v->weight = v->length = 0;
        uint32_t next = q->members[other];
        q->members[other] = q->members[variable];
        q->members[variable] = next;
        return;
    }
    q->hash_next[variable] = *head;
    *head = variable;
}

/* Keeps the variables that are left in the pivot's element, and bounds their degrees. */
static void finish_element(quotient *q, uint32_t pivot) {
    node *p = &q->nodes[pivot];
    uint32_t *list = list_of(q, pivot), kept = 0;
    for (size_t k = 0; k < p->length; k++)
        if (q->nodes[list[k]].weight)
            p->degree += q->nodes[list[k]].weight, list[kept++] = list[k];
    p->length = kept;
    q->used = p->start + kept;
    for (size_t k = 0; k < kept; k++) {
        node *v = &q->nodes[list[k]];
        q->hash_heads[q->hashes[list[k]]] = GS_NONE;
        v->degree = (uint32_t)gs_min((size_t)v->degree + p->degree, q->remaining) - v->weight;
        gs_put_in_bucket(&q->by_degree, list[k], v->degree);
        q->least_degree = gs_min(q->least_degree, v->degree);
    }
}

static void eliminate(quotient *q, uint32_t pivot) {
    form_element(q, pivot);
    const uint32_t *variables = list_of(q, pivot), count = q->nodes[pivot].length;
    for (size_t k = 0; k < count; k++)
        weigh_elements(q, pivot, variables[k]);
    for (size_t k = 0; k < count; k++) {
        node *v = &q->nodes[variables[k]];
        size_t outside = prune(q, pivot, variables[k]);
        v->degree = (uint32_t)gs_min(v->degree, outside);
        if (outside > 0) {
            merge_if_alike(q, variables[k]);
        } else { /* it has no other neighbours, so it can follow the pivot with no more fill */
            append_to_order(q, variables[k]);
            v->length = 0;
        }
    }
    finish_element(q, pivot);
}

/* --- All the pivots --- */

static gs_status begin(quotient *q, const gs_adjacency *graph, gs_arena *arena, gs_call *call) {
    size_t n = q->count = q->remaining = graph->vertices;
    q->used = (size_t)graph->starts[n];
    q->capacity = q->used + q->used / 4 + 2 * n;
    q->nodes = gs_arena_alloc_raw(arena, n, sizeof *q->nodes);
    q->lists = gs_arena_alloc_raw(arena, q->capacity, sizeof *q->lists);
    q->spare = gs_arena_alloc_raw(arena, q->capacity, sizeof *q->lists);
    q->by_degree = gs_new_buckets(arena, n);
    q->members = gs_new_indices(arena, n), q->hashes = gs_new_indices(arena, n);
    q->hash_heads = gs_new_indices(arena, n), q->hash_next = gs_new_indices(arena, n);
    q->marks = gs_arena_alloc(arena, n, sizeof *q->marks);
    GS_TRY(gs_arena_check(arena, call));
    memcpy(q->lists, graph->neighbours, q->used * sizeof *q->lists);
    for (uint32_t j = 0; j < n; j++) {
        uint32_t degree = (uint32_t)gs_degree(graph, j);
        q->nodes[j] = (node){(size_t)graph->starts[j], degree, 0, 1, degree, GS_NONE, 0};
        q->members[j] = j;
        gs_put_in_bucket(&q->by_degree, j, degree);
    }
    return GS_OK;
}

static gs_status eliminate_all(quotient *q, gs_call *call) {
    double limit = min_work_limit + work_limit_per_entry * (double)q->used, next_poll = 0;
    while (q->remaining > 0) {
        while (q->by_degree.heads[q->least_degree] == GS_NONE)
            q->least_degree++;
        uint32_t pivot = q->by_degree.heads[q->least_degree];
        gs_take_from_bucket(&q->by_degree, pivot);
        append_to_order(q, pivot);
        if (q->work < limit)
            eliminate(q, pivot);
        if (q->work >= next_poll) {
            GS_TRY(gs_poll(call));
            next_poll = q->work + work_between_polls;
        }
    }
    return GS_OK;
}

gs_status gs_order_by_minimum_degree(uint32_t *order, const gs_adjacency *graph, gs_call *call) {
    gs_arena arena = {0};
    quotient q = {.order = order};
    gs_status status = begin(&q, graph, &arena, call);
    if (status == GS_OK)
        status = eliminate_all(&q, call);
    gs_arena_free(&arena);
    return status;
}
