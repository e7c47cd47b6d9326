/* Solves Z u = 0 by substitution. Each row says that its levels add up to 0.
 *
 * A row with one unknown level determines that level. If there is no such row, some level is made
 * *free*. Every known level is thus a sparse combination of free ones. A row with no unknown level
 * is a constraint, and unless it already holds, it determines one of the free levels. The levels
 * that stay free span the null space.
 *
 * In real panels few levels are free at any time, so the work is proportional to the rows. */
#include "design/levels/relations.h"

#include <stdlib.h>
#include <string.h>

#include "design/levels/modular.h"

enum {
    MINUS_ONE = GS_MODULUS - 1,
    MAX_DEPTH = 500,     /* of the recursion in `refresh` */
    BASE_WORK = 1 << 28, /* the work is counted in terms */
    WORK_PER_ROW = 64,
    BASE_TERMS = 1 << 24,
    TERMS_PER_LEVEL = 8,
    MAX_WHOLE_ENTRY = 1 << 12, /* a fraction's residue is far larger */
    POLLED_ROWS = 1 << 12,
};

typedef struct {
    uint32_t level, coefficient;
} term;

typedef struct {
    uint32_t first, count; /* its combination, in `terms` */
    uint32_t birth;        /* 0, or if it is free, its place in the order of becoming free */
    bool is_known;
} level_state;

typedef struct {
    const gs_crossing *crossing;
    const uint32_t *major_codes, *minor_codes, *minor_rows; /* the crossing's, on the host */
    gs_store *store;
    level_state *levels;
    term *terms;
    size_t term_count, capacity, work;
    uint32_t births;
    size_t open_count; /* the minor levels that are unknown or free */
    bool has_given_up;

    uint8_t *unknowns; /* for each row */
    uint32_t *ready;   /* a queue of the rows that came down to one unknown level */
    uint32_t *almost;  /* a stack of those that came down to two */
    size_t ready_count, almost_count, next_row;

    /* The combination being summed: a coefficient plus 1 for each level that it has touched. */
    uint32_t *sums, *touched;
    size_t touched_count;
} solver;

/* A row's level of the major factor if `k` is 0, and otherwise of minor factor k - 1. */
static size_t level_of(const solver *s, size_t row, size_t k) {
    const gs_crossing *c = s->crossing;
    return k == 0 ? s->major_codes[row] : c->major_levels + s->minor_codes[row * c->minors + k - 1];
}

static void add_term(solver *s, uint32_t level, uint32_t a, uint32_t b) {
    if (s->sums[level] == 0) {
        s->touched[s->touched_count++] = level;
        s->sums[level] = 1;
    }
    s->sums[level] = 1 + gs_add_modular(s->sums[level] - 1, a, b);
}

static void add_level(solver *s, size_t level, uint32_t factor) {
    level_state state = s->levels[level];
    for (size_t k = state.first; k < state.first + state.count; k++)
        add_term(s, s->terms[k].level, s->terms[k].coefficient, factor);
    s->work += state.count;
}

static void make_room(solver *s, size_t count) {
    if (s->term_count + count <= s->capacity)
        return;
    size_t capacity = 2 * (s->term_count + count);
    size_t limit = gs_min(BASE_TERMS + TERMS_PER_LEVEL * s->crossing->levels, INT32_MAX);
    term *terms =
        capacity / 2 < limit ? gs_arena_alloc_raw(&s->store->arena, capacity, sizeof(term)) : NULL;
    s->has_given_up |= !terms;
    if (terms) {
        s->terms = memcpy(terms, s->terms, s->term_count * sizeof(term));
        s->capacity = capacity;
    }
}

/* Makes a level's combination `factor` times the sum, less the level's own term. Clears the sum. */
static void assign(solver *s, size_t level, uint32_t factor) {
    make_room(s, s->touched_count);
    size_t first = s->term_count;
    for (size_t k = 0; k < s->touched_count; k++) {
        uint32_t other = s->touched[k], coefficient = s->sums[other] - 1;
        s->sums[other] = 0;
        if (coefficient != 0 && other != level && !s->has_given_up)
            s->terms[s->term_count++] = (term){other, gs_add_modular(0, coefficient, factor)};
    }
    s->touched_count = 0;
    s->levels[level].first = (uint32_t)first;
    s->levels[level].count = (uint32_t)(s->term_count - first);
}

/* Rewrites a level's combination so that it has only levels that are still free. */
static void refresh(solver *s, size_t level, size_t depth) { // NOLINT(misc-no-recursion)
    level_state state = s->levels[level];
    bool is_stale = false;
    s->has_given_up |= depth > MAX_DEPTH;
    for (size_t k = state.first; k < state.first + state.count && !s->has_given_up; k++)
        if (!s->levels[s->terms[k].level].birth) {
            refresh(s, s->terms[k].level, depth + 1);
            is_stale = true;
        }
    if (!is_stale)
        return;
    for (size_t k = state.first; k < state.first + state.count; k++)
        add_level(s, s->terms[k].level, s->terms[k].coefficient);
    assign(s, level, 1);
}

static void mark_known(solver *s, size_t level) {
    const gs_crossing *c = s->crossing;
    bool is_major = level < c->major_levels;
    size_t first = is_major ? c->major_starts[level] : c->minor_starts[level - c->major_levels];
    s->levels[level].is_known = true;
    s->open_count -= !is_major && !s->levels[level].birth;
    for (size_t k = first, end = first + gs_level_size(c, level); k < end; k++) {
        uint32_t row = is_major ? (uint32_t)k : s->minor_rows[k];
        if (--s->unknowns[row] == 1)
            s->ready[s->ready_count++] = row;
        else if (s->unknowns[row] == 2)
            s->almost[s->almost_count++] = row;
    }
}

/* Solving for the youngest free level leaves the fewest combinations stale. */
static void apply_constraint(solver *s) {
    size_t youngest = 0;
    uint32_t birth = 0;
    for (size_t k = 0; k < s->touched_count; k++) {
        uint32_t level = s->touched[k];
        if (s->sums[level] > 1 && s->levels[level].birth > birth) {
            youngest = level;
            birth = s->levels[level].birth;
        }
    }
    if (birth) {
        s->levels[youngest].birth = 0;
        s->open_count--;
        assign(s, youngest, GS_MODULUS - gs_modular_inverse(s->sums[youngest] - 1));
    }
    while (s->touched_count)
        s->sums[s->touched[--s->touched_count]] = 0;
}

static void use_row(solver *s, size_t row) {
    const gs_crossing *c = s->crossing;
    size_t unknown = SIZE_MAX;
    for (size_t k = 0; k <= c->minors; k++)
        refresh(s, level_of(s, row, k), 0);
    for (size_t k = 0; k <= c->minors; k++) {
        size_t level = level_of(s, row, k);
        add_level(s, level, 1);
        unknown = s->levels[level].is_known ? unknown : level;
    }
    if (unknown == SIZE_MAX) {
        apply_constraint(s);
    } else {
        assign(s, unknown, MINUS_ONE);
        mark_known(s, unknown);
    }
}

/* Returns a row that has unknown levels, preferably two, or the number of rows if there is none. */
static size_t find_open_row(solver *s) {
    while (s->almost_count)
        if (s->unknowns[s->almost[--s->almost_count]])
            return s->almost[s->almost_count];
    while (s->next_row < s->crossing->rows && !s->unknowns[s->next_row])
        s->next_row++;
    return s->next_row;
}

/* Frees the row's largest unknown minor level. It has one, since it has two unknown levels. */
static void free_level_of(solver *s, size_t row) {
    const gs_crossing *c = s->crossing;
    size_t chosen = 0, size = 0;
    for (size_t k = 1; k <= c->minors; k++) {
        size_t level = level_of(s, row, k);
        if (!s->levels[level].is_known && gs_level_size(c, level) > size) {
            chosen = level;
            size = gs_level_size(c, level);
        }
    }
    make_room(s, 1);
    if (s->has_given_up)
        return;
    s->levels[chosen] = (level_state){(uint32_t)s->term_count, 1, ++s->births, false};
    s->terms[s->term_count++] = (term){(uint32_t)chosen, 1};
    mark_known(s, chosen);
}

/* Once every minor level is known to be 0, so is every major one, and the rest can be skipped. */
static gs_status substitute(solver *s, const bool *is_pinned, gs_call *call) {
    const gs_crossing *c = s->crossing;
    s->open_count = c->minor_levels;
    memset(s->unknowns, (int)c->minors + 1, c->rows);
    for (size_t j = 0; j < c->minor_levels; j++)
        if (is_pinned[j])
            mark_known(s, c->major_levels + j);
    for (size_t done = 0; done < c->rows && s->open_count && !s->has_given_up;) {
        if (done == s->ready_count) {
            free_level_of(s, find_open_row(s));
            continue;
        }
        use_row(s, s->ready[done++]);
        s->has_given_up |= s->work > BASE_WORK + WORK_PER_ROW * c->rows;
        if (done % POLLED_ROWS == 0)
            GS_TRY(gs_poll(call));
    }
    for (size_t level = 0; level < c->levels; level++)
        refresh(s, level, 0);
    return gs_arena_check(&s->store->arena, call);
}

static gs_status find_relations(solver *s, bool *is_pinned, uint32_t *signatures, gs_call *call) {
    const gs_crossing *c = s->crossing;
    GS_TRY(gs_fetch_indices(s->store, &c->row_levels.major, c->rows, &s->major_codes, call));
    GS_TRY(gs_fetch_indices(s->store, &c->row_levels.minor, c->rows * c->minors, &s->minor_codes,
                            call));
    GS_TRY(gs_fetch_indices(s->store, &c->blocks[GS_MINOR_BY_MAJOR].rows, c->rows * c->minors,
                            &s->minor_rows, call));
    s->levels = gs_arena_alloc(&s->store->arena, c->levels, sizeof *s->levels);
    s->terms = gs_arena_alloc_raw(&s->store->arena, s->capacity, sizeof *s->terms);
    s->unknowns = gs_arena_alloc_raw(&s->store->arena, c->rows, 1);
    s->ready = gs_arena_alloc_raw(&s->store->arena, c->rows, sizeof *s->ready);
    s->almost = gs_arena_alloc_raw(&s->store->arena, c->rows, sizeof *s->almost);
    s->sums = gs_arena_alloc(&s->store->arena, c->levels, sizeof *s->sums);
    s->touched = gs_arena_alloc_raw(&s->store->arena, c->levels, sizeof *s->touched);
    GS_TRY(gs_arena_check(&s->store->arena, call));
    GS_TRY(substitute(s, is_pinned, call));
    for (size_t level = 0; level < c->levels && !s->has_given_up; level++) {
        level_state state = s->levels[level];
        if (state.birth)
            is_pinned[level - c->major_levels] = true;
        for (size_t k = state.first; k < state.first + state.count; k++)
            signatures[level] = gs_add_modular(signatures[level], s->terms[k].coefficient,
                                               gs_random_residue(s->terms[k].level));
    }
    return GS_OK;
}

static int64_t as_signed(uint32_t residue) {
    return residue > GS_MODULUS / 2 ? (int64_t)residue - GS_MODULUS : residue;
}

static gs_status list_entries(const solver *s, gs_relations *relations, gs_arena *arena,
                              gs_call *call) {
    const gs_crossing *c = s->crossing;
    const level_state *minor = s->levels + c->major_levels;
    size_t count = 0;
    for (size_t j = 0; j < c->minor_levels; j++)
        count += minor[j].count;
    if (count > TERMS_PER_LEVEL * c->minor_levels)
        return GS_OK;
    gs_null_entry *entry = relations->entries = gs_arena_alloc_raw(arena, count, sizeof *entry);
    GS_TRY(gs_arena_check(arena, call));
    for (uint32_t j = 0; j < c->minor_levels; j++)
        for (size_t k = 0; !minor[j].birth && k < minor[j].count; k++) {
            term t = s->terms[minor[j].first + k];
            int64_t value = as_signed(t.coefficient);
            if (llabs(value) > MAX_WHOLE_ENTRY)
                return GS_OK;
            *entry++ = (gs_null_entry){j, t.level - (uint32_t)c->major_levels, (double)value};
        }
    relations->entry_count = (size_t)(entry - relations->entries);
    return GS_OK;
}

gs_status gs_pin_relations(const gs_crossing *crossing, bool *is_pinned, uint32_t *signatures,
                           gs_relations *relations, gs_arena *arena, gs_call *call) {
    gs_store scratch = gs_store_on(crossing->store.device);
    solver s = {.crossing = crossing, .store = &scratch, .capacity = crossing->levels};
    gs_status status = find_relations(&s, is_pinned, signatures, call);
    *relations = (gs_relations){.is_exact = !s.has_given_up};
    if (status == GS_OK && relations->is_exact)
        status = list_entries(&s, relations, arena, call);
    gs_store_release(&scratch);
    return status;
}
