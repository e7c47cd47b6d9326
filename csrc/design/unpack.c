/* Reads a tiled matrix back to the host. */
#include "design/unpack.h"

typedef struct {
    const gs_tiled_matrix *x;
    gs_tiles_visitor *visit;
    void *context;
} tile_visit;

static gs_status visit_piece(void *context, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    const tile_visit *v = context;
    size_t size = gs_tile_bytes(v->x);
    return v->visit(v->context, &(gs_stored_tiles){v->x, piece, offset / size, bytes / size}, call);
}

gs_status gs_visit_stored(const gs_tiled_matrix *x, size_t first, size_t count,
                          gs_tiles_visitor *visit, void *context, gs_call *call) {
    size_t size = gs_tile_bytes(x);
    if (size == 0)
        return visit(context, &(gs_stored_tiles){x, NULL, first, count}, call);
    gs_stream stream = {first * size, count * size, size, visit_piece,
                        &(tile_visit){x, visit, context}};
    return gs_buffer_consume(&x->buffer, &stream, call);
}

void gs_read_stored(const gs_stored_tiles *tiles, size_t row, size_t first, size_t count,
                    double *values) {
    if (count == 0)
        return;
    const gs_tiled_matrix *x = tiles->x;
    size_t start = gs_row_start(row - tiles->first * GS_TILE_ROWS, x->columns);
    gs_run run = gs_run_from(gs_packed_run(tiles->data, x->storage), start + first * GS_TILE_ROWS);
    run.stride *= GS_TILE_ROWS;
    gs_convert(run, count, GS_FLOAT64, values);
}

typedef struct {
    const gs_scaling *scaling;
    size_t first, end;
    double *values;
} unpacking;

static gs_status unpack_tiles(void *context, const gs_stored_tiles *tiles, gs_call *call) {
    const unpacking *u = context;
    size_t columns = tiles->x->columns;
    size_t end = gs_min(u->end, (tiles->first + tiles->count) * GS_TILE_ROWS);
    for (size_t row = gs_max(u->first, tiles->first * GS_TILE_ROWS); row < end; row++) {
        double *values = u->values + (row - u->first) * columns;
        gs_read_stored(tiles, row, 0, columns, values);
        for (size_t j = 0; j < columns; j++) {
            const gs_scaling *column = &u->scaling[j];
            values[j] = (values[j] + column->centre / column->scale) * column->scale;
        }
    }
    return gs_poll(call);
}

gs_status gs_unpack_columns(const gs_tiled_matrix *x, const gs_scaling *scaling, size_t first,
                            size_t count, double *values, gs_call *call) {
    size_t first_tile = first / GS_TILE_ROWS;
    return gs_visit_stored(x, first_tile, gs_divide_up(first + count, GS_TILE_ROWS) - first_tile,
                           unpack_tiles, &(unpacking){scaling, first, first + count, values}, call);
}
