/* A front is opened when its first child is factored, and closed once it is added to its parent. */
#include "linalg/sparse/supernodal/layout.h"

/* Puts the fronts of a task on two stacks, by whether their depth is odd. A child is then on top of
 * one stack while its parent is opened on the other. Returns the size of both. */
static size_t stack_fronts(const gs_supernodes *tree, const gs_subtree *task, bool *is_odd) {
    gs_supernode *nodes = tree->nodes;
    size_t root = task->end - 1, tops[2] = {0}, sizes[2] = {0};
    for (size_t s = root; s-- > task->first;)
        is_odd[s] = !is_odd[nodes[s].parent];
    for (size_t s = task->first; s < root; s++) {
        const size_t opened[] = {nodes[s].is_opened_by_child ? root : s,
                                 nodes[s].opens_parent ? nodes[s].parent : root};
        for (int k = 0; k < 2; k++)
            if (opened[k] != root) {
                bool side = is_odd[opened[k]];
                nodes[opened[k]].front = tops[side];
                tops[side] += gs_front_size(nodes[opened[k]].height);
                sizes[side] = gs_max(sizes[side], tops[side]);
            }
        tops[is_odd[s]] = nodes[s].front;
    }
    for (size_t s = task->first; s < root; s++)
        nodes[s].front += is_odd[s] ? sizes[0] : 0;
    return sizes[0] + sizes[1];
}

/* The front of a task's root lasts from the task's level to that of its parent's task. */
typedef struct {
    size_t start, end;
    uint32_t last_level;
    uint32_t next; /* the next open one, by address */
} shared_front;

/* Puts a front in the first gap that has room, and forgets the closed fronts that it passes. */
static void fit_first(shared_front *fronts, uint32_t *link, uint32_t task, uint32_t level,
                      size_t size) {
    size_t start = 0;
    while (*link != GS_NONE) {
        shared_front *other = &fronts[*link];
        if (other->last_level < level)
            *link = other->next;
        else if (other->start >= start + size)
            break;
        else
            start = other->end, link = &other->next;
    }
    fronts[task].start = start, fronts[task].end = start + size, fronts[task].next = *link;
    *link = task;
}

static void share_fronts(gs_supernodes *tree, shared_front *fronts) {
    for (const gs_subtree *task = tree->tasks; task < tree->tasks + tree->task_count; task++)
        for (size_t s = task->first; s < task->end; s++)
            for (uint32_t t = tree->nodes[s].first_import; t != GS_NONE;
                 t = tree->tasks[t].next_import)
                fronts[t].last_level = task->level;
    uint32_t first = GS_NONE;
    for (uint32_t t = 0; t < tree->task_count; t++) {
        gs_supernode *root = &tree->nodes[tree->tasks[t].end - 1];
        fit_first(fronts, &first, t, tree->tasks[t].level, gs_front_size(root->height));
        root->front = fronts[t].start;
        tree->shared_size = gs_max(tree->shared_size, fronts[t].end);
    }
}

gs_status gs_plan_layout(gs_supernodes *tree, gs_arena *scratch, gs_call *call) {
    bool *is_odd = gs_arena_alloc(scratch, tree->count, sizeof *is_odd);
    shared_front *fronts = gs_arena_alloc(scratch, tree->task_count, sizeof *fronts);
    GS_TRY(gs_arena_check(scratch, call));
    for (gs_supernode *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        node->panel = tree->factor_size;
        tree->factor_size += (size_t)node->width * node->height;
    }
    for (size_t t = 0; t < tree->task_count; t++)
        tree->thread_size = gs_max(tree->thread_size, stack_fronts(tree, &tree->tasks[t], is_odd));
    share_fronts(tree, fronts);
    return GS_OK;
}
