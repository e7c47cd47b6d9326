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
    gs_id_set *set;
    atomic_size_t distinct;
    atomic_bool has_stray; /* an id is not in the table */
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
        return GS_FAIL(call, GS_ERROR_VALUE, "an id is not in the table");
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

/* A key is an id with its top bit flipped, so that 0 can mark an empty slot. */
struct gs_id_slot {
    _Atomic uint64_t key;
    int64_t rank;
};

static const uint64_t TOP_BIT = UINT64_C(1) << 63;
enum { FIRST_CAPACITY = 1 << 12, GROWTH = 8, LOOK_AHEAD = 16 };

static size_t home_of(const gs_id_set *set, uint64_t key) {
    key = (key ^ (key >> 32)) * UINT64_C(0x9E3779B97F4A7C15);
    key = (key ^ (key >> 29)) * UINT64_C(0xBF58476D1CE4E5B9);
    return (size_t)(key ^ (key >> 32)) & (set->capacity - 1);
}

/* Returns the slot that has the key, or else the empty one where it belongs. Returns NULL if the
 * table is full. */
static struct gs_id_slot *find_slot(const gs_id_set *set, uint64_t key, size_t home) {
    for (size_t step = 0; step < set->capacity; step++) {
        struct gs_id_slot *slot = &set->slots[(home + step) & (set->capacity - 1)];
        uint64_t found = atomic_load_explicit(&slot->key, memory_order_relaxed);
        if (found == key || !found)
            return slot;
    }
    return NULL;
}

/* Reads a block's keys and their first slots, which are padded so that a loop may look ahead. */
static size_t read_keys(const scan *s, size_t block, uint64_t *keys, size_t *homes) {
    size_t count = read_block(s->ids, block, (int64_t *)keys);
    for (size_t i = 0; i < count; i++)
        homes[i] = home_of(s->set, keys[i] ^= TOP_BIT);
    for (size_t i = count; i < count + LOOK_AHEAD; i++)
        homes[i] = 0;
    return count;
}

static bool is_crowded(scan *s) {
    return atomic_load(&s->distinct) > s->set->capacity / 2;
}

static void collect_block(void *context, size_t block, size_t worker) {
    (void)worker;
    scan *s = context;
    uint64_t keys[BLOCK_ROWS];
    size_t homes[BLOCK_ROWS + LOOK_AHEAD], added = 0;
    size_t count = is_crowded(s) ? 0 : read_keys(s, block, keys, homes);
    for (size_t i = 0; i < count;) {
        __builtin_prefetch(&s->set->slots[homes[i + LOOK_AHEAD]]);
        struct gs_id_slot *slot = find_slot(s->set, keys[i], homes[i]);
        if (!slot)
            break;
        uint64_t found = atomic_load_explicit(&slot->key, memory_order_relaxed);
        if (!found && keys[i] && atomic_compare_exchange_strong(&slot->key, &found, keys[i])) {
            found = keys[i];
            added++;
        }
        i += found == keys[i] || !keys[i]; /* or else another thread has just taken the slot */
    }
    if (added)
        atomic_fetch_add(&s->distinct, added);
}

gs_status gs_ids_collect(const gs_ids *ids, gs_id_set *set, gs_arena *arena, gs_call *call) {
    /* A table that is too small fills within its first few rows, so starting again costs little. */
    for (set->capacity = FIRST_CAPACITY;; set->capacity *= GROWTH) {
        while (set->capacity > FIRST_CAPACITY && set->capacity / 4 > ids->count)
            set->capacity /= 2;
        set->slots = gs_arena_alloc(arena, set->capacity, sizeof *set->slots);
        GS_TRY(gs_arena_check(arena, call));
        scan s = {.ids = ids, .set = set};
        GS_TRY(run(&s, collect_block, call));
        set->count = atomic_load(&s.distinct);
        if (!is_crowded(&s))
            return GS_OK;
    }
}

static void rank_block(void *context, size_t block, size_t worker) {
    (void)worker;
    scan *s = context;
    uint64_t keys[BLOCK_ROWS];
    size_t homes[BLOCK_ROWS + LOOK_AHEAD], count = read_keys(s, block, keys, homes);
    int64_t *codes = (int64_t *)s->codes + block * BLOCK_ROWS;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&s->set->slots[homes[i + LOOK_AHEAD]]);
        struct gs_id_slot *slot = find_slot(s->set, keys[i], homes[i]);
        codes[i] = slot->rank;
        if (!atomic_load_explicit(&slot->key, memory_order_relaxed))
            atomic_store(&s->has_stray, true);
    }
}

void gs_id_set_list(const gs_id_set *set, int64_t *members) {
    for (size_t i = 0; i < set->capacity; i++) {
        uint64_t key = atomic_load_explicit(&set->slots[i].key, memory_order_relaxed);
        if (key)
            *members++ = (int64_t)(key ^ TOP_BIT);
    }
}

gs_status gs_ids_rank(const gs_ids *ids, gs_id_set *set, const int64_t *members, int64_t *codes,
                      gs_call *call) {
    for (size_t rank = 0; rank < set->count; rank++) {
        uint64_t key = (uint64_t)members[rank] ^ TOP_BIT;
        find_slot(set, key, home_of(set, key))->rank = (int64_t)rank;
    }
    scan s = {.ids = ids, .set = set, .codes = codes};
    return run(&s, rank_block, call);
}
