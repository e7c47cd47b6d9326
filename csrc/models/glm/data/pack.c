#include "models/glm/data/pack.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "base/system.h"
#include "models/glm/data/sides.h"

GS_SIMD_VARIANTS(gs_pack_loops, gs_pack_loops);

typedef struct {
    const gs_glm_design *design;
    const gs_table *table;
    gs_scaling *scaling;
    char *piece;
    size_t first_row; /* of the piece */
    const gs_table_block *block;
    gs_run *runs;                        /* of the block */
    gs_column_moments *by_task, *totals; /* for each column */
} packing;

/* A matrix in C order is read across its rows, which the processor does not foresee. So while
 * column j of one tile is read, the j-th share of the next tile is asked for. */
static void fetch_ahead(const packing *p, size_t row, size_t j) {
    gs_run run = gs_run_from(p->runs[0], row + GS_TILE_ROWS);
    size_t size = gs_dtypes[run.dtype].size, share = GS_TILE_ROWS * size;
    if (run.stride == (ptrdiff_t)(p->table->columns * size))
        for (size_t at = 0; at < share; at += GS_ALIGNMENT)
            __builtin_prefetch(run.data + j * share + at);
}

static void pack_tile(const packing *p, size_t row, char *tile, gs_column_moments *moments) {
    gs_dtype storage = p->design->storage;
    size_t count = gs_min(GS_TILE_ROWS, p->block->count - row);
    const gs_pack_loops *loops[] = {GS_SIMD_CHOOSE(gs_pack_loops, GS_COMPUTE_DOUBLE),
                                    GS_SIMD_CHOOSE(gs_pack_loops, GS_COMPUTE_SINGLE)};
    for (size_t j = 0; j < p->table->columns; j++) {
        double values[GS_TILE_ROWS], stored[GS_TILE_ROWS];
        gs_run run = gs_run_from(p->runs[j], row);
        fetch_ahead(p, row, j);
        if (count < GS_TILE_ROWS || run.swapped ||
            (run.dtype != GS_FLOAT64 && run.dtype != GS_FLOAT32)) {
            gs_convert(run, count, GS_FLOAT64, values);
            for (size_t i = count; i < GS_TILE_ROWS; i++)
                values[i] = p->scaling[j].centre;
            run = gs_packed_run(values, GS_FLOAT64);
        }
        void *target = tile + j * GS_TILE_ROWS * gs_dtypes[storage].size;
        loops[run.dtype == GS_FLOAT32]->scale(run.data, run.stride, &p->scaling[j],
                                              storage == GS_FLOAT64 ? target : stored, &moments[j]);
        if (storage != GS_FLOAT64)
            gs_convert(gs_packed_run(stored, GS_FLOAT64), GS_TILE_ROWS, storage, target);
    }
}

static void pack_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const packing *p = context;
    size_t columns = p->table->columns, size = gs_dtypes[p->design->storage].size;
    size_t step = gs_table_task_rows(p->table), end = gs_min((task + 1) * step, p->block->count);
    gs_column_moments *own = p->by_task + task * columns;
    memset(own, 0, columns * sizeof *own);
    for (size_t row = task * step; row < end; row += GS_TILE_ROWS)
        pack_tile(p, row,
                  p->piece + gs_row_start(p->block->first + row - p->first_row, columns) * size,
                  own);
}

static gs_status report_non_finite(const packing *p, gs_call *call) {
    const gs_table *table = p->table;
    for (size_t row = 0; row < p->block->count; row++) {
        for (size_t j = 0; j < table->columns; j++) {
            double value;
            gs_convert(gs_run_from(p->runs[j], row), 1, GS_FLOAT64, &value);
            if (!isfinite(value))
                return GS_FAIL(call, GS_ERROR_VALUE, "X has %s in row %zu, column %zu ('%s')%s",
                               gs_name_non_finite(value),
                               gs_row_number(table->row_numbers, p->block->first + row), j,
                               table->names[j], gs_advise_on(value));
        }
        GS_TRY(gs_poll(call));
    }
    return GS_FAIL(call, GS_ERROR_VALUE, "X changed while it was being read");
}

static gs_status pack_block(void *context, const gs_table_block *block, gs_call *call) {
    packing *p = context;
    size_t columns = p->table->columns;
    size_t tasks = gs_divide_up(block->count, gs_table_task_rows(p->table));
    p->block = block;
    for (size_t j = 0; j < columns; j++)
        p->runs[j] = gs_block_run(block, j);
    GS_TRY(gs_parallel(tasks, pack_task, p, call));
    for (size_t task = 0; task < tasks; task++)
        for (size_t j = 0; j < columns; j++) {
            gs_column_moments own = p->by_task[task * columns + j], *total = &p->totals[j];
            if (isnan(own.reach))
                return report_non_finite(p, call);
            total->sum += own.sum;
            total->squares += own.squares;
            total->reach = own.reach > total->reach ? own.reach : total->reach;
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

static gs_status pack_all(packing *p, gs_buffer *x, gs_call *call) {
    memset(p->totals, 0, p->table->columns * sizeof *p->totals);
    GS_TRY(gs_buffer_produce(
        x, &(gs_stream){0, x->bytes, gs_glm_tile_bytes(p->design), pack_piece, p}, call));
    for (size_t j = 0; j < p->table->columns; j++) {
        double rows = (double)p->table->rows, mean = p->totals[j].sum / rows;
        p->scaling[j].reach = p->totals[j].reach;
        p->scaling[j].stored_mean = mean;
        p->scaling[j].stored_sd = sqrt(fmax(p->totals[j].squares / rows - mean * mean, 0));
    }
    return GS_OK;
}

gs_status gs_pack_columns(gs_glm_design *design, const gs_table *table, gs_scaling *scaling,
                          gs_call *call) {
    size_t columns = design->columns, tile_bytes = gs_glm_tile_bytes(design);
    GS_TRY(gs_buffer_allocate(&design->x, design->device,
                              gs_size_product(design->tiles, tile_bytes), call));
    if (columns == 0)
        return GS_OK;
    GS_TRY(gs_guess_scaling(table, scaling, call));

    gs_arena arena = {0};
    packing p = {.design = design, .table = table, .scaling = scaling};
    size_t piece_rows = gs_min(GS_PIECE_BYTES / tile_bytes, design->tiles) * GS_TILE_ROWS;
    size_t most_tasks = gs_divide_up(piece_rows, gs_table_task_rows(table));
    p.by_task = gs_arena_take(&arena, most_tasks * columns, sizeof(gs_column_moments));
    p.totals = gs_arena_take(&arena, columns, sizeof(gs_column_moments));
    p.runs = gs_arena_take(&arena, columns, sizeof(gs_run));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = pack_all(&p, &design->x, call);
    if (status == GS_OK && gs_mend_scaling(scaling, columns, design->storage))
        status = pack_all(&p, &design->x, call);
    gs_arena_free(&arena);
    return status;
}

typedef struct {
    gs_dtype compute;
    const double *values;
    size_t width;
    double centre, shrink;
} row_packing;

static gs_status pack_rows_piece(void *context, void *piece, size_t offset, size_t bytes,
                                 gs_call *call) {
    (void)call;
    const row_packing *p = context;
    size_t run_bytes = GS_TILE_ROWS * gs_dtypes[p->compute].size;
    for (size_t done = 0; done < bytes; done += run_bytes) {
        size_t run = (offset + done) / run_bytes;
        const double *source =
            p->values + run / p->width * GS_TILE_ROWS * p->width + run % p->width;
        double values[GS_TILE_ROWS];
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            values[i] = (source[i * p->width] - p->centre) * p->shrink;
        gs_convert(gs_packed_run(values, GS_FLOAT64), GS_TILE_ROWS, p->compute,
                   (char *)piece + done);
    }
    return GS_OK;
}

gs_status gs_pack_rows(const gs_glm_design *design, const double *values, size_t width,
                       double centre, double scale, gs_buffer *buffer, gs_call *call) {
    GS_TRY(gs_glm_allocate_rows(design, width, buffer, call));
    row_packing p = {design->compute, values, width, centre, 1 / scale};
    gs_stream stream = {0, buffer->bytes, buffer->bytes / design->tiles, pack_rows_piece, &p};
    return gs_buffer_produce(buffer, &stream, call);
}
