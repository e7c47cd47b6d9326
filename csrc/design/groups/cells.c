/* Finds cells by sorting on the device, and sums them as segments. */
#include "design/groups/cells.h"

#include <string.h>

#include "backend/cpu/ranges.h"
#include "backend/opencl/kernel.h"
#include "design/levels/indices.h"
#include "kernels/glmm/outer.h"

static gs_status sort_twice(gs_store *scratch, const gs_row_factor *major,
                            const gs_row_factor *minor, size_t count, uint32_t *starts,
                            gs_buffer order, gs_call *call) {
    uint32_t *own_starts;
    gs_buffer by_minor, codes, by_major;
    GS_TRY(
        gs_sort_codes(scratch, minor->codes, count, minor->levels, &own_starts, &by_minor, call));
    GS_TRY(gs_pick_indices(scratch, major->codes, by_minor, count, &codes, call));
    GS_TRY(gs_sort_codes(scratch, codes, count, major->levels, &own_starts, &by_major, call));
    memcpy(starts, own_starts, (major->levels + 1) * sizeof *starts);
    return gs_map_indices(scratch,
                          &(gs_index_job){{GS_PICK_INDEX, .step = 1}, by_minor, by_major, count},
                          &order, call);
}

gs_status gs_sort_by_factors(gs_store *store, const gs_row_factor *major,
                             const gs_row_factor *minor, size_t count, uint32_t **starts,
                             gs_buffer *order, gs_call *call) {
    if (!minor)
        return gs_sort_codes(store, major->codes, count, major->levels, starts, order, call);
    GS_TRY(gs_store_array(store, major->levels + 1, sizeof **starts, (void *)starts, call));
    GS_TRY(gs_store_indices(store, count, order, call));
    GS_RETURN_WITH_SCRATCH(store->device, sort_twice, major, minor, count, *starts, *order, call);
}

gs_status gs_level_cells(gs_cells *cells, gs_store *store, const gs_row_factor *factor, size_t rows,
                         gs_call *call) {
    uint32_t *starts;
    *cells = (gs_cells){factor->levels, .rows = rows};
    GS_TRY(gs_sort_by_factors(store, factor, NULL, rows, &starts, &cells->order, call));
    return gs_segments_init(&cells->segments, store->device, starts, factor->levels, call);
}

/* The sorted codes of a pairing, and the cells that they fall into. */
typedef struct {
    const uint32_t *major, *minor;
    size_t *range_cells; /* for each range: its number of new cells, and then its first one */
    uint32_t *starts, *numbers;
    gs_cells *cells;
} boundaries;

static bool begins_cell(const boundaries *b, size_t i) {
    return i == 0 || b->major[i] != b->major[i - 1] || b->minor[i] != b->minor[i - 1];
}

static void count_cells(const void *context, size_t first, size_t end, void *result) {
    size_t count = 0;
    for (size_t i = first; i < end; i++)
        count += begins_cell(context, i);
    *(size_t *)result = count;
}

static void list_cells(const void *context, size_t first, size_t end, void *result) {
    const boundaries *b = context;
    size_t next = *(size_t *)result;
    for (size_t i = first; i < end; i++) {
        if (begins_cell(b, i)) {
            b->starts[next] = (uint32_t)i;
            b->cells->major_levels[next] = b->major[i];
            b->cells->minor_levels[next++] = b->minor[i];
        }
        b->numbers[i] = (uint32_t)(next - 1);
    }
}

static gs_status fetch_sorted(gs_store *scratch, const gs_cells *cells, gs_buffer codes,
                              const uint32_t **sorted, gs_call *call) {
    if (cells->order.handle)
        GS_TRY(gs_pick_indices(scratch, codes, cells->order, cells->rows, &codes, call));
    return gs_fetch_indices(scratch, &codes, cells->rows, sorted, call);
}

static gs_status write_numbers(gs_store *scratch, const gs_cells *cells, const gs_pairing *pairing,
                               const uint32_t *sorted_numbers, gs_call *call) {
    gs_index_job job = {{GS_PICK_INDEX, .step = (uint32_t)pairing->step, (uint32_t)pairing->first},
                        .count = cells->rows};
    gs_index_job inversion = {{.kind = GS_INVERT_INDEX}, .indices = cells->order, cells->rows};
    gs_index_job identity = {{GS_DIVIDE_INDEX, .size = 1}, .count = cells->rows};
    GS_TRY(
        gs_map_indices(scratch, cells->order.handle ? &inversion : &identity, &job.indices, call));
    GS_TRY(gs_share_indices(scratch, sorted_numbers, cells->rows, &job.source, call));
    gs_buffer target = pairing->numbers;
    return gs_map_indices(scratch, &job, &target, call);
}

static gs_status find_pairs(gs_store *scratch, gs_cells *cells, gs_store *store,
                            const gs_pairing *pairing, gs_call *call) {
    size_t rows = cells->rows, ranges = gs_range_count(rows);
    boundaries b = {.range_cells = gs_arena_alloc(&scratch->arena, ranges, sizeof(size_t)),
                    .cells = cells};
    GS_TRY(gs_arena_check(&scratch->arena, call));
    GS_TRY(fetch_sorted(scratch, cells, pairing->major->codes, &b.major, call));
    GS_TRY(fetch_sorted(scratch, cells, pairing->minor->codes, &b.minor, call));
    GS_TRY(gs_scan_ranges(rows, count_cells, &b, b.range_cells, sizeof(size_t), call));
    for (size_t range = 0; range < ranges; range++) {
        size_t count = b.range_cells[range];
        b.range_cells[range] = cells->count;
        cells->count += count;
    }
    GS_TRY(gs_store_array(scratch, cells->count + 1, sizeof(uint32_t), (void *)&b.starts, call));
    GS_TRY(gs_store_array(scratch, rows, sizeof(uint32_t), (void *)&b.numbers, call));
    GS_TRY(
        gs_store_array(store, cells->count, sizeof(uint32_t), (void *)&cells->major_levels, call));
    GS_TRY(
        gs_store_array(store, cells->count, sizeof(uint32_t), (void *)&cells->minor_levels, call));
    GS_TRY(gs_scan_ranges(rows, list_cells, &b, b.range_cells, sizeof(size_t), call));
    b.starts[cells->count] = (uint32_t)rows;
    GS_TRY(gs_segments_init(&cells->segments, store->device, b.starts, cells->count, call));
    return pairing->numbers.handle ? write_numbers(scratch, cells, pairing, b.numbers, call)
                                   : GS_OK;
}

gs_status gs_pair_cells(gs_cells *cells, gs_store *store, const gs_pairing *pairing,
                        gs_call *call) {
    uint32_t *starts;
    *cells = (gs_cells){.rows = pairing->rows};
    if (!pairing->is_sorted)
        GS_TRY(gs_sort_by_factors(store, pairing->major, pairing->minor, pairing->rows, &starts,
                                  &cells->order, call));
    GS_RETURN_WITH_SCRATCH(store->device, find_pairs, cells, store, pairing, call);
}

void gs_cells_release(gs_cells *cells) {
    gs_segments_release(&cells->segments);
}

typedef struct {
    gs_outer_job job;
    const double *scales, *left, *right;
    double *terms;
} outer_task;

static void outer_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const outer_task t = *(const outer_task *)context;
    for (size_t i = first; i < end; i++)
        for (uint32_t b = 0; b < t.job.width; b++)
            t.terms[i * t.job.width + b] = gs_outer_term(t.job, t.scales, t.left, t.right, i, b);
}

static gs_status write_terms(const gs_cell_job *job, size_t column, size_t rows, gs_buffer terms,
                             gs_call *call) {
    const gs_row_columns *left = &job->left, *right = &job->right;
    gs_outer_job outer = {(uint32_t)left->step, (uint32_t)(left->first + column),
                          (uint32_t)right->step, (uint32_t)right->first, (uint32_t)right->count};
    if (!terms.device->opencl)
        return gs_for_ranges(rows, right->count, outer_range,
                             &(outer_task){outer, job->scales.handle, left->buffer.handle,
                                           right->buffer.handle, terms.handle},
                             call);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(terms.device, "outer_terms", "", &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&outer),         GS_CL_ULONG(rows),
                                        GS_CL_BUFFER(&job->scales),   GS_CL_BUFFER(&left->buffer),
                                        GS_CL_BUFFER(&right->buffer), GS_CL_BUFFER(&terms)};
    return gs_cl_launch(kernel, gs_divide_up(rows * right->count, GS_GROUP_SIZE), arguments,
                        GS_COUNT(arguments), call);
}

/* Takes one column on the left at a time, which bounds the memory of the terms. */
static gs_status sum_terms(gs_store *scratch, const gs_cells *cells, const gs_cell_job *job,
                           double *sums, gs_call *call) {
    size_t height = job->left.count, width = job->right.count;
    gs_segment_job terms = {GS_FLOAT64, width, .indices = cells->order};
    double *slice = sums;
    GS_TRY(gs_store_reals(scratch, gs_size_product(cells->rows, width), &terms.source, call));
    if (height > 1)
        GS_TRY(gs_store_array(scratch, cells->count * width, sizeof *slice, (void *)&slice, call));
    for (size_t a = 0; a < height; a++) {
        GS_TRY(write_terms(job, a, cells->rows, terms.source, call));
        GS_TRY(gs_sum_segments_to_host(&cells->segments, &terms, slice, call));
        for (size_t cell = 0; height > 1 && cell < cells->count; cell++)
            for (size_t b = 0; b < width; b++)
                sums[(cell * height + a) * width + b] = slice[cell * width + b];
    }
    return GS_OK;
}

gs_status gs_sum_cells(const gs_cells *cells, const gs_cell_job *job, double *sums, gs_call *call) {
    const gs_row_columns *right = &job->right;
    gs_segment_job direct = {GS_FLOAT64, right->count, job->scales, .indices = cells->order};
    bool is_direct = !job->left.buffer.handle && (right->buffer.handle || job->scales.handle);
    if (right->buffer.handle) {
        is_direct &= right->count == right->step && !(job->scales.handle && cells->order.handle);
        direct.source = right->buffer;
        direct.factors = job->scales;
    }
    if (is_direct)
        return gs_sum_segments_to_host(&cells->segments, &direct, sums, call);
    GS_RETURN_WITH_SCRATCH(cells->segments.starts[0].device, sum_terms, cells, job, sums, call);
}
