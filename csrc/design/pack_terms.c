/* Stores the user's terms in host memory: by rows, and for an OpenCL device also by levels. */
#include <math.h>

#include "backend/cpu/sort.h"
#include "backend/cpu/threads.h"
#include "base/size.h"
#include "design/stored_terms.h"
#include "design/tiled_matrix.h"

enum { TASK_TILES = 128, TASK_ENTRIES = 32 << 10 };

typedef struct {
    gs_stored_terms *stored;
    gs_term_rows z;
    const gs_terms_input *input;
    uint8_t *row_flags; /* NULL, or those of the stored rows */
    size_t first;
    uint32_t *entry_rows; /* while sorting: the row of each sparse entry */
} packing;

static gs_status allocate(const gs_stored_terms *stored, gs_buffer *buffer, size_t count,
                          size_t size, gs_call *call) {
    return count ? gs_buffer_allocate(buffer, stored->device, gs_size_product(count, size), call)
                 : GS_OK;
}

static void set_value(const gs_stored_terms *stored, const gs_buffer *buffer, size_t index,
                      double value) {
    if (stored->compute == GS_FLOAT32)
        ((float *)buffer->handle)[index] = (float)value;
    else
        ((double *)buffer->handle)[index] = value;
}

/* Returns an entry's level among all the terms', and scales its value in place. The active rows
 * have been checked. An inactive row's entry is stored if it can be, so that the row has a
 * prediction, and is otherwise replaced by a harmless one. */
static inline uint32_t scale_entry(const packing *p, const gs_term *term, gs_entries *entries,
                                   size_t i, size_t row) {
    bool is_stored = entries->levels[i] >= 0;
    size_t level = term->first_level + (is_stored ? (size_t)entries->levels[i] : 0);
    if (term->has_values) {
        double value = entries->values[i] / p->stored->terms->level_scales[level];
        is_stored &= fabs(value) <= gs_max_stored_value(p->stored->compute);
        entries->values[i] = is_stored ? value : 0;
    }
    if (!is_stored && p->row_flags && p->row_flags[row])
        p->row_flags[row] |= GS_ROW_BAD_X;
    return (uint32_t)level;
}

static void pack_factor(const packing *p, size_t factor, size_t first, size_t count) {
    const gs_stored_terms *stored = p->stored;
    const gs_term *term = &stored->terms->terms[factor];
    uint32_t *codes = (uint32_t *)stored->codes.handle + gs_code_index(p->z, first, factor);
    gs_entries entries;
    gs_read_entries(&p->input->terms[term->input], gs_input_row(p->input, p->first + first), count,
                    &entries);
    for (size_t i = 0; i < count; i++)
        codes[i] = scale_entry(p, term, &entries, i, first + i);
    for (size_t i = count; i < GS_TILE_ROWS; i++)
        codes[i] = (uint32_t)term->first_level;
    for (size_t i = 0; term->has_values && i < GS_TILE_ROWS; i++)
        set_value(stored, &stored->values, gs_value_index(p->z, first + i, factor),
                  i < count ? entries.values[i] : 0);
}

static const gs_term *sparse_term(const packing *p) {
    return &p->stored->terms->terms[p->z.factor_count];
}

static const int64_t *sparse_range(const packing *p, size_t row) {
    return p->input->terms[sparse_term(p)->input].row_starts +
           gs_input_row(p->input, p->first + row);
}

static void pack_sparse_row(const packing *p, size_t row) {
    const gs_stored_terms *stored = p->stored;
    const gs_term *term = sparse_term(p);
    size_t source = (size_t)sparse_range(p, row)[0], end = p->z.row_starts[row + 1];
    for (size_t at = p->z.row_starts[row]; at < end; at += GS_TILE_ROWS, source += GS_TILE_ROWS) {
        gs_entries entries;
        size_t count = gs_min(GS_TILE_ROWS, end - at);
        gs_read_entries(&p->input->terms[term->input], source, count, &entries);
        for (size_t i = 0; i < count; i++) {
            ((uint32_t *)stored->indices.handle)[at + i] = scale_entry(p, term, &entries, i, row);
            set_value(stored, &stored->sparse_values, at + i, entries.values[i]);
        }
    }
}

static void pack_tile(void *context, size_t tile, size_t worker) {
    (void)worker;
    const packing *p = context;
    size_t first = tile * GS_TILE_ROWS, count = gs_min(GS_TILE_ROWS, p->stored->rows - first);
    for (size_t factor = 0; factor < p->z.factor_count; factor++)
        pack_factor(p, factor, first, count);
    for (size_t row = first; p->z.row_starts && row < first + count; row++)
        pack_sparse_row(p, row);
}

static gs_status check_entry_count(size_t entries, gs_call *call) {
    if (entries <= INT32_MAX)
        return GS_OK;
    return GS_FAIL(
        call, GS_ERROR_VALUE,
        "one chunk of the rows of X has more than %d non-zero entries; shuffle the rows, "
        "so that the entries are spread evenly, or set a lower memory_limit",
        INT32_MAX);
}

static gs_status allocate_sparse(const packing *p, gs_call *call) {
    gs_stored_terms *stored = p->stored;
    size_t padded = stored->tiles * GS_TILE_ROWS, entries = 0;
    GS_TRY(allocate(stored, &stored->row_starts, padded + 1, sizeof(uint32_t), call));
    uint32_t *starts = stored->row_starts.handle;
    for (size_t row = 0; row <= padded; row++) {
        starts[row] = (uint32_t)entries;
        if (row < stored->rows)
            entries += (size_t)(sparse_range(p, row)[1] - sparse_range(p, row)[0]);
    }
    GS_TRY(check_entry_count(entries + padded * p->z.factor_count, call));
    GS_TRY(allocate(stored, &stored->indices, entries, sizeof(uint32_t), call));
    return allocate(stored, &stored->sparse_values, entries, gs_dtypes[stored->compute].size, call);
}

static gs_status store_by_row(packing *p, gs_call *call) {
    gs_stored_terms *stored = p->stored;
    const gs_terms *terms = stored->terms;
    size_t padded = stored->tiles * GS_TILE_ROWS;
    GS_TRY(check_entry_count(padded * terms->factor_count, call));
    GS_TRY(allocate(stored, &stored->codes, padded * terms->factor_count, sizeof(uint32_t), call));
    GS_TRY(allocate(stored, &stored->values, padded * (terms->factor_count - terms->plain_count),
                    gs_dtypes[stored->compute].size, call));
    p->z = gs_host_term_rows(stored);
    if (gs_has_sparse_term(terms))
        GS_TRY(allocate_sparse(p, call));
    p->z = gs_host_term_rows(stored);
    return gs_parallel_steps(stored->tiles, TASK_TILES, pack_tile, p, call);
}

static size_t factor_entries(const packing *p) {
    return p->z.factor_count * p->stored->rows;
}

static size_t sparse_entries(const packing *p) {
    return p->z.row_starts ? p->z.row_starts[p->stored->rows] : 0;
}

/* The sort leaves positions in `codes` or in `indices`. This turns them into rows, and fetches the
 * entries' values. */
static void finish_entries(void *context, size_t task, size_t worker) {
    (void)worker;
    const packing *p = context;
    const gs_stored_terms *stored = p->stored;
    uint32_t *sorted = stored->sorted_rows.handle, tile_codes = GS_TILE_ROWS * p->z.factor_count;
    size_t first_valued = gs_first_valued_entry(stored), first_sparse = factor_entries(p);
    size_t end = gs_min((task + 1) * TASK_ENTRIES, first_sparse + sparse_entries(p));
    for (size_t k = task * TASK_ENTRIES; k < end; k++) {
        uint32_t position = sorted[k];
        sorted[k] = k >= first_sparse
                        ? p->entry_rows[position]
                        : position / tile_codes * GS_TILE_ROWS + position % GS_TILE_ROWS;
        if (k < first_valued)
            continue;
        double value = k >= first_sparse
                           ? gs_term_value(stored, &stored->sparse_values, position)
                           : gs_term_value(stored, &stored->values,
                                           gs_value_index(p->z, sorted[k], k / stored->rows));
        set_value(stored, &stored->sorted_values, k - first_valued, value);
    }
}

static void note_entry_rows(void *context, size_t row, size_t worker) {
    (void)worker;
    const packing *p = context;
    for (size_t k = p->z.row_starts[row]; k < p->z.row_starts[row + 1]; k++)
        p->entry_rows[k] = (uint32_t)row;
}

/* While they are sorted, the padding rows have the code -1, which the sort leaves out. */
static void mark_padding(const packing *p, bool is_left_out) {
    const gs_stored_terms *stored = p->stored;
    for (size_t factor = 0; factor < p->z.factor_count; factor++)
        for (size_t row = stored->rows; row < stored->tiles * GS_TILE_ROWS; row++)
            ((int32_t *)stored->codes.handle)[gs_code_index(p->z, row, factor)] =
                is_left_out ? -1 : (int32_t)stored->terms->terms[factor].first_level;
}

static gs_status sort_sparse(packing *p, gs_arena *arena, gs_call *call) {
    const gs_stored_terms *stored = p->stored;
    size_t levels = stored->terms->levels;
    uint32_t *starts = gs_arena_alloc_raw(arena, levels + 1, sizeof *starts);
    p->entry_rows = gs_arena_alloc_raw(arena, sparse_entries(p), sizeof(uint32_t));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_sort_by_level(stored->indices.handle, sparse_entries(p), levels, starts,
                            (uint32_t *)stored->sorted_rows.handle + factor_entries(p), call));
    for (size_t level = 0; level <= levels; level++)
        ((uint32_t *)stored->level_starts.handle)[level] += starts[level];
    return gs_parallel_steps(stored->rows, (size_t)TASK_TILES * GS_TILE_ROWS, note_entry_rows, p,
                             call);
}

static gs_status store_by_level(packing *p, gs_arena *arena, gs_call *call) {
    gs_stored_terms *stored = p->stored;
    size_t levels = stored->terms->levels, entries = factor_entries(p) + sparse_entries(p);
    GS_TRY(allocate(stored, &stored->level_starts, levels + 1, sizeof(uint32_t), call));
    GS_TRY(allocate(stored, &stored->sorted_rows, entries, sizeof(uint32_t), call));
    GS_TRY(allocate(stored, &stored->sorted_values, entries - gs_first_valued_entry(stored),
                    gs_dtypes[stored->compute].size, call));
    mark_padding(p, true);
    GS_TRY(gs_sort_by_level(stored->codes.handle, stored->codes.bytes / sizeof(int32_t), levels,
                            stored->level_starts.handle, stored->sorted_rows.handle, call));
    mark_padding(p, false);
    if (sparse_entries(p))
        GS_TRY(sort_sparse(p, arena, call));
    return gs_parallel(gs_divide_up(entries, TASK_ENTRIES), finish_entries, p, call);
}

gs_status gs_store_terms(gs_stored_terms *stored, const gs_terms *terms,
                         const gs_terms_input *input, const gs_table *table, size_t first,
                         size_t rows, gs_dtype compute, bool is_sorted, gs_call *call) {
    *stored = (gs_stored_terms){.terms = terms,
                                .compute = compute,
                                .rows = rows,
                                .tiles = gs_divide_up(rows, GS_TILE_ROWS)};
    GS_TRY(gs_cpu_device(&stored->device, call));
    packing p = {.stored = stored,
                 .input = input,
                 .row_flags = table->row_flags ? table->row_flags + first : NULL,
                 .first = first};
    GS_TRY(store_by_row(&p, call));
    gs_arena arena = {0};
    gs_status status = is_sorted ? store_by_level(&p, &arena, call) : GS_OK;
    gs_arena_free(&arena);
    return status;
}
