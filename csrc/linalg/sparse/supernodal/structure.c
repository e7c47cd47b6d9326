/* Row i of the factor is in each supernode on the paths from the row's entries up to i. Walking
 * those paths for one row after another lists each supernode's rows in order, with no sorting. One
 * walk counts the rows, and a second records them. */
#include "linalg/sparse/supernodal/structure.h"

typedef struct {
    uint32_t entry, column;
} row_entry;

/* What a walk knows of a supernode. */
typedef struct {
    uint32_t parent, last_row;
    uint32_t height; /* so far */
} progress;

typedef struct {
    gs_supernodes *tree;
    const gs_pattern *pattern;
    uint32_t *owners; /* the supernode of each column, and the root for the border's rows */
    uint32_t *starts; /* of each row of the lower triangle in `entries` */
    row_entry *entries;
    progress *nodes;
} walker;

static void sort_by_row(const walker *w, uint32_t *places) {
    const gs_pattern *p = w->pattern;
    size_t rows = p->order + p->border;
    for (uint32_t j = 0; j < rows; j++)
        places[j < p->order ? w->tree->columns[j] : j] = j;
    for (size_t e = 0; e < p->entries; e++)
        w->starts[gs_max(places[p->rows[e]], places[p->columns[e]]) + 2]++;
    for (size_t i = 0; i < rows; i++)
        w->starts[i + 2] += w->starts[i + 1];
    for (uint32_t e = 0; e < p->entries; e++) {
        uint32_t i = places[p->rows[e]], j = places[p->columns[e]];
        w->entries[w->starts[gs_max(i, j) + 1]++] = (row_entry){e, i < j ? i : j};
    }
}

/* Adds a row to a supernode and its ancestors, and returns its place in the supernode's front. */
static inline uint32_t add_row(const walker *w, uint32_t s, uint32_t row, bool records) {
    const gs_supernode *nodes = w->tree->nodes;
    uint32_t owner = w->owners[row], result = 0, *place = &result;
    for (; s != owner && w->nodes[s].last_row != row; s = w->nodes[s].parent) {
        w->nodes[s].last_row = row;
        *place = w->nodes[s].height++;
        if (records)
            place = &w->tree->relative[nodes[s].below + *place - nodes[s].width];
    }
    *place = s == owner ? row - nodes[s].first : w->nodes[s].height - 1;
    return result;
}

/* The first walk counts a supernode's entries in `active` and `passive`. For the second they are
 * the ends of those entries, and it counts them down to the starts. */
static inline void walk_row(const walker *w, uint32_t row, bool records) {
    for (uint32_t k = w->starts[row]; k < w->starts[row + 1]; k++) {
        row_entry e = w->entries[k];
        uint32_t s = w->owners[e.column], place = add_row(w, s, row, records);
        gs_supernode *node = &w->tree->nodes[s];
        bool is_passive = w->pattern->rows[e.entry] < w->pattern->columns[e.entry];
        uint32_t *cursor = is_passive ? &node->passive : &node->active;
        if (records) {
            size_t offset = place + (e.column - node->first) * gs_front_step(node->height);
            w->tree->entries[--*cursor] = (gs_placed_entry){e.entry, (uint32_t)offset};
        } else
            ++*cursor;
    }
}

static gs_status walk_rows(const walker *w, size_t first, size_t end, bool records, gs_call *call) {
    for (size_t s = 0; first == 0 && s < w->tree->count; s++)
        w->nodes[s] = (progress){w->tree->nodes[s].parent, GS_NONE, w->tree->nodes[s].width};
    for (size_t row = first; row < end; row++) {
        if (records)
            walk_row(w, (uint32_t)row, true);
        else
            walk_row(w, (uint32_t)row, false);
        if (row % 256 == 0)
            GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

/* Returns the number of rows below the columns of all the supernodes. */
static size_t allot_rows_and_entries(const walker *w) {
    gs_supernodes *tree = w->tree;
    size_t below = 0;
    uint32_t entries = 0;
    w->nodes[tree->count - 1].height = (uint32_t)tree->border;
    for (size_t s = 0; s < tree->count; s++) {
        gs_supernode *node = &tree->nodes[s];
        node->height = w->nodes[s].height;
        node->below = below;
        below += node->height - node->width;
        node->active = entries += node->active;
        node->passive = entries += node->passive;
    }
    tree->nodes[tree->count].active = entries;
    return below;
}

static void find_targets(gs_supernodes *tree) {
    tree->solve_rows = tree->order;
    for (size_t s = tree->count; s-- > 0;) {
        const gs_supernode *node = &tree->nodes[s];
        for (size_t k = node->below; k < node->below + node->solved_below; k++)
            tree->targets[k] = node->is_task_root ? (uint32_t)tree->solve_rows++
                                                  : gs_target_of(tree, &tree->nodes[node->parent],
                                                                 tree->relative[k]);
    }
}

gs_status gs_find_structure(gs_supernodes *tree, const gs_pattern *pattern, gs_arena *scratch,
                            gs_call *call) {
    size_t rows = tree->order + tree->border;
    const walker w = {tree,
                      pattern,
                      gs_new_indices(scratch, rows),
                      gs_arena_alloc(scratch, rows + 2, sizeof *w.starts),
                      gs_arena_alloc_raw(scratch, pattern->entries, sizeof *w.entries),
                      gs_arena_alloc(scratch, tree->count, sizeof *w.nodes)};
    GS_TRY(gs_arena_check(scratch, call));
    sort_by_row(&w, w.owners);
    for (uint32_t j = 0, s = 0; j < rows; j++) {
        while (s + 1 < tree->count && j >= tree->nodes[s].first + tree->nodes[s].width)
            s++;
        w.owners[j] = s;
    }
    GS_TRY(walk_rows(&w, 0, tree->order, false, call));
    for (size_t s = 0; s < tree->count; s++)
        tree->nodes[s].solved_below = w.nodes[s].height - tree->nodes[s].width;
    GS_TRY(walk_rows(&w, tree->order, rows, false, call));
    size_t below = allot_rows_and_entries(&w);
    tree->relative = gs_arena_alloc_raw(&tree->arena, below, sizeof *tree->relative);
    tree->targets = gs_arena_alloc_raw(&tree->arena, below, sizeof *tree->targets);
    tree->entries = gs_arena_alloc_raw(&tree->arena, pattern->entries, sizeof *tree->entries);
    GS_TRY(gs_arena_check(&tree->arena, call));
    GS_TRY(walk_rows(&w, 0, rows, true, call));
    find_targets(tree);
    return GS_OK;
}
