/* One pass links each level's rows in a list, and counts them. A stack then holds the levels to
 * peel, so a chain of any length takes time in proportion to its rows. */
#include "design/levels/peeling.h"

#include <stdatomic.h>

#include "backend/cpu/threads.h"
#include "base/size.h"
#include "design/levels/ranges.h"
#include "design/levels/store.h"

enum { WAVE_ROWS = 2 << 20, POLLED_ROWS = 1 << 18, ROWS_AHEAD = 16 };

typedef struct {
    uint32_t head; /* 1 more than its last row, or 0 if the list is empty or has been taken */
    /* Its remaining rows, where a repeated one counts twice; and those that are not at each end. */
    uint32_t size, above_low, below_high;
} level_counts;

typedef struct {
    gs_coded coded;
    level_counts *levels;
    uint32_t *next;  /* for each row, as `head` */
    uint8_t *peeled; /* for each level, a bit for each role that its peeled rows have */
} linked_factor;

typedef struct {
    uint32_t factor, head;
} taken_list;

typedef struct {
    linked_factor factors[GS_MAX_CROSSED_FACTORS];
    size_t factor_count, rows, first_row; /* of the current wave */
    const uint8_t *traits;
    gs_peeling *result;
    taken_list *stack;
    size_t stack_size;
    atomic_bool has_bad_code;
} peeler;

static inline void count_row(level_counts *level, unsigned traits, uint32_t sign) {
    level->size += traits & GS_REPEATED ? 2 * sign : sign;
    level->above_low += traits & GS_AT_LOW_END ? 0 : sign;
    level->below_high += traits & GS_AT_HIGH_END ? 0 : sign;
}

static void link_rows(void *context, size_t factor, size_t worker) {
    (void)worker;
    peeler *p = context;
    const linked_factor f = p->factors[factor];
    const uint8_t *traits = p->traits;
    size_t end = gs_min(p->first_row + WAVE_ROWS, p->rows);
    for (size_t row = p->first_row; row < end; row++) {
        size_t code = (size_t)f.coded.codes[row];
        size_t later = (size_t)f.coded.codes[gs_min(row + ROWS_AHEAD, end - 1)];
        __builtin_prefetch(&f.levels[gs_min(later, f.coded.levels)], 1);
        if (traits[row] & GS_ABSENT)
            continue;
        if (code >= f.coded.levels) {
            p->has_bad_code = true;
            return;
        }
        f.next[row] = f.levels[code].head;
        f.levels[code].head = (uint32_t)row + 1;
        count_row(&f.levels[code], traits[row], 1);
    }
}

static void take_if_exposed(peeler *p, size_t factor, level_counts *level) {
    if (level->head && (level->size <= 1 || !level->above_low || !level->below_high)) {
        p->stack[p->stack_size++] = (taken_list){(uint32_t)factor, level->head};
        level->head = 0;
    }
}

static gs_status peel_row(peeler *p, size_t row, gs_call *call) {
    gs_row_role role =
        p->traits[row] & (GS_AT_LOW_END | GS_AT_HIGH_END) ? GS_SET_ASIDE : GS_SINGLETON;
    p->result->roles[row] = (uint8_t)role;
    p->result->role_counts[role]++;
    for (size_t k = 0; k < p->factor_count; k++) {
        const linked_factor *f = &p->factors[k];
        size_t code = (size_t)f->coded.codes[row];
        if (code >= f->coded.levels)
            return gs_fail_on_code(call);
        f->peeled[code] |= 1 << role;
        count_row(&f->levels[code], p->traits[row], UINT32_MAX);
        take_if_exposed(p, k, &f->levels[code]);
    }
    return --p->result->role_counts[GS_COUNTED] % POLLED_ROWS ? GS_OK : gs_poll(call);
}

static gs_status peel_levels(peeler *p, gs_call *call) {
    for (size_t k = 0; k < p->factor_count; k++)
        for (size_t code = 0; code < p->factors[k].coded.levels; code++)
            take_if_exposed(p, k, &p->factors[k].levels[code]);
    while (p->stack_size) {
        taken_list list = p->stack[--p->stack_size];
        for (uint32_t link = list.head; link; link = p->factors[list.factor].next[link - 1])
            if (p->result->roles[link - 1] == GS_COUNTED)
                GS_TRY(peel_row(p, link - 1, call));
    }
    for (size_t k = 0; k < p->factor_count; k++) {
        const linked_factor *f = &p->factors[k];
        for (size_t code = 0; code < f->coded.levels; code++) {
            bool is_counted = f->levels[code].size > 0;
            p->result->counted_levels[k] += is_counted;
            p->result->set_aside_levels[k] += !is_counted && f->peeled[code] == 1 << GS_SET_ASIDE;
        }
    }
    return GS_OK;
}

static void start_roles(const void *context, size_t first, size_t end, double *sums) {
    const peeler *p = context;
    const uint8_t *traits = p->traits;
    uint8_t *roles = p->result->roles;
    size_t absent = 0;
    for (size_t row = first; row < end; row++) {
        roles[row] = traits[row] & GS_ABSENT ? GS_INACTIVE : GS_COUNTED;
        absent += (traits[row] & GS_ABSENT) != 0;
    }
    *sums += (double)absent;
}

static gs_status peel(gs_store *scratch, peeler *p, const gs_coded *factors, gs_call *call) {
    size_t all_levels = 0;
    for (size_t k = 0; k < p->factor_count; k++) {
        linked_factor *f = &p->factors[k];
        f->coded = factors[k];
        f->levels = gs_arena_alloc(&scratch->arena, f->coded.levels, sizeof *f->levels);
        f->peeled = gs_arena_alloc(&scratch->arena, f->coded.levels, 1);
        GS_TRY(gs_store_array(scratch, p->rows, sizeof *f->next, (void *)&f->next, call));
        all_levels += gs_min(f->coded.levels, p->rows);
    }
    p->stack = gs_arena_alloc_raw(&scratch->arena, all_levels, sizeof *p->stack);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    double absent;
    GS_TRY(gs_sum_ranges(p->rows, 1, start_roles, p, 1, &absent, call));
    p->result->role_counts[GS_INACTIVE] = (size_t)absent;
    p->result->role_counts[GS_COUNTED] = p->rows - (size_t)absent;
    for (; p->first_row < p->rows; p->first_row += WAVE_ROWS)
        GS_TRY(gs_parallel(p->factor_count, link_rows, p, call));
    return p->has_bad_code ? gs_fail_on_code(call) : peel_levels(p, call);
}

gs_status gs_peel(const gs_coded *factors, size_t factor_count, size_t rows, const uint8_t *traits,
                  gs_peeling *peeling, gs_call *call) {
    gs_device *cpu;
    GS_TRY(gs_cpu_device(&cpu, call));
    *peeling = (gs_peeling){.roles = peeling->roles};
    peeler p = {.factor_count = factor_count, .rows = rows, .traits = traits, .result = peeling};
    GS_RETURN_WITH_SCRATCH(cpu, peel, &p, factors, call);
}
