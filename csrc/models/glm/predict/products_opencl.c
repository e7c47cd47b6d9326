/* The products on an OpenCL device. A piece of the rows at a time is packed there, unscaled, as a
 * model's rows are, and multiplied by the same kernel. */
#include <string.h>

#include "base/arena.h"
#include "design/pack.h"
#include "models/glm/passes/passes.h"
#include "models/glm/predict/products.h"

enum { MAX_PIECE_BYTES = 256 << 20, DEVICE_PIECES = 64 };

typedef struct {
    const gs_table *table;
    const gs_new_products *job;
    gs_glm_design piece;
    gs_scaling *identity;
    double *coef_blocks, *tiled;
} multiplication;

static size_t result_width(const gs_new_products *job) {
    return job->wants_squares ? 1 : job->count;
}

static gs_status multiply_piece(multiplication *m, size_t first, gs_call *call) {
    const gs_new_products *job = m->job;
    gs_tiled_matrix x = gs_glm_x(&m->piece);
    GS_TRY(gs_pack_columns(&x, m->table, first, m->identity, NULL, NULL, call));
    GS_TRY(
        gs_glm_products(&m->piece, job->count, m->coef_blocks, job->wants_squares, m->tiled, call));
    size_t width = result_width(job);
    for (size_t row = 0; row < m->piece.rows; row += GS_TILE_ROWS)
        for (size_t v = 0; v < width; v++)
            memcpy(job->result + v * m->table->rows + first + row,
                   m->tiled + gs_row_start(row, width) + v * GS_TILE_ROWS,
                   gs_min(GS_TILE_ROWS, m->piece.rows - row) * sizeof *m->tiled);
    return GS_OK;
}

static gs_status multiply(multiplication *m, gs_arena *arena, gs_call *call) {
    size_t columns = m->table->columns, count = m->job->count, width = result_width(m->job);
    gs_device *device = m->piece.device;
    size_t bytes = gs_min(MAX_PIECE_BYTES, device->memory / DEVICE_PIECES);
    size_t tiles = gs_clamp(bytes / (GS_TILE_ROWS * (columns + width) * sizeof(double)), 1,
                            gs_divide_up(m->table->rows, GS_TILE_ROWS));
    m->identity = gs_arena_alloc(arena, columns, sizeof *m->identity);
    m->coef_blocks = gs_arena_alloc_raw(arena, count, (columns + 1) * sizeof(double));
    m->tiled = gs_arena_alloc_raw(arena, tiles * GS_TILE_ROWS, width * sizeof(double));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < columns; j++)
        m->identity[j].scale = 1;
    for (size_t slot = 0; slot <= columns; slot++)
        for (size_t v = 0; v < count; v++)
            m->coef_blocks[v * (columns + 1) + slot] = m->job->vectors[slot * count + v];
    GS_TRY(gs_buffer_allocate(&m->piece.x, device, tiles * gs_glm_tile_bytes(&m->piece), call));
    for (size_t first = 0; first < m->table->rows; first += tiles * GS_TILE_ROWS) {
        m->piece.rows = gs_min(tiles * GS_TILE_ROWS, m->table->rows - first);
        m->piece.tiles = gs_divide_up(m->piece.rows, GS_TILE_ROWS);
        GS_TRY(multiply_piece(m, first, call));
    }
    return GS_OK;
}

gs_status gs_device_products(gs_device *device, const gs_table *dense, const gs_new_products *job,
                             gs_call *call) {
    multiplication m = {.table = dense,
                        .job = job,
                        .piece = {.device = device,
                                  .storage = GS_FLOAT64,
                                  .compute = GS_FLOAT64,
                                  .columns = dense->columns}};
    gs_arena arena = {0};
    gs_status status = dense->rows ? multiply(&m, &arena, call) : GS_OK;
    gs_buffer_release(&m.piece.x);
    gs_arena_free(&arena);
    return status;
}
