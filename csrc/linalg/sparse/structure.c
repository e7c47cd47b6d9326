/* Lists the leading links by trailing row, and divides the rows into tasks. */
#include "linalg/sparse/structure.h"

#include "backend/cpu/ranges.h"
#include "backend/cpu/sort.h"

typedef struct {
    gs_structure *s;
    uint32_t *owners, *order;
} indexing;

static void find_owners(const void *context, size_t first, size_t end, double *products) {
    const indexing *x = context;
    const gs_links *l = &x->s->leading;
    for (size_t block = first; block < end; block++) {
        double active = l->ends[block] - l->starts[block];
        *products += active * (active + 1) / 2 * (double)l->block_size;
        for (size_t link = l->starts[block], last = l->starts[block + 1]; link < last; link++)
            x->owners[link] = (uint32_t)block;
    }
}

static void pair_links(const void *context, size_t first, size_t end, double *unused) {
    (void)unused;
    const indexing *x = context;
    for (size_t i = first; i < end; i++)
        x->s->by_row[i] = (gs_row_link){x->order[i], x->owners[x->order[i]]};
}

static gs_status index_rows(gs_structure *s, gs_arena *scratch, gs_call *call) {
    const gs_links *l = &s->leading;
    indexing x = {s, gs_arena_alloc_raw(scratch, l->count, sizeof(uint32_t)),
                  gs_arena_alloc_raw(scratch, l->count, sizeof(uint32_t))};
    GS_TRY(gs_arena_check(scratch, call));
    GS_TRY(
        gs_sum_ranges(l->blocks, 1 + l->count / l->blocks, find_owners, &x, 1, &s->products, call));
    GS_TRY(gs_sort_by_level((const int32_t *)l->targets, l->count, s->trailing.blocks,
                            s->row_starts, x.order, call));
    return gs_for_ranges(l->count, 1, pair_links, &x, call);
}

gs_status gs_index_rows(gs_structure *s, gs_arena *arena, gs_call *call) {
    s->row_starts = gs_arena_alloc(arena, s->trailing.blocks + 1, sizeof *s->row_starts);
    s->by_row = gs_arena_alloc_raw(arena, s->leading.count, sizeof *s->by_row);
    GS_TRY(gs_arena_check(arena, call));
    gs_arena scratch = {0};
    gs_status status = s->leading.count ? index_rows(s, &scratch, call) : GS_OK;
    gs_arena_free(&scratch);
    return status;
}

/* A segment has enough links to repay its partial sums. A work-group takes its links one at a time,
 * so a device needs shorter segments. */
static size_t count_parts(const gs_structure *s, size_t row, bool is_for_device) {
    size_t length = is_for_device ? gs_max(256, row / 8) : gs_max(4096, row);
    return gs_max(gs_divide_up(s->row_starts[row + 1] - s->row_starts[row], length), 1);
}

gs_status gs_cut_rows(gs_structure *s, bool is_for_device, gs_arena *arena, gs_call *call) {
    for (size_t row = 0; row < s->trailing.blocks; row++) {
        s->segment_count += count_parts(s, row, is_for_device);
        s->order_segments = row < s->order ? s->segment_count : s->order_segments;
    }
    gs_row_segment *segment = gs_arena_alloc_raw(arena, s->segment_count, sizeof *segment);
    GS_TRY(gs_arena_check(arena, call));
    s->segments = segment;
    for (uint32_t row = 0; row < s->trailing.blocks; row++) {
        uint32_t parts = (uint32_t)count_parts(s, row, is_for_device), first = s->row_starts[row];
        uint64_t links = s->row_starts[row + 1] - first;
        for (uint32_t part = 0; part < parts; part++) {
            *segment++ = (gs_row_segment){.row = row,
                                          .first = first + (uint32_t)(links * part / parts),
                                          .end = first + (uint32_t)(links * (part + 1) / parts),
                                          .parts = parts,
                                          .part = part,
                                          .partial = s->partial_sums};
            s->partial_sums += parts > 1 ? row + 1 : 0;
        }
    }
    return GS_OK;
}
