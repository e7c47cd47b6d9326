#include "models/glm/pack.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"

typedef struct {
    double sum, squares;
} moments;

typedef struct {
    const gs_glm_design *design;
    const gs_table *table;
    const gs_scaling *scaling;
    char *piece;
    size_t first_row; /* of the piece */
    const gs_table_block *block;
    moments *by_task, *totals; /* for each column */
} packing;

static void add_tile_moments(const double *values, moments *total) {
    enum { WAYS = 4 };
    double sum[WAYS] = {0}, squares[WAYS] = {0};
    for (size_t i = 0; i < GS_TILE_ROWS; i += WAYS)
        for (size_t way = 0; way < WAYS; way++) {
            sum[way] += values[i + way];
            squares[way] += values[i + way] * values[i + way];
        }
    total->sum += (sum[0] + sum[1]) + (sum[2] + sum[3]);
    total->squares += (squares[0] + squares[1]) + (squares[2] + squares[3]);
}

static void pack_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const packing *p = context;
    size_t columns = p->table->columns, size = gs_dtypes[p->design->storage].size;
    size_t step = gs_table_task_rows(p->table), end = gs_min((task + 1) * step, p->block->count);
    moments *own = p->by_task + task * columns;
    memset(own, 0, columns * sizeof *own);
    for (size_t row = task * step; row < end; row += GS_TILE_ROWS) {
        char *tile = p->piece + gs_row_start(p->block->first + row - p->first_row, columns) * size;
        for (size_t j = 0; j < columns; j++) {
            double values[GS_TILE_ROWS];
            double centre = p->scaling[j].centre, shrink = 1 / p->scaling[j].scale;
            gs_block_read_tile(p->block, j, row, centre, values);
            for (size_t i = 0; i < GS_TILE_ROWS; i++)
                values[i] = values[i] * shrink - centre * shrink;
            add_tile_moments(values, &own[j]);
            gs_convert(gs_packed_run(values, GS_FLOAT64), GS_TILE_ROWS, p->design->storage,
                       tile + j * GS_TILE_ROWS * size);
        }
    }
}

static gs_status pack_block(void *context, const gs_table_block *block, gs_call *call) {
    packing *p = context;
    size_t columns = p->table->columns;
    size_t tasks = gs_divide_up(block->count, gs_table_task_rows(p->table));
    p->block = block;
    GS_TRY(gs_parallel(tasks, pack_task, p, call));
    for (size_t task = 0; task < tasks; task++)
        for (size_t j = 0; j < columns; j++) {
            p->totals[j].sum += p->by_task[task * columns + j].sum;
            p->totals[j].squares += p->by_task[task * columns + j].squares;
        }
    return GS_OK;
}

static gs_status pack_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    packing *p = context;
    size_t row_bytes = gs_glm_tile_bytes(p->design) / GS_TILE_ROWS;
    p->piece = piece;
    p->first_row = offset / row_bytes;
    size_t count = gs_min(bytes / row_bytes, p->table->rows - p->first_row);
    return gs_table_visit(p->table, p->first_row, count, pack_block, p, call);
}

gs_status gs_pack_columns(gs_glm_design *design, const gs_table *table, gs_scaling *scaling,
                          gs_call *call) {
    size_t columns = design->columns, tile_bytes = gs_glm_tile_bytes(design);
    GS_TRY(gs_buffer_allocate(&design->x, design->device,
                              gs_size_product(design->tiles, tile_bytes), call));
    if (columns == 0)
        return GS_OK;

    gs_arena arena = {0};
    packing p = {.design = design, .table = table, .scaling = scaling};
    size_t piece_rows = gs_min(GS_PIECE_BYTES / tile_bytes, design->tiles) * GS_TILE_ROWS;
    size_t most_tasks = gs_divide_up(piece_rows, gs_table_task_rows(table));
    p.by_task = gs_arena_take(&arena, most_tasks * columns, sizeof(moments));
    p.totals = gs_arena_take(&arena, columns, sizeof(moments));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_buffer_produce(
            &design->x, &(gs_stream){0, design->x.bytes, tile_bytes, pack_piece, &p}, call);
    for (size_t j = 0; status == GS_OK && j < columns; j++) {
        double rows = (double)design->rows, mean = p.totals[j].sum / rows;
        scaling[j].stored_mean = mean;
        scaling[j].stored_sd = sqrt(fmax(p.totals[j].squares / rows - mean * mean, 0));
    }
    gs_arena_free(&arena);
    return status;
}

typedef struct {
    const gs_glm_design *design;
    const char *name;
    gs_run source;
    const gs_family *family; /* if the values are outcomes */
    double sum;
} vector_packing;

static gs_status check_value(const vector_packing *p, double value, size_t row, gs_call *call) {
    if (!isfinite(value))
        return GS_FAIL(call, GS_ERROR_VALUE, "%s has %s in row %zu", p->name,
                       gs_name_non_finite(value), row);
    if (p->family && !p->family->allows(value))
        return GS_FAIL(call, GS_ERROR_VALUE, "y must be %s for the %s family, but row %zu is %.17g",
                       p->family->outcomes, p->family->name, row, value);
    if (gs_glm_is_single(p->design) && fabs(value) > FLT_MAX)
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "%s has %g in row %zu, which is too large for float32; use dtype='double'",
                       p->name, value, row);
    return GS_OK;
}

static gs_status pack_vector_piece(void *context, void *piece, size_t offset, size_t bytes,
                                   gs_call *call) {
    enum { STEP = 512 };
    vector_packing *p = context;
    size_t size = gs_dtypes[p->design->compute].size, first = offset / size;
    size_t rows = gs_min(bytes / size, p->design->rows - first);
    for (size_t done = 0; done < rows; done += STEP) {
        double values[STEP], sum = 0;
        size_t count = gs_min(STEP, rows - done);
        gs_convert(gs_run_from(p->source, first + done), count, GS_FLOAT64, values);
        for (size_t i = 0; i < count; i++) {
            GS_TRY(check_value(p, values[i], first + done + i, call));
            sum += values[i];
        }
        p->sum += sum;
        gs_convert(gs_packed_run(values, GS_FLOAT64), count, p->design->compute,
                   (char *)piece + done * size);
    }
    memset((char *)piece + rows * size, 0, bytes - rows * size);
    return GS_OK;
}

static gs_status pack_vector(vector_packing p, gs_buffer *buffer, double *mean, gs_call *call) {
    GS_TRY(gs_glm_allocate_rows(p.design, buffer, call));
    gs_stream stream = {0, buffer->bytes, buffer->bytes / p.design->tiles, pack_vector_piece, &p};
    GS_TRY(gs_buffer_produce(buffer, &stream, call));
    *mean = p.sum / (double)p.design->rows;
    return GS_OK;
}

gs_status gs_pack_outcomes(gs_glm_design *design, gs_run y, double *mean, gs_call *call) {
    return pack_vector((vector_packing){design, "y", y, design->family, 0}, &design->y, mean, call);
}

gs_status gs_pack_offset(gs_glm_design *design, gs_run offset, double *mean, gs_call *call) {
    return pack_vector((vector_packing){design, "offset", offset, NULL, 0}, &design->offset, mean,
                       call);
}
