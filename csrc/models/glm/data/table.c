#include "models/glm/data/table.h"

#include <math.h>

#include "base/size.h"
#include "base/system.h"
#include "kernels/glm_layout.h"

static size_t row_bytes(const gs_table *table) {
    return table->columns * gs_dtypes[table->array->dtype].size;
}

gs_run gs_block_run(const gs_table_block *block, size_t column) {
    const gs_table *table = block->table;
    if (!table->array)
        return gs_run_from(table->runs[column],
                           table->picks ? (size_t)table->picks[block->first] : block->first);
    gs_run run = gs_run_from(gs_packed_run(block->piece, table->array->dtype), column);
    run.stride = (ptrdiff_t)row_bytes(table);
    return run;
}

void gs_table_forget(const gs_table *table, size_t first, size_t count) {
    gs_table_block block = {table, NULL, first, count};
    uintptr_t done_from = 0, done_to = 0; /* the columns of a matrix in C order share their pages */
    for (size_t j = 0; j < table->columns; j++) {
        gs_run run = gs_block_run(&block, j);
        const char *last = gs_run_from(run, gs_block_place_of(&block, count - 1)).data;
        const char *low = run.stride < 0 ? last : run.data,
                   *high = run.stride < 0 ? run.data : last;
        if ((uintptr_t)low < done_to && (uintptr_t)high > done_from)
            continue;
        gs_forget_mapped_pages(low, (size_t)(high - low));
        done_from = (uintptr_t)low;
        done_to = (uintptr_t)high;
    }
}

typedef struct {
    const gs_table *table;
    gs_block_visitor *visit;
    void *context;
} array_visit;

static gs_status visit_piece(void *context, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    const array_visit *v = context;
    size_t size = row_bytes(v->table);
    size_t first = (offset - gs_array_byte_offset(v->table->array)) / size;
    return v->visit(v->context, &(gs_table_block){v->table, piece, first, bytes / size}, call);
}

gs_status gs_table_visit(const gs_table *table, size_t first, size_t count, gs_block_visitor *visit,
                         void *context, gs_call *call) {
    if (!table->array)
        return visit(context, &(gs_table_block){table, NULL, first, count}, call);
    size_t size = row_bytes(table);
    size_t start = gs_array_byte_offset(table->array);
    gs_stream stream = {start + first * size, count * size, GS_TILE_ROWS * size, visit_piece,
                        &(array_visit){table, visit, context}};
    return gs_buffer_consume(gs_array_buffer(table->array), &stream, call);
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

const char *gs_advise_on(double value) {
    return isnan(value) ? "; a model leaves such rows out with missing='drop'" : "";
}
