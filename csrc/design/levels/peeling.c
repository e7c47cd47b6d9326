/* Works in rounds, on all threads. Each peels the rows of the levels that the round before found
 * exposed, and takes a census of the other rows. Most data needs one round or two.
 *
 * A chain would need a round for each link. So after a few rounds each level's rows are linked in a
 * list, and a stack holds the levels to peel. That takes time in proportion to the rows. */
#include "design/levels/peeling.h"

#include <stdatomic.h>
#include <string.h>

#include "backend/cpu/ranges.h"
#include "base/arena.h"
#include "base/size.h"

enum { MAX_ROUNDS = 6, POLLED_ROWS = 1 << 18, ROLE_MASK = GS_AT_LOW_END - 1 };

/* What a census records of a level's counted rows, as bits. */
enum { ONE_ROW = 1, TWO_ROWS = 2, ABOVE_LOW = 4, BELOW_HIGH = 8, SAFE = 15 };

typedef struct {
    uint32_t head; /* 1 more than its last row, or 0 if the list is empty or has been taken */
    /* Its remaining rows, where a repeated one counts twice; and those that are not at each end. */
    uint32_t size, above_low, below_high;
} level_list;

typedef struct {
    gs_coded coded;
    /* For each level. `peeled` has a bit for each role that its peeled rows have. */
    atomic_uchar *census, *last_census, *peeled;
    level_list *lists;
    uint32_t *next; /* for each row, as `head` */
} peeled_factor;

typedef struct {
    uint32_t factor, head;
} taken_list;

typedef struct {
    peeled_factor factors[GS_MAX_CROSSED_FACTORS];
    size_t factor_count, rows;
    uint8_t *roles;
    bool has_census;
    atomic_bool *has_bad_code;
    taken_list *stack;
    size_t stack_size;
} peeler;

/* A bad code is reported later. Level 0 stands in for it meanwhile. */
static inline size_t code_of(const peeler *p, const gs_coded *coded, size_t row) {
    size_t code = (size_t)coded->codes[row];
    if (code < coded->levels)
        return code;
    *p->has_bad_code = true;
    return 0;
}

static inline unsigned read_bits(const atomic_uchar *bits) {
    return atomic_load_explicit(bits, memory_order_relaxed);
}

static inline bool is_exposed(unsigned census) {
    return census && census != SAFE;
}

static inline bool is_counted(unsigned row) {
    return (row & ROLE_MASK) == GS_COUNTED;
}

static void peel_row(const peeler *p, size_t row) {
    unsigned role = p->roles[row] & (GS_AT_LOW_END | GS_AT_HIGH_END) ? GS_SET_ASIDE : GS_SINGLETON;
    p->roles[row] |= role;
    for (const peeled_factor *f = p->factors; f < p->factors + p->factor_count; f++) {
        atomic_uchar *peeled = &f->peeled[code_of(p, &f->coded, row)];
        if (!(read_bits(peeled) & 1 << role))
            atomic_fetch_or_explicit(peeled, 1 << role, memory_order_relaxed);
    }
}

/* A level is written only until it is safe, so most rows merely read it. */
static inline void add_to_census(atomic_uchar *census, unsigned traits) {
    unsigned known = read_bits(census);
    if (known == SAFE)
        return;
    unsigned bits = ONE_ROW | (traits & GS_REPEATED || known ? TWO_ROWS : 0) |
                    (traits & GS_AT_LOW_END ? 0 : ABOVE_LOW) |
                    (traits & GS_AT_HIGH_END ? 0 : BELOW_HIGH);
    if (bits & ~known && atomic_fetch_or_explicit(census, bits, memory_order_relaxed) &&
        !(bits & TWO_ROWS))
        atomic_fetch_or_explicit(census, TWO_ROWS, memory_order_relaxed);
}

static void run_round(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const peeler *p = context;
    const uint8_t *roles = p->roles;
    for (size_t k = 0; p->has_census && k < p->factor_count; k++) {
        const peeled_factor f = p->factors[k];
        for (size_t row = first; row < end; row++)
            if (is_counted(roles[row]) &&
                is_exposed(read_bits(&f.last_census[code_of(p, &f.coded, row)])))
                peel_row(p, row);
    }
    for (size_t k = 0; k < p->factor_count; k++) {
        const peeled_factor f = p->factors[k];
        for (size_t row = first; row < end; row++)
            if (is_counted(roles[row]))
                add_to_census(&f.census[code_of(p, &f.coded, row)], roles[row]);
    }
}

static gs_status take_census(peeler *p, bool *has_exposed, gs_call *call) {
    for (peeled_factor *f = p->factors; p->has_census && f < p->factors + p->factor_count; f++) {
        atomic_uchar *spare = f->last_census;
        f->last_census = f->census;
        f->census = memset(spare, 0, f->coded.levels);
    }
    GS_TRY(gs_for_ranges(p->rows, p->factor_count, run_round, p, call));
    p->has_census = true;
    *has_exposed = false;
    for (const peeled_factor *f = p->factors; f < p->factors + p->factor_count; f++)
        for (size_t code = 0; code < f->coded.levels && !*has_exposed; code++)
            *has_exposed = is_exposed(read_bits(&f->census[code]));
    return GS_OK;
}

static level_list *count_row(const peeler *p, const peeled_factor *f, size_t row, uint32_t sign) {
    level_list *list = &f->lists[code_of(p, &f->coded, row)];
    list->size += p->roles[row] & GS_REPEATED ? 2 * sign : sign;
    list->above_low += p->roles[row] & GS_AT_LOW_END ? 0 : sign;
    list->below_high += p->roles[row] & GS_AT_HIGH_END ? 0 : sign;
    return list;
}

static void take_if_exposed(peeler *p, size_t factor, level_list *list) {
    if (list->head && (list->size <= 1 || !list->above_low || !list->below_high)) {
        p->stack[p->stack_size++] = (taken_list){(uint32_t)factor, list->head};
        list->head = 0;
    }
}

static gs_status link_rows(peeler *p, size_t factor, gs_arena *arena, gs_call *call) {
    peeled_factor *f = &p->factors[factor];
    f->lists = gs_arena_alloc(arena, f->coded.levels, sizeof *f->lists);
    f->next = gs_arena_alloc_raw(arena, p->rows, sizeof *f->next);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t row = 0; row < p->rows; row++) {
        if (is_counted(p->roles[row])) {
            level_list *list = count_row(p, f, row, 1);
            f->next[row] = list->head;
            list->head = (uint32_t)row + 1;
        }
        if (row % POLLED_ROWS == 0)
            GS_TRY(gs_poll(call));
    }
    for (size_t code = 0; code < f->coded.levels; code++)
        take_if_exposed(p, factor, &f->lists[code]);
    return GS_OK;
}

static gs_status peel_by_lists(peeler *p, gs_arena *arena, gs_call *call) {
    size_t lists = 0, visited = 0;
    for (size_t k = 0; k < p->factor_count; k++)
        lists += gs_min(p->factors[k].coded.levels, p->rows);
    p->stack = gs_arena_alloc_raw(arena, lists, sizeof *p->stack);
    for (size_t k = 0; k < p->factor_count; k++)
        GS_TRY(link_rows(p, k, arena, call));
    while (p->stack_size) {
        taken_list list = p->stack[--p->stack_size];
        for (uint32_t link = list.head; link; link = p->factors[list.factor].next[link - 1]) {
            if (++visited % POLLED_ROWS == 0)
                GS_TRY(gs_poll(call));
            if (!is_counted(p->roles[link - 1]))
                continue;
            peel_row(p, link - 1);
            for (size_t k = 0; k < p->factor_count; k++)
                take_if_exposed(p, k, count_row(p, &p->factors[k], link - 1, UINT32_MAX));
        }
    }
    for (const peeled_factor *f = p->factors; f < p->factors + p->factor_count; f++)
        for (size_t code = 0; code < f->coded.levels; code++)
            atomic_init(&f->census[code], f->lists[code].size ? SAFE : 0);
    return GS_OK;
}

static void finish_roles(const void *context, size_t first, size_t end, double *counts) {
    uint8_t *roles = ((const peeler *)context)->roles;
    for (size_t row = first; row < end; row++)
        roles[row] &= ROLE_MASK;
    for (unsigned role = 0; role < GS_ROLE_COUNT; role++) {
        uint32_t count = 0;
        for (size_t row = first; row < end; row++)
            count += roles[row] == role;
        counts[role] = count;
    }
}

static gs_status report(const peeler *p, gs_peeling *result, gs_call *call) {
    double counts[GS_ROLE_COUNT];
    GS_TRY(gs_sum_ranges(p->rows, 1, finish_roles, p, GS_ROLE_COUNT, counts, call));
    for (size_t role = 0; role < GS_ROLE_COUNT; role++)
        result->role_counts[role] = (size_t)counts[role];
    for (size_t k = 0; k < p->factor_count; k++) {
        const peeled_factor f = p->factors[k];
        size_t counted = 0, set_aside = 0;
        for (size_t code = 0; code < f.coded.levels; code++) {
            if (read_bits(&f.census[code]))
                counted++;
            else
                set_aside += read_bits(&f.peeled[code]) == 1 << GS_SET_ASIDE;
        }
        result->counted_levels[k] = counted;
        result->set_aside_levels[k] = set_aside;
    }
    return GS_OK;
}

static gs_status peel(peeler *p, const gs_coded *factors, gs_arena *arena, gs_call *call) {
    for (size_t k = 0; k < p->factor_count; k++) {
        size_t levels = factors[k].levels;
        atomic_uchar *bytes = gs_arena_alloc(arena, 3, levels);
        GS_TRY(gs_arena_check(arena, call));
        p->factors[k] =
            (peeled_factor){factors[k], bytes, bytes + levels, .peeled = bytes + 2 * levels};
    }
    bool has_exposed = true;
    for (size_t round = 0; round < MAX_ROUNDS && has_exposed; round++)
        GS_TRY(take_census(p, &has_exposed, call));
    if (has_exposed)
        GS_TRY(peel_by_lists(p, arena, call));
    return *p->has_bad_code ? gs_fail_on_code(call) : GS_OK;
}

gs_status gs_peel(const gs_coded *factors, size_t factor_count, size_t rows, gs_peeling *peeling,
                  gs_call *call) {
    atomic_bool has_bad_code = false;
    peeler p = {.factor_count = factor_count,
                .rows = rows,
                .roles = peeling->roles,
                .has_bad_code = &has_bad_code};
    gs_arena arena = {0};
    gs_status status = peel(&p, factors, &arena, call);
    if (status == GS_OK)
        status = report(&p, peeling, call);
    gs_arena_free(&arena);
    return status;
}
