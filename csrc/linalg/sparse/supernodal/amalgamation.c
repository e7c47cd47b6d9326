/* Joins columns with the same rows, and then joins supernodes wherever the zeros that this stores
 * cost less time than it saves. A supernode goes by the number of its last column. */
#include "linalg/sparse/supernodal/amalgamation.h"

#include "linalg/sparse/supernodal/front.h"

double gs_supernode_nanoseconds(size_t width, size_t below) {
    double w = (double)width, r = (double)below, work = gs_front_work(w, w + r);
    double traffic = 1.5 * w * (w + r) + 0.4 * r * r;
    return traffic + (width + below <= GS_TILE ? 15 + 5 * w + work : 70 + 15 * w + work / 16);
}

typedef struct {
    size_t order;
    const uint32_t *counts;
    uint32_t *parents; /* `order` stands for the border */
    uint32_t *joined;  /* a later column of the same supernode, or GS_NONE for the last */
    uint32_t *widths, *below;
    uint32_t *max_below;  /* the most rows that a child can have below its columns */
    uint32_t *last_child; /* of those that have not joined the supernode */
} merger;

/* A column has its parent's rows if it has just one more. Only one child can join at no cost. */
static void join_exactly(const merger *m) {
    for (uint32_t j = 0; j < m->order; j++) {
        uint32_t parent = m->parents[j];
        m->below[j] = m->counts[j];
        m->max_below[j] = ++m->widths[j] + m->counts[j];
        if (parent < m->order && m->widths[parent] == 0 && m->counts[j] == m->counts[parent] + 1) {
            m->joined[j] = parent;
            m->widths[parent] = m->widths[j];
        }
    }
}

/* Points each column straight at the last of its supernode. */
static void find_last_columns(const merger *m) {
    for (size_t j = m->order; j-- > 0;)
        if (m->joined[j] != GS_NONE && m->joined[m->joined[j]] != GS_NONE)
            m->joined[j] = m->joined[m->joined[j]];
}

static uint32_t last_column(const merger *m, uint32_t j) {
    return m->joined[j] == GS_NONE ? j : m->joined[j];
}

static double saving(const merger *m, uint32_t a, uint32_t b, size_t below) {
    return gs_supernode_nanoseconds(m->widths[a], m->below[a]) +
           gs_supernode_nanoseconds(m->widths[b], m->below[b]) -
           gs_supernode_nanoseconds((size_t)m->widths[a] + m->widths[b], below);
}

/* A supernode may join its parent, or take in the sibling before it. The second turns many thin
 * updates of the same dense rows into one product. */
static void relax(const merger *m, uint32_t j) {
    uint32_t parent = last_column(m, m->parents[j]), sibling = m->last_child[parent], below = 0;
    double with_parent = parent < m->order ? saving(m, j, parent, m->below[parent]) : 0;
    double with_sibling = 0;
    if (sibling != GS_NONE) {
        below = (uint32_t)gs_min((size_t)m->below[j] + m->below[sibling], m->max_below[parent]);
        with_sibling = saving(m, j, sibling, below);
    }
    if (with_parent > 0 && with_parent >= with_sibling) {
        m->joined[j] = parent;
        m->widths[parent] += m->widths[j];
        return;
    }
    if (with_sibling > 0) {
        m->joined[sibling] = j;
        m->widths[j] += m->widths[sibling];
        m->below[j] = below;
    }
    m->last_child[parent] = j;
}

/* Numbers the supernodes, and reuses the merger's arrays for them. */
static gs_partition number_supernodes(const merger *m) {
    gs_partition p = {0, m->last_child, m->parents, m->widths, m->below};
    for (size_t j = 0; j <= m->order; j++)
        if (m->joined[j] == GS_NONE) {
            p.parents[p.count] = m->parents[j];
            p.widths[p.count] = m->widths[j];
            p.below[p.count] = m->below[j];
            p.owners[j] = (uint32_t)p.count++;
        }
    for (uint32_t j = 0; j < m->order; j++)
        p.owners[j] = p.owners[last_column(m, j)];
    for (size_t s = 0; s + 1 < p.count; s++)
        p.parents[s] = p.owners[p.parents[s]];
    return p;
}

gs_status gs_amalgamate(gs_partition *partition, const gs_elimination_tree *elimination,
                        size_t order, size_t border, gs_arena *arena, gs_call *call) {
    const merger m = {.order = order,
                      .counts = elimination->counts,
                      .parents = gs_new_indices(arena, order + 1),
                      .joined = gs_new_indices(arena, order + 1),
                      .widths = gs_arena_alloc(arena, order + 1, sizeof(uint32_t)),
                      .below = gs_new_indices(arena, order + 1),
                      .max_below = gs_new_indices(arena, order + 1),
                      .last_child = gs_new_indices(arena, order + 1)};
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < order; j++)
        m.parents[j] = (uint32_t)gs_min(elimination->parents[j], order);
    m.below[order] = m.max_below[order] = (uint32_t)border;
    join_exactly(&m);
    find_last_columns(&m);
    for (uint32_t j = 0; j < order; j++)
        if (m.joined[j] == GS_NONE)
            relax(&m, j);
    find_last_columns(&m);
    *partition = number_supernodes(&m);
    return gs_poll(call);
}
