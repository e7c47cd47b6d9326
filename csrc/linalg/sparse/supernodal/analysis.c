/* The symbolic phase, step by step, and its prediction of the cost. */
#include "backend/cpu/threads.h"
#include "linalg/sparse/supernodal/dense_front.h"
#include "linalg/sparse/supernodal/layout.h"
#include "linalg/sparse/supernodal/ordering.h"
#include "linalg/sparse/supernodal/schedule.h"
#include "linalg/sparse/supernodal/structure.h"

static const double max_unpolled_work = 1e9;

static void add_up_cost(gs_supernodes *tree) {
    gs_supernodal_cost *cost = &tree->cost;
    size_t temporaries = 0;
    for (gs_subtree *task = tree->tasks; task < tree->tasks + tree->task_count; task++)
        for (size_t s = task->first; s < task->end; s++) {
            size_t width = tree->nodes[s].width, height = tree->nodes[s].height;
            cost->factor_entries += width * height - width * (width - 1) / 2;
            double work = gs_front_work((double)width, (double)height);
            cost->factor_work += work;
            cost->max_front = gs_max(cost->max_front, height);
            task->max_height = (uint32_t)gs_max(task->max_height, height);
            gs_front_route route = gs_route_of(tree->device, width, height);
            task->needs_call |= route != GS_ON_HOST_LOOPS || work > max_unpolled_work;
            if (route == GS_ON_DEVICE)
                cost->device_bytes = fmax(cost->device_bytes, gs_device_front_bytes(width, height));
            if (route == GS_ON_LAPACK)
                temporaries = gs_max(temporaries, width * (height - width));
        }
    double doubles = (double)tree->factor_size + (double)tree->shared_size + (double)temporaries +
                     (double)tree->thread_size * (double)gs_thread_count();
    cost->host_bytes = sizeof(double) * doubles;
}

static gs_status find_elimination(const gs_elimination_tree *elimination, const gs_pattern *pattern,
                                  gs_call *call) {
    gs_arena arena = {0};
    gs_adjacency graph;
    gs_status status = gs_adjacency_of(&graph, pattern, &arena, call);
    if (status == GS_OK)
        status = gs_find_ordering(elimination->order, &graph, pattern->order, call);
    if (status == GS_OK)
        status = gs_find_elimination_tree(elimination, &graph, call);
    gs_arena_free(&arena);
    return status;
}

static gs_status analyse(gs_supernodes *tree, const gs_pattern *pattern, gs_arena *scratch,
                         gs_call *call) {
    gs_elimination_tree elimination = gs_new_elimination_tree(scratch, tree->order + tree->border);
    GS_TRY(gs_arena_check(scratch, call));
    GS_TRY(find_elimination(&elimination, pattern, call));
    gs_partition partition;
    GS_TRY(gs_amalgamate(&partition, &elimination, tree->order, tree->border, scratch, call));
    GS_TRY(gs_schedule(tree, &partition, elimination.order, scratch, call));
    gs_arena_free(scratch);
    GS_TRY(gs_find_structure(tree, pattern, scratch, call));
    GS_TRY(gs_plan_layout(tree, scratch, call));
    add_up_cost(tree);
    return GS_OK;
}

gs_status gs_find_supernodes(gs_supernodes **supernodes, gs_device *device,
                             const gs_pattern *pattern, gs_call *call) {
    *supernodes = NULL;
    if (pattern->order + pattern->border > INT32_MAX || pattern->entries >= UINT32_MAX)
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "a sparse matrix must have fewer than 2^31 rows and 2^32 - 1 entries, but "
                       "this has %zu and %zu",
                       pattern->order + pattern->border, pattern->entries);
    gs_arena arena = {0}, scratch = {0};
    gs_supernodes *tree = *supernodes = gs_arena_alloc(&arena, 1, sizeof *tree);
    GS_TRY(gs_arena_check(&arena, call));
    *tree = (gs_supernodes){arena, device, .order = pattern->order, .border = pattern->border};
    gs_status status = analyse(tree, pattern, &scratch, call);
    gs_arena_free(&scratch);
    return status;
}

void gs_supernodes_release(gs_supernodes *supernodes) {
    if (supernodes)
        gs_arena_free(&supernodes->arena);
}

gs_supernodal_cost gs_supernodal_cost_of(const gs_supernodes *supernodes) {
    return supernodes->cost;
}
