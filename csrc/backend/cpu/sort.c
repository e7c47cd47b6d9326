/* A parallel counting sort. Each task counts, and later places, its own range of the positions. */
#include "backend/cpu/sort.h"

#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"
#include "base/system.h"

enum { MIN_TASK_CODES = 32 << 10, MAX_TASK_CODES = 4 << 20, TASK_LEVELS = 4 << 10 };

typedef struct {
    const int32_t *codes;
    size_t count, tasks, task_codes;
    uint32_t *starts, *order;
    /* For each task and level: first a count, and then the next place in `order`. */
    uint32_t *by_task;
    size_t task_step;
} sorting;

static void count_codes(void *context, size_t task, size_t worker) {
    (void)worker;
    const sorting s = *(const sorting *)context;
    uint32_t *counts = s.by_task + task * s.task_step;
    for (size_t i = task * s.task_codes; i < gs_min((task + 1) * s.task_codes, s.count); i++)
        if (s.codes[i] >= 0)
            counts[s.codes[i]]++;
}

static void total_level(void *context, size_t level, size_t worker) {
    (void)worker;
    const sorting *s = context;
    uint32_t total = 0;
    for (size_t task = 0; task < s->tasks; task++)
        total += s->by_task[task * s->task_step + level];
    s->starts[level + 1] = total;
}

static void divide_level(void *context, size_t level, size_t worker) {
    (void)worker;
    const sorting *s = context;
    uint32_t place = s->starts[level];
    for (size_t task = 0; task < s->tasks; task++) {
        uint32_t *entry = &s->by_task[task * s->task_step + level], count = *entry;
        *entry = place;
        place += count;
    }
}

static void place_codes(void *context, size_t task, size_t worker) {
    (void)worker;
    const sorting s = *(const sorting *)context;
    uint32_t *places = s.by_task + task * s.task_step;
    for (size_t i = task * s.task_codes; i < gs_min((task + 1) * s.task_codes, s.count); i++)
        if (s.codes[i] >= 0)
            s.order[places[s.codes[i]]++] = (uint32_t)i;
}

static gs_status sort(sorting *s, size_t levels, gs_arena *arena, gs_call *call) {
    s->task_step = gs_round_up(levels, GS_ALIGNMENT / sizeof(uint32_t));
    s->by_task = gs_arena_alloc(arena, s->tasks * s->task_step, sizeof(uint32_t));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_parallel(s->tasks, count_codes, s, call));
    GS_TRY(gs_parallel_steps(levels, TASK_LEVELS, total_level, s, call));
    s->starts[0] = 0;
    for (size_t level = 0; level < levels; level++)
        s->starts[level + 1] += s->starts[level];
    GS_TRY(gs_parallel_steps(levels, TASK_LEVELS, divide_level, s, call));
    return gs_parallel(s->tasks, place_codes, s, call);
}

/* A stable sort has one result, so the number of tasks may depend on the number of threads. */
gs_status gs_sort_by_level(const int32_t *codes, size_t count, size_t levels, uint32_t *starts,
                           uint32_t *order, gs_call *call) {
    size_t tasks = gs_clamp(count / gs_max(levels, MIN_TASK_CODES), 1,
                            gs_max(gs_thread_count(), count / MAX_TASK_CODES));
    sorting s = {codes, count, tasks, gs_divide_up(count, tasks), starts, order, NULL, 0};
    gs_arena arena = {0};
    gs_status status = sort(&s, levels, &arena, call);
    gs_arena_free(&arena);
    return status;
}
