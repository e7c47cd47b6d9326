/* Threads share the tables by level through relaxed atomics. They write an entry only to change it,
 * so a table soon becomes read-only, and stays in every core's cache. */
#include "design/levels/codes.h"

#include <stdatomic.h>
#include <string.h>

#include "backend/cpu/ranges.h"
#include "base/arena.h"

typedef struct {
    gs_coded factor;
    const uint8_t *skips;
    const int32_t *coarse;
    void *output;
    atomic_bool *has_bad_code, *has_conflict;
} scan;

gs_status gs_fail_on_code(gs_call *call) {
    return GS_FAIL(call, GS_ERROR_VALUE, "each code must be from 0 to below the number of levels");
}

static gs_status run_scan(scan s, size_t rows, gs_range_task *task, gs_call *call) {
    atomic_bool has_bad_code = false;
    s.has_bad_code = &has_bad_code;
    GS_TRY(gs_for_ranges(rows, 1, task, &s, call));
    return has_bad_code ? gs_fail_on_code(call) : GS_OK;
}

/* Returns false if the row is to be ignored. */
static inline bool read_code(const scan *s, size_t row, size_t *code) {
    *code = (size_t)s->factor.codes[row];
    if (s->skips && s->skips[row])
        return false;
    if (*code >= s->factor.levels)
        *s->has_bad_code = true;
    return *code < s->factor.levels;
}

static void copy_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const scan s = *(const scan *)context;
    int32_t *copy = s.output;
    for (size_t row = first, code; row < end; row++)
        copy[row] = read_code(&s, row, &code) ? (int32_t)code : -1;
}

gs_status gs_copy_codes(gs_coded factor, size_t rows, const uint8_t *skips, int32_t *copy,
                        gs_call *call) {
    return run_scan((scan){factor, skips, .output = copy}, rows, copy_range, call);
}

static void mark_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const scan s = *(const scan *)context;
    atomic_uchar *occurs = s.output;
    for (size_t row = first, code; row < end; row++)
        if (read_code(&s, row, &code) && !atomic_load_explicit(&occurs[code], memory_order_relaxed))
            atomic_store_explicit(&occurs[code], 1, memory_order_relaxed);
}

gs_status gs_count_levels(gs_coded factor, size_t rows, const uint8_t *skips, size_t *count,
                          gs_call *call) {
    gs_arena arena = {0};
    uint8_t *occurs = gs_arena_alloc(&arena, factor.levels, 1);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = run_scan((scan){factor, skips, .output = occurs}, rows, mark_range, call);
    *count = 0;
    for (size_t level = 0; status == GS_OK && level < factor.levels; level++)
        *count += occurs[level];
    gs_arena_free(&arena);
    return status;
}

static void match_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const scan s = *(const scan *)context;
    _Atomic int32_t *parents = s.output;
    if (*s.has_conflict)
        return;
    for (size_t row = first, code; row < end; row++) {
        if (!read_code(&s, row, &code))
            continue;
        int32_t coarse = s.coarse[row];
        int32_t parent = atomic_load_explicit(&parents[code], memory_order_relaxed);
        if (parent == -1 && atomic_compare_exchange_strong(&parents[code], &parent, coarse))
            continue;
        if (parent != coarse) {
            *s.has_conflict = true;
            return;
        }
    }
}

gs_status gs_find_parents(gs_coded fine, const int32_t *coarse, size_t rows, const uint8_t *skips,
                          int32_t *parents, bool *is_nested, gs_call *call) {
    atomic_bool has_conflict = false;
    memset(parents, -1, fine.levels * sizeof *parents);
    GS_TRY(run_scan((scan){fine, skips, coarse, parents, .has_conflict = &has_conflict}, rows,
                    match_range, call));
    *is_nested = !has_conflict;
    return GS_OK;
}
