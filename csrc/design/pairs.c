/* Sorts the rows by the first factor, and finds each level's distinct partners by marking them. */
#include "design/pairs.h"

#include "backend/cpu/sort.h"
#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"

enum { TASK_ROWS = 1 << 16, ROWS_AHEAD = 16 };

/* A level of `b` was last seen with level `owner` - 1 of `a`, as its partner of this rank. */
typedef struct {
    uint32_t owner, rank;
} mark;

typedef struct {
    gs_coded a, b;
    size_t rows;
    uint32_t *starts, *order;
    uint32_t *firsts; /* for each level of `a`: its number of pairs, and later its first number */
    mark *marks;      /* for each worker and level of `b` */
    int64_t *numbers;
} pairing;

static void rank_partners(void *context, size_t level, size_t worker) {
    const pairing *p = context;
    mark *marks = p->marks + worker * p->b.levels;
    uint32_t count = 0, owner = (uint32_t)level + 1;
    for (size_t k = p->starts[level]; k < p->starts[level + 1]; k++) {
        size_t later = p->order[gs_min(k + ROWS_AHEAD, p->rows - 1)];
        __builtin_prefetch(p->b.codes + later);
        __builtin_prefetch(p->numbers + later, 1);
        mark *partner = marks + p->b.codes[p->order[k]];
        if (partner->owner != owner)
            *partner = (mark){owner, count++};
        p->numbers[p->order[k]] = partner->rank;
    }
    p->firsts[level] = count;
}

static void add_firsts(void *context, size_t task, size_t worker) {
    (void)worker;
    const pairing *p = context;
    for (size_t row = task * TASK_ROWS; row < gs_min((task + 1) * TASK_ROWS, p->rows); row++)
        p->numbers[row] += p->firsts[p->a.codes[row]];
}

static gs_status number_pairs(pairing *p, gs_arena *arena, gs_call *call) {
    size_t levels = p->a.levels;
    p->starts = gs_arena_alloc(arena, levels + 1, sizeof *p->starts);
    p->order = gs_arena_alloc_raw(arena, p->rows, sizeof *p->order);
    p->firsts = gs_arena_alloc(arena, levels, sizeof *p->firsts);
    p->marks = gs_arena_alloc(arena, gs_thread_count() * p->b.levels, sizeof *p->marks);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_sort_by_level(p->a.codes, p->rows, levels, p->starts, p->order, call));
    size_t levels_per_task = gs_max(levels / gs_divide_up(p->rows, TASK_ROWS), 1);
    GS_TRY(gs_parallel_steps(levels, levels_per_task, rank_partners, p, call));
    uint32_t total = 0;
    for (size_t level = 0; level < levels; level++) {
        uint32_t count = p->firsts[level];
        p->firsts[level] = total;
        total += count;
    }
    return gs_parallel(gs_divide_up(p->rows, TASK_ROWS), add_firsts, p, call);
}

gs_status gs_number_pairs(gs_coded a, gs_coded b, size_t rows, int64_t *numbers, gs_call *call) {
    if (!rows)
        return GS_OK;
    gs_arena arena = {0};
    gs_status status = number_pairs(&(pairing){a, b, rows, .numbers = numbers}, &arena, call);
    gs_arena_free(&arena);
    return status;
}
