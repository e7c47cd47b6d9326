/* Sorts a pattern's entries in two stages. A counting sort deals them to tasks, and each task then
 * sorts its own within the cache. */
#include "linalg/sparse/links.h"

#include <stdatomic.h>
#include <string.h>

#include "backend/cpu/ranges.h"
#include "backend/cpu/sort.h"
#include "backend/cpu/threads.h"

enum { TASK_ENTRIES = 8192, MAX_DIGIT_BITS = 11 };

typedef struct {
    const gs_pattern *pattern;
    gs_links *leading, *trailing;
    uint32_t leading_rows;
    size_t run, run_length; /* the entries that need no placements */
    int32_t *codes;         /* for each other entry, its task */
    uint32_t *task_starts, *order;
    uint32_t *targets, *link_starts; /* each task's links, before they are packed together */
    atomic_bool is_out_of_memory;
} sorting;

/* --- The run of whole diagonal blocks --- */

static size_t find_origin(const void *context, size_t first, size_t end) {
    const gs_pattern *p = context;
    while (first < end && (p->rows[first] | p->columns[first]))
        first++;
    return first;
}

static size_t find_break(const void *context, size_t first, size_t end) {
    const sorting *s = context;
    const uint32_t *rows = s->pattern->rows + s->run, *columns = s->pattern->columns + s->run;
    size_t d = s->leading->block_size;
    uint32_t differences = 0;
    if (d == 1) {
        for (size_t i = first; i < end; i++)
            differences |= (rows[i] ^ (uint32_t)i) | (columns[i] ^ (uint32_t)i);
        return differences ? first : end;
    }
    size_t corner = first / (d * d) * d, row = first / d % d, column = first % d;
    for (size_t i = first; i < end; i++) {
        differences |= rows[i] != corner + row || columns[i] != corner + column;
        if (++column == d)
            column = 0, row++;
        if (row == d)
            row = 0, corner += d;
    }
    return differences ? first : end;
}

static gs_status find_run(sorting *s, gs_call *call) {
    size_t entries = s->pattern->entries, length = s->leading->diagonal_slots, broken = 0;
    if (length == 0 || length > entries)
        return GS_OK;
    GS_TRY(gs_search_ranges(entries, find_origin, s->pattern, &s->run, call));
    if (s->run <= entries - length)
        GS_TRY(gs_search_ranges(length, find_break, s, &broken, call));
    if (broken == length)
        s->run_length = length, s->leading->diagonal_run = s->run;
    return GS_OK;
}

static size_t entry_at(const sorting *s, size_t position) {
    return position < s->run ? position : position + s->run_length;
}

/* --- Dealing the entries to tasks --- */

/* Stops at an entry that is not allowed. */
static size_t code_entries(const void *context, size_t first, size_t end) {
    const sorting *s = context;
    const gs_pattern p = *s->pattern;
    uint32_t d = (uint32_t)s->leading->block_size, top = s->leading_rows;
    uint32_t task_rows = (uint32_t)gs_min(s->leading->task_blocks * d, UINT32_MAX);
    uint32_t trailing_rows = (uint32_t)s->trailing->task_blocks;
    for (size_t i = first; i < end; i++) {
        uint32_t row = p.rows[entry_at(s, i)], column = p.columns[entry_at(s, i)];
        uint32_t low = row < column ? row : column, high = row < column ? column : row;
        if (column >= p.order || row >= p.order + p.border || (high < top && high / d != low / d))
            return i;
        s->codes[i] = (int32_t)(low < top ? low / task_rows
                                          : s->leading->tasks + (high - top) / trailing_rows);
    }
    return end;
}

static gs_status deal(sorting *s, size_t count, gs_call *call) {
    size_t bad;
    GS_TRY(gs_search_ranges(count, code_entries, s, &bad, call));
    if (bad < count)
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "the entry in row %u and column %u is outside the matrix, or joins two of "
                       "its leading blocks",
                       s->pattern->rows[entry_at(s, bad)], s->pattern->columns[entry_at(s, bad)]);
    return gs_sort_by_level(s->codes, count, s->leading->tasks + s->trailing->tasks, s->task_starts,
                            s->order, call);
}

/* --- One task's entries --- */

/* The key's high bits are the block. Its low bits are 1 + the target, or 0 in a diagonal block. The
 * placement's slot counts from the start of the link, or from the first diagonal block. */
typedef struct {
    uint64_t key;
    gs_entry_slot placement;
} keyed;

typedef struct {
    gs_links *links;
    size_t first_block, end_block, first, count;
    unsigned target_bits;
} share;

static share share_of(const sorting *s, size_t task) {
    bool is_leading = task < s->leading->tasks;
    gs_links *links = is_leading ? s->leading : s->trailing;
    size_t own = is_leading ? task : task - s->leading->tasks;
    return (share){links,
                   gs_first_block(links, own),
                   gs_first_block(links, own + 1),
                   s->task_starts[task],
                   s->task_starts[task + 1] - s->task_starts[task],
                   gs_log2_up(s->trailing->blocks + 1)};
}

/* Returns whether the keys are already in order. */
static bool make_keys(const sorting *s, share h, keyed *items) {
    uint32_t d = (uint32_t)h.links->block_size, top = s->leading_rows;
    uint64_t previous = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < h.count; i++) {
        size_t entry = entry_at(s, s->order[h.first + i]);
        uint32_t row = s->pattern->rows[entry], column = s->pattern->columns[entry];
        uint32_t low = row < column ? row : column, high = row < column ? column : row;
        uint32_t block = low >= top ? high - top : d == 1 ? low : low / d;
        uint32_t code = low >= top ? low - top + 1 : high >= top ? high - top + 1 : 0;
        uint32_t slot = low >= top ? 0 : low - block * d + (code ? 0 : high * d);
        uint64_t key = (uint64_t)(block - h.first_block) << h.target_bits | code;
        items[i] = (keyed){key, {entry & INT32_MAX, row < column, slot}};
        is_sorted &= key >= previous;
        previous = key;
    }
    return is_sorted;
}

/* A stable radix sort. It returns the one of its two arrays that holds the result. */
static keyed *sort_keys(keyed *items, keyed *spare, size_t count, unsigned bits) {
    size_t digit_bits = gs_divide_up(bits, gs_divide_up(gs_max(bits, 1), MAX_DIGIT_BITS));
    size_t digits = (size_t)1 << digit_bits;
    for (size_t shift = 0; shift < bits; shift += digit_bits) {
        uint32_t places[(1 << MAX_DIGIT_BITS) + 1];
        memset(places, 0, (digits + 1) * sizeof *places);
        for (size_t i = 0; i < count; i++)
            places[(items[i].key >> shift & (digits - 1)) + 1]++;
        for (size_t digit = 1; digit < digits; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[places[items[i].key >> shift & (digits - 1)]++] = items[i];
        keyed *sorted = spare;
        spare = items, items = sorted;
    }
    return items;
}

typedef struct {
    gs_entry_slot *placement;
    uint32_t *targets, links;
} cursor;

/* Places those of a block's entries whose links are active, or else the rest. Returns whether it
 * left any out. */
static bool place(share h, const keyed *item, const keyed *end, bool wants_active, cursor *at) {
    bool has_others = false;
    while (item < end) {
        const keyed *next = item;
        uint32_t code = (uint32_t)(item->key & (((uint64_t)1 << h.target_bits) - 1));
        bool is_active = code == 0;
        for (; next < end && next->key == item->key; next++)
            is_active |= !next->placement.is_passive;
        if (is_active != wants_active) {
            has_others = true;
            item = next;
            continue;
        }
        size_t first_slot = code ? h.links->diagonal_slots + at->links * h.links->block_size : 0;
        for (; item < next; item++, at->placement++) {
            *at->placement = item->placement;
            at->placement->slot += (uint32_t)first_slot;
        }
        if (code)
            at->targets[at->links++] = code - 1;
    }
    return has_others;
}

/* Numbers the task's links from 0. */
static void sort_task(void *context, size_t task, size_t worker) {
    (void)worker;
    sorting *s = context;
    share h = share_of(s, task);
    gs_arena arena = {0};
    keyed *item = gs_arena_alloc_raw(&arena, 2 * h.count, sizeof *item);
    if (!item) {
        s->is_out_of_memory = true;
        return;
    }
    if (!make_keys(s, h, item))
        item = sort_keys(item, item + h.count, h.count,
                         h.target_bits + gs_log2_up(h.end_block - h.first_block));
    const keyed *end = item + h.count;
    cursor at = {h.links->placements + h.first, s->targets + h.first, 0};
    for (size_t block = h.first_block; block < h.end_block; block++) {
        const keyed *first = item;
        while (item < end && item->key >> h.target_bits == block - h.first_block)
            item++;
        h.links->starts[block] = at.links;
        bool has_passive = place(h, first, item, true, &at);
        h.links->ends[block] = at.links;
        if (has_passive)
            place(h, first, item, false, &at);
    }
    s->link_starts[task + 1] = at.links;
    gs_arena_free(&arena);
}

static void renumber_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const sorting *s = context;
    share h = share_of(s, task);
    gs_links *l = h.links;
    uint32_t first = s->link_starts[task] - s->link_starts[l == s->leading ? 0 : s->leading->tasks];
    memcpy(l->targets + first, s->targets + h.first,
           (s->link_starts[task + 1] - s->link_starts[task]) * sizeof *l->targets);
    for (size_t block = h.first_block; block < h.end_block; block++)
        l->starts[block] += first, l->ends[block] += first;
    for (size_t i = h.first; i < h.first + h.count; i++)
        if (l->placements[i].slot >= l->diagonal_slots)
            l->placements[i].slot += first * (uint32_t)l->block_size;
}

static gs_status too_many(gs_call *call) {
    return GS_FAIL(call, GS_ERROR_MEMORY,
                   "the sparse matrix is too large: it may have at most %d rows, and as many "
                   "entries",
                   INT32_MAX);
}

static gs_status pack(sorting *s, gs_arena *arena, gs_call *call) {
    size_t tasks = s->leading->tasks + s->trailing->tasks;
    for (size_t task = 0; task < tasks; task++)
        s->link_starts[task + 1] += s->link_starts[task];
    s->leading->count = s->link_starts[s->leading->tasks];
    s->trailing->count = s->link_starts[tasks] - s->leading->count;
    if (s->leading->count * s->leading->block_size > INT32_MAX)
        return too_many(call);
    gs_links *both[] = {s->leading, s->trailing};
    for (int i = 0; i < 2; i++) {
        both[i]->targets = gs_arena_alloc_raw(arena, both[i]->count, sizeof(uint32_t));
        both[i]->starts[both[i]->blocks] = (uint32_t)both[i]->count;
    }
    GS_TRY(gs_arena_check(arena, call));
    return gs_parallel(tasks, renumber_task, s, call);
}

static gs_status sort(sorting *s, gs_arena *arena, gs_arena *scratch, gs_call *call) {
    GS_TRY(find_run(s, call));
    size_t count = s->pattern->entries - s->run_length;
    size_t tasks = s->leading->tasks + s->trailing->tasks;
    s->task_starts = gs_arena_alloc(arena, tasks + 1, sizeof(uint32_t));
    s->leading->placements = s->trailing->placements =
        gs_arena_alloc_raw(arena, count, sizeof(gs_entry_slot));
    GS_TRY(gs_arena_check(arena, call));
    s->leading->task_starts = s->task_starts;
    s->trailing->task_starts = s->task_starts + s->leading->tasks;
    if (count == 0)
        return GS_OK;
    s->codes = gs_arena_alloc_raw(scratch, count, sizeof *s->codes);
    s->targets = (uint32_t *)s->codes; /* which have been used by then */
    s->order = gs_arena_alloc_raw(scratch, count, sizeof *s->order);
    s->link_starts = gs_arena_alloc(scratch, tasks + 1, sizeof(uint32_t));
    GS_TRY(gs_arena_check(scratch, call));
    GS_TRY(deal(s, count, call));
    GS_TRY(gs_parallel(tasks, sort_task, s, call));
    if (s->is_out_of_memory)
        return GS_FAIL(call, GS_ERROR_MEMORY, "cannot allocate host memory to sort a pattern");
    return pack(s, arena, call);
}

static gs_links plan(size_t blocks, size_t block_size, size_t entries, gs_arena *arena) {
    size_t tasks = gs_clamp(entries / TASK_ENTRIES, 1, GS_MAX_LINK_TASKS);
    size_t task_blocks = gs_max(gs_divide_up(blocks, tasks), 1);
    return (gs_links){.blocks = blocks,
                      .block_size = block_size,
                      .starts = gs_arena_alloc(arena, blocks + 1, sizeof(uint32_t)),
                      .ends = gs_arena_alloc(arena, blocks, sizeof(uint32_t)),
                      .diagonal_run = SIZE_MAX,
                      .tasks = gs_divide_up(blocks, task_blocks),
                      .task_blocks = task_blocks};
}

gs_status gs_find_links(gs_links *leading, gs_links *trailing, const gs_pattern *pattern,
                        size_t blocks, size_t block_size, gs_arena *arena, gs_call *call) {
    size_t d = blocks ? block_size : 1, rows = gs_size_product(blocks, d);
    if (d == 0 || rows > pattern->order)
        return GS_FAIL(call, GS_ERROR_VALUE, "a matrix of order %zu has no %zu blocks of size %zu",
                       pattern->order, blocks, d);
    if (pattern->order > INT32_MAX || pattern->border > INT32_MAX - pattern->order ||
        pattern->entries > INT32_MAX || gs_size_product(rows, d) > INT32_MAX)
        return too_many(call);
    *leading = plan(blocks, d, pattern->entries, arena);
    leading->diagonal_slots = rows * d;
    /* The leading blocks usually have most of the entries. */
    *trailing = plan(pattern->order + pattern->border - rows, 1,
                     pattern->entries / (blocks ? 8 : 1), arena);
    sorting s = {pattern, leading, trailing, .leading_rows = (uint32_t)rows};
    gs_arena scratch = {0};
    gs_status status = sort(&s, arena, &scratch, call);
    gs_arena_free(&scratch);
    return status;
}

/* --- Moving values --- */

static double *slot_of(const gs_links *links, gs_slots slots, size_t slot) {
    return slot < links->diagonal_slots ? slots.diagonal + slot
                                        : slots.links + (slot - links->diagonal_slots);
}

void gs_fill_slots(const gs_links *links, size_t task, const double *values, gs_slots slots) {
    const gs_links l = *links;
    size_t first = gs_first_block(&l, task), end = gs_first_block(&l, task + 1), d = l.block_size;
    size_t diagonal_bytes = (end - first) * d * d * sizeof *values;
    if (l.diagonal_run != SIZE_MAX)
        memcpy(slots.diagonal + first * d * d, values + l.diagonal_run + first * d * d,
               diagonal_bytes);
    else if (l.diagonal_slots)
        memset(slots.diagonal + first * d * d, 0, diagonal_bytes);
    memset(slots.links + l.starts[first] * d, 0,
           (l.starts[end] - l.starts[first]) * d * sizeof *values);
    for (size_t i = l.task_starts[task]; i < l.task_starts[task + 1]; i++)
        if (!l.placements[i].is_passive)
            *slot_of(&l, slots, l.placements[i].slot) += values[l.placements[i].entry];
}

void gs_read_slots(const gs_links *links, size_t task, gs_slots slots, double *values) {
    const gs_links l = *links;
    for (size_t i = l.task_starts[task]; i < l.task_starts[task + 1]; i++)
        values[l.placements[i].entry] = *slot_of(&l, slots, l.placements[i].slot);
}
