#include "design/unpack.h"

typedef struct {
    const gs_glm_design *design;
    gs_tiles_visitor *visit;
    void *context;
} visit_of_x;

static gs_status visit_piece(void *context, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    const visit_of_x *v = context;
    size_t size = gs_glm_tile_bytes(v->design);
    return v->visit(v->context, &(gs_stored_tiles){v->design, piece, offset / size, bytes / size},
                    call);
}

gs_status gs_visit_stored(const gs_glm_design *design, size_t first, size_t count,
                          gs_tiles_visitor *visit, void *context, gs_call *call) {
    size_t size = gs_glm_tile_bytes(design);
    if (size == 0)
        return visit(context, &(gs_stored_tiles){design, NULL, first, count}, call);
    gs_stream stream = {first * size, count * size, size, visit_piece,
                        &(visit_of_x){design, visit, context}};
    return gs_buffer_consume(&design->x, &stream, call);
}

void gs_read_stored(const gs_stored_tiles *tiles, size_t row, size_t first, size_t count,
                    double *values) {
    if (count == 0)
        return;
    const gs_glm_design *design = tiles->design;
    size_t start = gs_row_start(row - tiles->first * GS_TILE_ROWS, design->columns);
    gs_run run =
        gs_run_from(gs_packed_run(tiles->data, design->storage), start + first * GS_TILE_ROWS);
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
    size_t columns = tiles->design->columns;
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

gs_status gs_unpack_columns(const gs_glm_design *design, const gs_scaling *scaling, size_t first,
                            size_t count, double *values, gs_call *call) {
    size_t first_tile = first / GS_TILE_ROWS;
    return gs_visit_stored(design, first_tile,
                           gs_divide_up(first + count, GS_TILE_ROWS) - first_tile, unpack_tiles,
                           &(unpacking){scaling, first, first + count, values}, call);
}
