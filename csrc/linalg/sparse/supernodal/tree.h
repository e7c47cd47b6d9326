/* The result of the symbolic phase: the assembly tree of supernodes, and its division into tasks.
 *
 * Columns are numbered in the order of elimination, and the border's rows follow. The last
 * supernode is the only root. It has no columns, and its rows are the border's, so its front ends
 * as -B' H^-1 B. Other supernodes without columns add up the updates of a run of siblings. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_TREE_H
#define GS_LINALG_SPARSE_SUPERNODAL_TREE_H

#include "linalg/sparse/supernodal.h"
#include "linalg/sparse/supernodal/front.h"
#include "linalg/sparse/supernodal/graph.h"

typedef struct {
    uint32_t first, width; /* its columns */
    uint32_t height;       /* its rows, which start with those of its columns */
    uint32_t solved_below; /* its rows of H below its columns; the border's rows come after */
    uint32_t parent;
    uint32_t first_import; /* the first task whose root is a child of this supernode */
    /* Its entries start at `active`, and the passive ones at `passive`. They end where the next
     * supernode's start. */
    uint32_t active, passive;
    /* Offsets: of its rows below its columns in `relative` and `targets`, of its panel in the
     * factor, and of its front. A task's root has its front in the shared space, and the others in
     * the thread's. */
    size_t below, panel, front;
    bool is_task_root;
    bool opens_parent; /* it is the first of its parent's children in their task */
    bool is_opened_by_child;
} gs_supernode;

/* A connected part of the tree: consecutive supernodes in postorder, which one thread can run. */
typedef struct {
    uint32_t first, end;
    uint32_t next_import; /* the next task whose root has the same parent */
    uint32_t level;       /* greater than that of any task below */
    uint32_t max_height;
    bool needs_call;    /* for the device, for LAPACK, or to poll within a long front */
    double nanoseconds; /* an estimate */
} gs_subtree;

/* An entry of the pattern, and its offset in the lower triangle of its supernode's front. */
typedef struct {
    uint32_t entry, offset;
} gs_placed_entry;

/* Offsets in a front must fit in 32 bits. */
enum { GS_MAX_FRONT = 65000 };

struct gs_supernodes {
    gs_arena arena;
    gs_device *device;
    size_t order, border, count, task_count;
    uint32_t *columns;   /* the caller's column for each of the factor's, or NULL for the same */
    gs_supernode *nodes; /* with one more, which ends the last one's entries */
    gs_subtree *tasks;   /* by level, and then the longest first */
    gs_placed_entry *entries;
    uint32_t
        *relative; /* for each row below a supernode's columns, its row in the parent's front */
    /* For the same rows, their row in a solve's vector. That has a row for each column, and then
     * rows in which each task keeps what it has for the tasks above it. */
    uint32_t *targets;
    size_t solve_rows;
    size_t factor_size, shared_size, thread_size; /* in doubles */
    gs_supernodal_cost cost;
};

static inline const gs_supernode *gs_root_of(const gs_supernodes *tree, size_t task) {
    return &tree->nodes[tree->tasks[task].end - 1];
}

/* A sweep from the root takes the panels from last to first, but reads each from its start. The
 * processor does not foresee that, so this fetches the start of the one that comes soon after. */
static inline void gs_prefetch_earlier(const gs_supernodes *tree, const double *panels, size_t s) {
    enum { AHEAD = 3, LINE = 8, MAX_LINES = 64 };
    if (s < AHEAD)
        return;
    const gs_supernode *node = &tree->nodes[s - AHEAD];
    size_t end = gs_min(node[1].panel, node->panel + (size_t)MAX_LINES * LINE);
    for (size_t k = node->panel; k < end; k += LINE)
        __builtin_prefetch(panels + k);
}

/* The row of a solve's vector for one of the rows of a supernode's front. */
static inline uint32_t gs_target_of(const gs_supernodes *tree, const gs_supernode *node,
                                    uint32_t row) {
    return row < node->width ? node->first + row : tree->targets[node->below + row - node->width];
}

#endif
