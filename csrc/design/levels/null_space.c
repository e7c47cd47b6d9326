/* Finds the components by union-find, and adds up the null vectors into the signatures. */
#include "design/levels/null_space.h"

#include "design/levels/modular.h"

enum { MINUS_ONE = GS_MODULUS - 1, BATCH_ROWS = 256 << 10 };

/* Disjoint sets, each of which has its lowest member as its root. */
static uint32_t *new_sets(gs_arena *arena, size_t count) {
    uint32_t *parents = gs_arena_alloc_raw(arena, count, sizeof *parents);
    for (size_t i = 0; parents && i < count; i++)
        parents[i] = (uint32_t)i;
    return parents;
}

static size_t root_of(uint32_t *parents, size_t i) {
    for (; parents[i] != i; i = parents[i])
        parents[i] = parents[parents[i]];
    return i;
}

/* Returns whether the sets were apart. */
static bool unite(uint32_t *parents, size_t a, size_t b) {
    a = root_of(parents, a);
    b = root_of(parents, b);
    parents[gs_max(a, b)] = (uint32_t)gs_min(a, b);
    return a != b;
}

static void mark_used(const gs_crossing *c, bool *is_used) {
    for (size_t level = 0; level < c->levels; level++)
        is_used[level] = gs_level_size(c, level) > 0;
    for (const gs_crossed_factor *f = c->factors; f < c->factors + c->factor_count; f++)
        for (size_t level = 0; f->parents && level < c->factors[f->finer].levels; level++)
            if (f->parents[level] >= 0)
                is_used[f->first + (size_t)f->parents[level]] = true;
}

typedef struct {
    const gs_crossing *crossing;
    gs_null_space *space;
    size_t sets, level; /* the major level of the latest row */
} joining;

/* Joins each row's minor levels to those of the first row of its major level. */
static gs_status join_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    (void)call;
    joining *j = context;
    const uint32_t *codes = piece, *starts = j->crossing->major_starts;
    size_t minors = j->crossing->minors, row_bytes = minors * sizeof *codes;
    for (size_t row = offset / row_bytes; row < (offset + bytes) / row_bytes;
         row++, codes += minors) {
        while (starts[j->level + 1] <= row)
            j->level++;
        uint32_t *links = j->space->links + j->level * minors;
        for (size_t k = 0; k < minors; k++) {
            links[k] = row == starts[j->level] ? codes[k] : links[k];
            j->sets -= codes[k] != links[k] && unite(j->space->leaders, codes[k], links[k]);
        }
    }
    return GS_OK;
}

/* It reads the rows only until each minor factor is in one piece. */
static gs_status find_leaders(const gs_crossing *c, gs_null_space *space, gs_call *call) {
    joining state = {c, space, 0, 0};
    size_t minors = c->minors, row_bytes = minors * sizeof(uint32_t);
    for (size_t j = 0; j < c->minor_levels; j++)
        state.sets += space->is_used[c->major_levels + j];
    for (size_t row = 0; row < c->rows && (row == 0 || state.sets > minors); row += BATCH_ROWS) {
        gs_stream stream = {row * row_bytes, gs_min(BATCH_ROWS, c->rows - row) * row_bytes,
                            row_bytes, join_piece, &state};
        GS_TRY(gs_buffer_consume(&c->row_levels.minor, &stream, call));
    }
    for (size_t at = (state.level + 1) * minors; at < c->major_levels * minors; at++)
        space->links[at] = space->links[at - minors];
    for (size_t j = 0; j < c->minor_levels; j++) {
        space->leaders[j] = (uint32_t)root_of(space->leaders, j);
        space->is_pinned[j] = space->leaders[j] == j;
    }
    return GS_OK;
}

/* Adds a random multiple of each component's null vector to the signatures. */
static void sign_components(const gs_crossing *c, gs_null_space *space, uint32_t *sets) {
    uint32_t *signatures = space->signatures, *residues = sets + c->major_levels;
    for (size_t j = 0; j < c->minor_levels; j++) {
        size_t level = c->major_levels + j;
        residues[j] = space->leaders[j] == j ? gs_random_residue(level) : 0;
        signatures[level] = gs_add_modular(signatures[level], 1, residues[space->leaders[j]]);
    }
    for (size_t level = 0; level < c->major_levels; level++) {
        if (!space->is_used[level])
            signatures[level] = gs_random_residue(level);
        for (size_t k = 0; space->is_used[level] && k < c->minors; k++) {
            uint32_t leader = space->leaders[space->links[level * c->minors + k]];
            signatures[level] = gs_add_modular(signatures[level], MINUS_ONE, residues[leader]);
        }
    }
}

/* Each redundant level gives a null vector: 1 on it, and -1 on the finer levels within it. */
static void sign_redundant(const gs_crossing *c, uint32_t *signatures) {
    for (size_t level = c->levels; level < c->all_levels; level++)
        signatures[level] = gs_random_residue(level);
    for (const gs_crossed_factor *f = c->factors; f < c->factors + c->factor_count; f++) {
        const gs_crossed_factor *finer = &c->factors[f->finer];
        for (size_t level = 0; f->parents && level < finer->levels; level++)
            if (f->parents[level] >= 0)
                signatures[finer->first + level] =
                    gs_add_modular(signatures[finer->first + level], MINUS_ONE,
                                   gs_random_residue(f->first + (size_t)f->parents[level]));
    }
}

static void count_components(const gs_crossing *c, gs_null_space *space, uint32_t *sets) {
    size_t count = 0;
    for (size_t level = 0; level < c->all_levels; level++)
        count += space->is_used[level];
    for (size_t j = 0; j < c->minor_levels; j++)
        count -= unite(sets, c->major_levels + j, c->major_levels + space->leaders[j]);
    for (size_t level = 0; level < c->major_levels; level++)
        for (size_t k = 0; space->is_used[level] && k < c->minors; k++)
            count -= unite(sets, level, c->major_levels + space->links[level * c->minors + k]);
    for (const gs_crossed_factor *f = c->factors; f < c->factors + c->factor_count; f++) {
        const gs_crossed_factor *finer = &c->factors[f->finer];
        for (size_t level = 0; f->parents && level < finer->levels; level++)
            if (f->parents[level] >= 0)
                count -= unite(sets, finer->first + level, f->first + (size_t)f->parents[level]);
    }
    space->components = count;
}

gs_status gs_find_null_space(const gs_crossing *crossing, gs_null_space *space, gs_arena *arena,
                             gs_call *call) {
    const gs_crossing *c = crossing;
    *space = (gs_null_space){.relations = {.is_exact = true},
                             .leaders = new_sets(arena, c->minor_levels)};
    space->is_pinned = gs_arena_alloc(arena, c->minor_levels, sizeof(bool));
    space->signatures = gs_arena_alloc(arena, c->all_levels, sizeof(uint32_t));
    space->is_used = gs_arena_alloc(arena, c->all_levels, sizeof(bool));
    space->links = gs_arena_alloc(arena, c->major_levels * c->minors, sizeof(uint32_t));
    uint32_t *sets = new_sets(arena, c->all_levels);
    GS_TRY(gs_arena_check(arena, call));
    mark_used(c, space->is_used);
    if (c->minors)
        GS_TRY(find_leaders(c, space, call));
    if (c->minors > 1)
        GS_TRY(gs_pin_relations(c, space->is_pinned, space->signatures, &space->relations, arena,
                                call));
    count_components(c, space, sets);
    sign_components(c, space, sets);
    sign_redundant(c, space->signatures);
    for (size_t level = 0; level < c->major_levels; level++)
        space->rank += space->is_used[level];
    for (size_t j = 0; j < c->minor_levels; j++) {
        space->rank += !space->is_pinned[j];
        space->further_pins += space->is_pinned[j] && space->leaders[j] != j;
    }
    return GS_OK;
}

void gs_normalise_effects(const gs_crossing *crossing, const gs_null_space *space,
                          double *effects) {
    const gs_crossing *c = crossing;
    double *minor = effects + c->major_levels;
    for (size_t level = 0; level < c->major_levels; level++)
        for (size_t k = 0; space->is_used[level] && k < c->minors; k++)
            effects[level] += minor[space->leaders[space->links[level * c->minors + k]]];
    for (size_t j = c->minor_levels; j-- > 0;)
        minor[j] -= minor[space->leaders[j]];
}
