/* Cuts the tree into connected parts of similar work, and numbers the supernodes part by part. */
#include "linalg/sparse/supernodal/schedule.h"

#include <stdlib.h>

/* The grain is the time that a task should take, in nanoseconds. It is a share of the total, but
 * long enough to repay a thread, and short enough for Ctrl-C. */
static const double min_grain = 3e4, max_grain = 2e7, grain_share = 1. / 256;

/* Each task's root keeps its front until the parent has run. The children of one supernode may keep
 * the larger of this many doubles and this many times the parent's front. */
static const double kept_doubles = 0x1p22, kept_fronts = 8;

/* The partition's supernodes, and then those that are added to collect siblings. */
typedef struct {
    const gs_partition *partition;
    size_t count, cuts;
    double grain;
    uint32_t *parents, *children, *siblings;
    double *total;   /* the time of the whole subtree */
    double *pending; /* the time of the part of it that is in this supernode's task */
    bool *is_cut;    /* it is a task's root */
} divider;

static double front_size(const divider *d, uint32_t s) {
    return (double)gs_front_size((size_t)d->partition->widths[s] + d->partition->below[s]);
}

static void cut(divider *d, uint32_t s) {
    d->is_cut[s] = true;
    d->cuts++;
}

static bool is_significant(const divider *d, uint32_t s) {
    return d->total[s] >= d->grain / 4;
}

/* Gives each significant child a task, unless their fronts would take too much memory. An only one
 * continues in its parent's task, while that is short. */
static void cut_significant(divider *d, uint32_t parent, double max_kept) {
    double kept = 0, pending = d->pending[parent];
    size_t count = 0;
    for (uint32_t s = d->children[parent]; s != GS_NONE; s = d->siblings[s])
        if (is_significant(d, s))
            kept += front_size(d, s), pending += d->pending[s], count++;
    if (count == 1 ? pending <= d->grain : kept > max_kept)
        return;
    for (uint32_t s = d->children[parent]; s != GS_NONE; s = d->siblings[s])
        if (is_significant(d, s))
            cut(d, s);
}

/* Makes one task of the siblings from `first` to `last` that have none, under a new supernode. */
static void collect(divider *d, uint32_t first, uint32_t last, double nanoseconds) {
    if (first == last) {
        cut(d, first);
        return;
    }
    uint32_t collector = (uint32_t)d->count++;
    d->parents[collector] = d->parents[first];
    d->pending[collector] = nanoseconds;
    cut(d, collector);
    for (uint32_t s = first; s != d->siblings[last]; s = d->siblings[s])
        if (!d->is_cut[s])
            d->parents[s] = collector;
}

/* Collects the other children in runs. A collector's front may be as large as the parent's, so a
 * run must be long enough to repay adding it. */
static void collect_runs(divider *d, uint32_t parent, double max_kept) {
    double size = front_size(d, parent), remaining = 0, run = 0;
    for (uint32_t s = d->children[parent]; s != GS_NONE; s = d->siblings[s])
        remaining += d->is_cut[s] ? 0 : d->pending[s];
    double target = fmax(fmax(d->grain, size), remaining * size / max_kept);
    if (remaining < 2 * target)
        return;
    target = remaining / floor(remaining / target);
    uint32_t first = GS_NONE, last = GS_NONE;
    for (uint32_t s = d->children[parent]; s != GS_NONE; s = d->siblings[s]) {
        if (d->is_cut[s])
            continue;
        first = first == GS_NONE ? s : first, last = s;
        run += d->pending[s];
        if (run >= target) {
            collect(d, first, last, run);
            first = GS_NONE, run = 0;
        }
    }
    if (run >= target / 2)
        collect(d, first, last, run);
}

static void divide(divider *d) {
    const gs_partition *p = d->partition;
    for (uint32_t s = (uint32_t)p->count; s-- > 0;) {
        d->parents[s] = p->parents[s];
        if (p->parents[s] != GS_NONE) {
            d->siblings[s] = d->children[p->parents[s]];
            d->children[p->parents[s]] = s;
        }
    }
    for (uint32_t parent = 0; parent < p->count; parent++) {
        d->total[parent] = d->pending[parent] =
            gs_supernode_nanoseconds(p->widths[parent], p->below[parent]);
        for (uint32_t s = d->children[parent]; s != GS_NONE; s = d->siblings[s])
            d->total[parent] += d->total[s];
        if (d->total[parent] > d->grain) {
            double max_kept = fmax(kept_doubles, kept_fronts * front_size(d, parent));
            cut_significant(d, parent, max_kept);
            collect_runs(d, parent, max_kept);
        }
        for (uint32_t s = d->children[parent]; s != GS_NONE; s = d->siblings[s])
            if (!d->is_cut[s] && d->parents[s] == parent)
                d->pending[parent] += d->pending[s];
    }
    cut(d, (uint32_t)p->count - 1);
}

/* Until the tasks are sorted, `first` is the task's root and `end` is its number of supernodes. */
static int compare_tasks(const void *left, const void *right) {
    const gs_subtree *a = left, *b = right;
    if (a->level != b->level)
        return a->level < b->level ? -1 : 1;
    if (a->nanoseconds != b->nanoseconds)
        return a->nanoseconds > b->nanoseconds ? -1 : 1;
    return a->first < b->first ? -1 : 1;
}

/* Creates the tasks, and gives each supernode's place in their order. */
static void list_tasks(gs_subtree *tasks, const divider *d, const uint32_t *postorder,
                       uint32_t *task_of, uint32_t *places) {
    uint32_t count = 0;
    for (size_t step = d->count; step-- > 0;) {
        uint32_t s = postorder[step];
        if (d->is_cut[s])
            tasks[count] = (gs_subtree){s, .next_import = GS_NONE, .nanoseconds = d->pending[s]};
        task_of[s] = d->is_cut[s] ? count++ : task_of[d->parents[s]];
        tasks[task_of[s]].end++;
    }
    for (size_t t = count; t-- > 1;) {
        gs_subtree *above = &tasks[task_of[d->parents[tasks[t].first]]];
        above->level = (uint32_t)gs_max(above->level, tasks[t].level + 1);
    }
    qsort(tasks, count, sizeof *tasks, compare_tasks);
    for (uint32_t t = 0, end = 0; t < count; t++) {
        task_of[tasks[t].first] = t;
        tasks[t].first = tasks[t].end = end += tasks[t].end;
    }
    for (size_t step = d->count; step-- > 0;) {
        uint32_t s = postorder[step];
        task_of[s] = task_of[d->is_cut[s] ? s : d->parents[s]];
        places[s] = --tasks[task_of[s]].first;
    }
}

static void link_supernodes(gs_supernodes *tree, const divider *d, const uint32_t *places) {
    for (size_t s = 0; s < d->count; s++)
        tree->nodes[places[s]] =
            (gs_supernode){.width = s < d->partition->count ? d->partition->widths[s] : 0,
                           .parent = d->parents[s] == GS_NONE ? GS_NONE : places[d->parents[s]],
                           .first_import = GS_NONE,
                           .is_task_root = d->is_cut[s]};
    for (gs_supernode *node = tree->nodes; node < tree->nodes + tree->count; node++)
        if (!node->is_task_root && !tree->nodes[node->parent].is_opened_by_child)
            node->opens_parent = tree->nodes[node->parent].is_opened_by_child = true;
    for (uint32_t t = (uint32_t)tree->task_count - 1; t-- > 0;) {
        gs_supernode *parent = &tree->nodes[gs_root_of(tree, t)->parent];
        tree->tasks[t].next_import = parent->first_import;
        parent->first_import = t;
    }
}

static void number_columns(gs_supernodes *tree, const gs_partition *partition,
                           const uint32_t *order, const uint32_t *places) {
    for (uint32_t s = 0, end = 0; s < tree->count; s++)
        tree->nodes[s].first = end += tree->nodes[s].width;
    for (size_t j = tree->order; j-- > 0;)
        tree->columns[--tree->nodes[places[partition->owners[j]]].first] = order[j];
}

gs_status gs_schedule(gs_supernodes *tree, const gs_partition *partition, const uint32_t *order,
                      gs_arena *scratch, gs_call *call) {
    double total = 0;
    for (size_t s = 0; s < partition->count; s++)
        total += gs_supernode_nanoseconds(partition->widths[s], partition->below[s]);
    double grain = fmin(fmax(total * grain_share, min_grain), max_grain);
    /* A collector takes at least two supernodes, and half a grain. */
    size_t room = partition->count + (size_t)fmin((double)partition->count, 2 * total / grain + 1);
    divider d = {.partition = partition,
                 .count = partition->count,
                 .grain = grain,
                 .parents = gs_new_indices(scratch, room),
                 .children = gs_new_indices(scratch, room),
                 .siblings = gs_new_indices(scratch, room),
                 .total = gs_arena_doubles(scratch, room),
                 .pending = gs_arena_doubles(scratch, room),
                 .is_cut = gs_arena_alloc(scratch, room, sizeof(bool))};
    uint32_t *postorder = gs_new_indices(scratch, room), *task_of = gs_new_indices(scratch, room);
    uint32_t *places = gs_new_indices(scratch, room);
    GS_TRY(gs_arena_check(scratch, call));
    divide(&d);
    GS_TRY(gs_postorder(postorder, d.parents, d.count, call));
    tree->count = d.count, tree->task_count = d.cuts;
    tree->nodes = gs_arena_alloc(&tree->arena, d.count + 1, sizeof *tree->nodes);
    tree->tasks = gs_arena_alloc(&tree->arena, d.cuts, sizeof *tree->tasks);
    tree->columns = gs_new_indices(&tree->arena, tree->order);
    GS_TRY(gs_arena_check(&tree->arena, call));
    list_tasks(tree->tasks, &d, postorder, task_of, places);
    link_supernodes(tree, &d, places);
    number_columns(tree, partition, order, places);
    return gs_poll(call);
}
