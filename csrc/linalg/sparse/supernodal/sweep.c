/* Near the leaves, the threads take a task each. Near the root, they share each front. */
#include "linalg/sparse/supernodal/sweep.h"

#include "backend/cpu/threads.h"

enum { MIN_SHARED_HEIGHT = 192 };

typedef struct {
    const gs_supernodes *tree;
    gs_sweep sweep;
    size_t first; /* the tasks of the level before this one run alone */
} level_job;

static void run_beside_others(void *context, size_t index, size_t worker) {
    const level_job *job = context;
    if (!job->tree->tasks[job->first + index].needs_call)
        job->sweep.function(job->sweep.context, job->first + index, worker, NULL);
}

/* A task runs alone if the other threads would otherwise wait for it, and it can use them. Sharing
 * a front is less efficient than sharing tasks, so they must wait for half of its time. */
static size_t first_beside_others(const gs_subtree *tasks, size_t first, size_t end) {
    double remaining = 0, threads = (double)gs_thread_count();
    for (size_t t = first; t < end; t++)
        remaining += tasks[t].nanoseconds;
    for (; first < end && tasks[first].max_height >= MIN_SHARED_HEIGHT; first++) {
        double useful_threads = fmin(threads, 2. * tasks[first].max_height / MIN_SHARED_HEIGHT);
        if (remaining >= tasks[first].nanoseconds * (1 + useful_threads) / 2)
            break;
        remaining -= tasks[first].nanoseconds;
    }
    return first;
}

static gs_status run_level(const gs_supernodes *tree, gs_sweep sweep, size_t first, size_t end,
                           gs_call *call) {
    level_job job = {tree, sweep, first_beside_others(tree->tasks, first, end)};
    for (size_t t = first; t < end; t++)
        if (t < job.first || tree->tasks[t].needs_call)
            GS_TRY(sweep.function(sweep.context, t, 0, call));
    return gs_parallel(end - job.first, run_beside_others, &job, call);
}

gs_status gs_run_sweep(const gs_supernodes *tree, gs_sweep sweep, gs_call *call) {
    const gs_subtree *tasks = tree->tasks;
    for (size_t done = 0; done < tree->task_count;) {
        size_t first = sweep.is_downward ? tree->task_count - 1 - done : done, end = first + 1;
        while (first > 0 && tasks[first - 1].level == tasks[first].level)
            first--;
        while (end < tree->task_count && tasks[end].level == tasks[first].level)
            end++;
        GS_TRY(run_level(tree, sweep, first, end, call));
        done += end - first;
    }
    return GS_OK;
}
