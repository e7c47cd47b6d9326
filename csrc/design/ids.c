#include "design/ids.h"

#include <stdatomic.h>

#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"

enum { BLOCK_ROWS = 2048, BLOCKS_PER_TASK = 64 };

typedef struct {
    int64_t least, greatest;
} range;

typedef struct {
    const gs_ids *ids;
    range *ranges;       /* one for each block */
    atomic_uchar *marks; /* one for each id */
    const void *table;
    size_t size;
    void *codes;
    atomic_bool has_stray; /* an id is outside the span */
} scan;

static size_t block_count(const gs_ids *ids) {
    return (ids->count + BLOCK_ROWS - 1) / BLOCK_ROWS;
}

/* Returns the number of rows in the block. */
static size_t read_block(const gs_ids *ids, size_t block, int64_t *values) {
    size_t start = block * BLOCK_ROWS, count = gs_min(BLOCK_ROWS, ids->count - start);
    gs_convert(gs_run_from(ids->values, start), count, GS_INT64, values);
    return count;
}

/* Reads a block's ids as positions in the span. Returns no rows if one is outside it. */
static size_t read_positions(scan *s, size_t block, uint64_t *positions) {
    size_t count = read_block(s->ids, block, (int64_t *)positions);
    uint64_t first = (uint64_t)s->ids->first, span = s->ids->span, is_outside = 0;
    for (size_t i = 0; i < count; i++) {
        positions[i] -= first;
        /* The span is below 2^63, so one of these has its top bit set if the position is beyond. */
        is_outside |= positions[i] | (span - 1 - positions[i]);
    }
    if (!(is_outside >> 63))
        return count;
    atomic_store(&s->has_stray, true);
    return 0;
}

static gs_status run(scan *s, gs_step *step, gs_call *call) {
    GS_TRY(gs_parallel_steps(block_count(s->ids), BLOCKS_PER_TASK, step, s, call));
    if (atomic_load(&s->has_stray))
        return GS_FAIL(call, GS_ERROR_VALUE, "an id is not among the %zu from %lld on",
                       s->ids->span, (long long)s->ids->first);
    return GS_OK;
}

static range widened(range r, int64_t least, int64_t greatest) {
    return (range){least < r.least ? least : r.least,
                   greatest > r.greatest ? greatest : r.greatest};
}

static void range_of_block(void *context, size_t block, size_t worker) {
    (void)worker;
    scan *s = context;
    int64_t values[BLOCK_ROWS];
    size_t count = read_block(s->ids, block, values);
    range r = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < count; i++)
        r = widened(r, values[i], values[i]);
    s->ranges[block] = r;
}

gs_status gs_ids_range(const gs_ids *ids, int64_t *least, int64_t *greatest, gs_call *call) {
    gs_arena arena = {0};
    scan s = {.ids = ids, .ranges = gs_arena_alloc(&arena, block_count(ids), sizeof(range))};
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = run(&s, range_of_block, call);
    range all = {INT64_MAX, INT64_MIN};
    for (size_t block = 0; status == GS_OK && block < block_count(ids); block++)
        all = widened(all, s.ranges[block].least, s.ranges[block].greatest);
    *least = all.least;
    *greatest = all.greatest;
    gs_arena_free(&arena);
    return status;
}

static void mark_block(void *context, size_t block, size_t worker) {
    (void)worker;
    scan *s = context;
    uint64_t positions[BLOCK_ROWS];
    size_t count = read_positions(s, block, positions);
    atomic_uchar *marks = s->marks;
    /* Storing a mark only once keeps the threads from taking cache lines from each other. */
    for (size_t i = 0; i < count; i++)
        if (!atomic_load_explicit(&marks[positions[i]], memory_order_relaxed))
            atomic_store_explicit(&marks[positions[i]], 1, memory_order_relaxed);
}

gs_status gs_ids_mark(const gs_ids *ids, uint8_t *occurs, gs_call *call) {
    gs_arena arena = {0};
    scan s = {.ids = ids, .marks = gs_arena_alloc(&arena, ids->span, sizeof(atomic_uchar))};
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = run(&s, mark_block, call);
    for (size_t id = 0; status == GS_OK && id < ids->span; id++)
        occurs[id] = atomic_load_explicit(&s.marks[id], memory_order_relaxed);
    gs_arena_free(&arena);
    return status;
}

#define LOOK_UP(type)                                                                              \
    for (size_t i = 0; i < count; i++)                                                             \
    ((type *)codes)[i] = ((const type *)table)[positions[i]]

static void recode_block(void *context, size_t block, size_t worker) {
    (void)worker;
    scan *s = context;
    uint64_t positions[BLOCK_ROWS];
    size_t count = read_positions(s, block, positions);
    const void *table = s->table;
    void *codes = (char *)s->codes + block * BLOCK_ROWS * s->size;
    if (s->size == 1)
        LOOK_UP(int8_t);
    else if (s->size == 2)
        LOOK_UP(int16_t);
    else if (s->size == 4)
        LOOK_UP(int32_t);
    else
        LOOK_UP(int64_t);
}

gs_status gs_ids_recode(const gs_ids *ids, const void *table, size_t size, void *codes,
                        gs_call *call) {
    scan s = {.ids = ids, .table = table, .size = size, .codes = codes};
    return run(&s, recode_block, call);
}
