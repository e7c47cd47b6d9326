/* Reads the user's X in slices of rows, from host memory, a mapped file or a device array. */
#include "design/table.h"

#include <math.h>
#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"
#include "kernels/design/tiles.h"

static size_t row_bytes(const gs_table *table) {
    return table->columns * gs_dtypes[table->array->dtype].size;
}

gs_run gs_slice_column(const gs_table_slice *slice, size_t column) {
    const gs_table *table = slice->table;
    if (!table->array)
        return gs_run_from(table->runs[column], table->selected_rows
                                                    ? (size_t)table->selected_rows[slice->first]
                                                    : slice->first);
    gs_run run = gs_run_from(gs_packed_run(slice->piece, table->array->dtype), column);
    run.stride = (ptrdiff_t)row_bytes(table);
    return run;
}

/* Tells the system that it may drop the file's pages that hold a slice. The system maps whole huge
 * pages, so the range is widened by one at each end, but not beyond the column. */
static void drop_pages(const gs_table_slice *slice) {
    const gs_table *table = slice->table;
    gs_table_slice whole = {table, NULL, 0, table->rows};
    /* The range that was dropped last. In C order the columns' ranges overlap, so only the first is
     * dropped. */
    const char *done_from = NULL, *done_to = NULL;
    for (size_t j = 0; j < table->columns; j++) {
        gs_run column = gs_slice_column(&whole, j);
        size_t margin = GS_HUGE_PAGE / gs_max((size_t)llabs(column.stride), 1);
        size_t first = gs_slice_row_index(&whole, slice->first);
        size_t last = gs_min(gs_slice_row_index(&whole, slice->first + slice->count - 1) + margin,
                             gs_slice_row_index(&whole, table->rows - 1));
        const char *ends[] = {gs_run_from(column, first - gs_min(first, margin)).data,
                              gs_run_from(column, last).data};
        const char *low = ends[column.stride < 0], *high = ends[column.stride >= 0];
        if ((uintptr_t)low < (uintptr_t)done_to && (uintptr_t)high > (uintptr_t)done_from)
            continue;
        gs_evict_mapped_pages(low, (size_t)(high - low));
        done_from = low;
        done_to = high;
    }
}

/* A slice grows a tile at a time, and ends once it spans GS_PIECE_BYTES of the file, counting the
 * rows that are not selected. */
static gs_status visit_file(const gs_table *table, size_t first, size_t count,
                            gs_slice_visitor *visit, void *context, gs_call *call) {
    size_t span = GS_PIECE_BYTES / (table->columns * gs_dtypes[table->runs[0].dtype].size);
    for (size_t end = first + count; first < end;) {
        gs_table_slice slice = {table, NULL, first, 0};
        do
            slice.count = gs_min(slice.count + GS_TILE_ROWS, end - first);
        while (first + slice.count < end && gs_slice_row_index(&slice, slice.count) < span);
        GS_TRY(visit(context, &slice, call));
        drop_pages(&slice);
        first += slice.count;
    }
    return GS_OK;
}

typedef struct {
    const gs_table *table;
    gs_slice_visitor *visit;
    void *context;
    size_t next_row;
} array_visit;

static gs_status visit_piece(void *context, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    (void)offset;
    array_visit *v = context;
    gs_table_slice slice = {v->table, piece, v->next_row, bytes / row_bytes(v->table)};
    v->next_row += slice.count;
    return v->visit(v->context, &slice, call);
}

/* Selected rows are read a tile at a time. */
static gs_status visit_array(array_visit *v, size_t end, gs_call *call) {
    const gs_table *table = v->table;
    const int64_t *selected = table->selected_rows;
    size_t size = row_bytes(table), start = gs_array_byte_offset(table->array);
    while (v->next_row < end) {
        size_t row = v->next_row, count = end - row;
        if (selected)
            count = gs_min(count, GS_TILE_ROWS - row % GS_TILE_ROWS);
        gs_stream stream = {start + (selected ? (size_t)selected[row] : row) * size, count * size,
                            GS_TILE_ROWS * size, visit_piece, v};
        GS_TRY(gs_buffer_consume(gs_array_buffer(table->array), &stream, call));
    }
    return GS_OK;
}

gs_status gs_table_visit(const gs_table *table, size_t first, size_t count, gs_slice_visitor *visit,
                         void *context, gs_call *call) {
    if (table->drops_pages)
        return visit_file(table, first, count, visit, context, call);
    if (!table->array)
        return visit(context, &(gs_table_slice){table, NULL, first, count}, call);
    return visit_array(&(array_visit){table, visit, context, first}, first + count, call);
}

size_t gs_table_task_rows(const gs_table *table) {
    const size_t task_elements = 16 << 10;
    return gs_round_up(gs_divide_up(task_elements, table->columns), GS_TILE_ROWS);
}

const char *gs_name_non_finite(double value) {
    if (isnan(value))
        return "NaN";
    return value > 0 ? "inf" : "-inf";
}

const char *gs_non_finite_advice(double value) {
    return isnan(value) ? "; a model leaves such rows out with missing='drop'" : "";
}
