/* A graph in which breadth-first searches keep growing by a large factor has no small separator, so
 * every ordering fills it in. The searches keep to the *light* rows, the three quarters with the
 * fewest links. An ordering can put the others last, and they are what joins up a tree of nested
 * factors, or one that is crossed with a small factor. */
#include "linalg/sparse/fill.h"

#include <math.h>
#include <stdlib.h>

enum { SEARCHES = 7, SAMPLED_ROWS = 61, MIN_NEIGHBOURS = 32, MIN_FRONTIER = 16 };

typedef struct {
    const gs_structure *s;
    size_t max_links;                 /* of a light row */
    uint8_t *row_marks, *block_marks; /* the last search that reached each */
    uint8_t mark;
    uint32_t *reached;
    size_t count, goal; /* the goal is half of the light rows */
} search;

static size_t links_of(const gs_structure *s, size_t row) {
    return s->row_starts[row + 1] - s->row_starts[row];
}

static int compare_sizes(const void *a, const void *b) {
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

static size_t upper_quartile(const gs_structure *s) {
    size_t links[SAMPLED_ROWS];
    for (size_t k = 0; k < SAMPLED_ROWS; k++)
        links[k] = links_of(s, (2 * k + 1) * s->order / SAMPLED_ROWS / 2);
    qsort(links, SAMPLED_ROWS, sizeof *links, compare_sizes);
    return links[3 * SAMPLED_ROWS / 4];
}

static void reach(search *x, uint32_t row) {
    if (row >= x->s->order || x->row_marks[row] == x->mark)
        return;
    x->row_marks[row] = x->mark;
    if (links_of(x->s, row) <= x->max_links)
        x->reached[x->count++] = row;
}

static void reach_neighbours(search *x, size_t row) {
    const gs_structure *s = x->s;
    const gs_links *l = &s->leading;
    for (size_t i = s->row_starts[row]; i < s->row_starts[row + 1] && x->count < x->goal; i++) {
        size_t block = s->by_row[i].block;
        if (s->by_row[i].link >= l->ends[block] || x->block_marks[block] == x->mark)
            continue;
        x->block_marks[block] = x->mark;
        for (size_t link = l->starts[block]; link < l->ends[block]; link++)
            reach(x, l->targets[link]);
    }
}

/* What a search shows, in rising order. */
typedef enum { NOTHING, STEADY_GROWTH, FAST_GROWTH, PLAINLY_DENSE, VERDICTS } verdict;

/* The growth of the frontier counts while it is large enough to be steady, and too small to be
 * slowed by the lack of new rows. */
static verdict search_from(search *x, size_t row, bool is_thorough) {
    x->mark++, x->count = 0;
    for (size_t k = 0; x->count == 0 && k < x->s->order; k++)
        reach(x, (uint32_t)((row + k) % x->s->order));
    double growth = INFINITY;
    size_t steps = 0, neighbours = 0;
    for (size_t first = 0, end; x->count < x->goal; first = end) {
        end = x->count;
        if (first == end || growth < 2.5 || (steps == 2 && !is_thorough))
            return NOTHING;
        for (size_t i = first; i < end; i++)
            reach_neighbours(x, x->reached[i]);
        if (end - first >= MIN_FRONTIER && x->count < x->goal / 4)
            growth = fmin(growth, (double)(x->count - end) / (double)(end - first));
        neighbours = steps++ ? neighbours : x->count;
    }
    if (steps <= 2 && neighbours >= MIN_NEIGHBOURS)
        return PLAINLY_DENSE;
    return growth >= 8 ? FAST_GROWTH : STEADY_GROWTH;
}

static gs_status median_verdict(verdict *median, const gs_structure *s, bool is_thorough,
                                gs_arena *arena, gs_call *call) {
    search x = {s,
                upper_quartile(s),
                gs_arena_alloc(arena, s->order, 1),
                gs_arena_alloc(arena, s->leading.blocks, 1),
                .reached = gs_arena_alloc_raw(arena, s->order, sizeof(uint32_t)),
                .goal = 3 * s->order / 8};
    GS_TRY(gs_arena_check(arena, call));
    size_t votes[VERDICTS] = {0};
    for (size_t k = 0; k < SEARCHES; k++) {
        votes[search_from(&x, (2 * k + 1) * s->order / SEARCHES / 2, is_thorough)]++;
        GS_TRY(gs_poll(call));
    }
    size_t below = 0;
    for (*median = NOTHING; 2 * (below += votes[*median]) < SEARCHES;)
        ++*median;
    return GS_OK;
}

gs_status gs_estimate_fill(gs_fill *fill, const gs_structure *s, bool is_thorough, gs_call *call) {
    gs_arena arena = {0};
    verdict median = NOTHING;
    gs_status status = median_verdict(&median, s, is_thorough, &arena, call);
    gs_arena_free(&arena);
    /* Minimum degree leaves dense parts well above these shares of such graphs. */
    const size_t orders[] = {0, s->order / 10, s->order / 3, s->order / 3};
    *fill =
        (gs_fill){median == PLAINLY_DENSE || s->trailing.starts[s->order] / s->order > s->order / 8,
                  orders[median]};
    /* The rows that one block is linked to are all joined to each other. */
    for (size_t i = 0; is_thorough && i < s->leading.blocks; i++)
        fill->dense_order = gs_max(fill->dense_order, s->leading.ends[i] - s->leading.starts[i]);
    return status;
}
