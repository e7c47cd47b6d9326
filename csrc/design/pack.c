/* Centres, scales and stores the columns of X, in parallel over tiles, and sums their moments. */
#include "design/pack.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/system.h"
#include "design/pack_opencl.h"

GS_SIMD_VARIANTS(gs_pack_loops, gs_pack_loops);

typedef struct {
    const gs_tiled_matrix *x;
    const gs_table *table;
    const gs_scaling *scaling;
    size_t start; /* the table's row that is row 0 of x */
    char *piece;
    /* The table's row at which `piece`, the part of x being written, starts. */
    size_t first_row;
    const gs_table_slice *slice;
    gs_run *runs;                        /* the columns of the slice */
    gs_column_moments *by_task, *totals; /* by task and column, and by column */
    _Atomic uint64_t *hash;              /* NULL, or the sum of the tiles' hashes */
    bool is_first_reading;               /* false when a model reads its file again */
} packing;

/* This and its caller must be inlined, or gcc drops the calls as having no effect. */
GS_INLINE void fetch(const char *start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += GS_ALIGNMENT)
        __builtin_prefetch(start + at);
}

/* The processor prefetches neither the stride of a matrix in C order, nor as many streams as a data
 * frame has columns. So while column j of one tile is read, this prefetches the j-th part of such a
 * matrix's next tile, or else the column that is read a few steps later. */
GS_INLINE void fetch_ahead(const packing *p, size_t row, size_t j) {
    enum { COLUMNS_AHEAD = 16 };
    size_t columns = p->table->columns;
    gs_run run = gs_run_from(p->runs[0], row + GS_TILE_ROWS);
    size_t size = gs_dtypes[run.dtype].size;
    if (run.stride == (ptrdiff_t)(columns * size)) {
        fetch(run.data + j * GS_TILE_ROWS * size, GS_TILE_ROWS * size);
        return;
    }
    size_t later = j + gs_min(COLUMNS_AHEAD, columns);
    run = later < columns ? gs_run_from(p->runs[later], row)
                          : gs_run_from(p->runs[later - columns], row + GS_TILE_ROWS);
    size = gs_dtypes[run.dtype].size;
    if (run.stride == (ptrdiff_t)size)
        fetch(run.data, GS_TILE_ROWS * size + 1);
}

/* Copies a tile's selected rows of one column side by side, in their own type. This is needed when
 * the selected rows are not consecutive in the user's X. */
static gs_run gather(const packing *p, gs_run column, size_t row, size_t count, char *gathered) {
    size_t size = gs_dtypes[column.dtype].size;
    for (size_t i = 0; i < count; i++)
        memcpy(gathered + i * size, gs_run_from(column, gs_slice_row_index(p->slice, row + i)).data,
               size);
    return (gs_run){gathered, (ptrdiff_t)size, column.dtype, column.swapped};
}

/* The rows of a tile, without its padding. `flags` is NULL if all of them are active. */
typedef struct {
    size_t count;
    uint8_t *flags;
} tile_rows;

static bool is_active(tile_rows rows, size_t i) {
    return i < rows.count && !(rows.flags && rows.flags[i]);
}

static tile_rows rows_of_tile(const packing *p, size_t row) {
    tile_rows rows = {gs_min(GS_TILE_ROWS, p->slice->count - row), NULL};
    uint8_t *flags = p->table->row_flags ? p->table->row_flags + p->slice->first + row : NULL;
    for (size_t i = 0; flags && i < rows.count; i++)
        if (flags[i]) {
            rows.flags = flags;
            if (p->is_first_reading)
                flags[i] &= (uint8_t)~GS_ROW_BAD_X;
        }
    return rows;
}

/* Scales a column of a tile that has padding or inactive rows. Inactive rows are stored if they can
 * be, so that they have predictions, but they are left out of the moments. */
static void scale_partial_tile(const packing *p, gs_run run, tile_rows rows,
                               const gs_scaling *scaling, double *stored,
                               gs_column_moments *moments) {
    double values[GS_TILE_ROWS], active_values[GS_TILE_ROWS];
    double min = moments->min, max = moments->max;
    gs_convert(run, rows.count, GS_FLOAT64, values);
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        active_values[i] = is_active(rows, i) ? values[i] : scaling->centre;
        min = is_active(rows, i) && active_values[i] < min ? active_values[i] : min;
        max = is_active(rows, i) && active_values[i] > max ? active_values[i] : max;
    }
    GS_SIMD_CHOOSE(gs_pack_loops, GS_COMPUTE_DOUBLE)
        ->scale((const char *)active_values, sizeof *active_values, scaling, stored, moments);
    moments->min = min;
    moments->max = max;
    for (size_t i = 0; rows.flags && i < rows.count; i++) {
        if (!rows.flags[i])
            continue;
        double value = values[i] / scaling->scale - scaling->centre / scaling->scale;
        if (fabs(value) <= gs_max_stored_value(p->x->storage))
            stored[i] = value;
        else if (p->is_first_reading)
            rows.flags[i] |= GS_ROW_BAD_X;
    }
}

static void scale_full_tile(gs_run run, const gs_scaling *scaling, double *stored,
                            gs_column_moments *moments) {
    double values[GS_TILE_ROWS];
    if (run.swapped || (run.dtype != GS_FLOAT64 && run.dtype != GS_FLOAT32)) {
        gs_convert(run, GS_TILE_ROWS, GS_FLOAT64, values);
        run = gs_packed_run(values, GS_FLOAT64);
    }
    GS_SIMD_CHOOSE(gs_pack_loops, run.dtype == GS_FLOAT32)
        ->scale(run.data, run.stride, scaling, stored, moments);
}

static void measure_rounding(const double *stored, const void *halves, tile_rows rows,
                             gs_column_moments *moments) {
    double rounded[GS_TILE_ROWS], sum = 0, squares = 0, products = 0;
    gs_convert(gs_packed_run(halves, GS_FLOAT16), GS_TILE_ROWS, GS_FLOAT64, rounded);
    for (size_t i = 0; i < rows.count; i++) {
        double error = is_active(rows, i) ? rounded[i] - stored[i] : 0;
        sum += error;
        squares += error * error;
        products += error * stored[i];
    }
    moments->errors += sum;
    moments->error_squares += squares;
    moments->error_products += products;
}

static void pack_tile(const packing *p, size_t row, char *tile, gs_column_moments *moments) {
    gs_dtype storage = p->x->storage;
    tile_rows rows = rows_of_tile(p, row);
    size_t position = gs_slice_row_index(p->slice, row);
    bool has_gaps = gs_slice_row_index(p->slice, row + rows.count - 1) - position >= rows.count;
    for (size_t j = 0; j < p->table->columns; j++) {
        double gathered[GS_TILE_ROWS], wide[GS_TILE_ROWS];
        gs_run run = has_gaps ? gather(p, p->runs[j], row, rows.count, (char *)gathered)
                              : gs_run_from(p->runs[j], position);
        fetch_ahead(p, position, j);
        void *target = tile + j * GS_TILE_ROWS * gs_dtypes[storage].size;
        double *stored = storage == GS_FLOAT64 ? target : wide;
        if (rows.count < GS_TILE_ROWS || rows.flags)
            scale_partial_tile(p, run, rows, &p->scaling[j], stored, &moments[j]);
        else
            scale_full_tile(run, &p->scaling[j], stored, &moments[j]);
        if (storage != GS_FLOAT64)
            gs_convert(gs_packed_run(stored, GS_FLOAT64), GS_TILE_ROWS, storage, target);
        if (storage == GS_FLOAT16 && p->is_first_reading)
            measure_rounding(stored, target, rows, &moments[j]);
    }
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 29;
}

/* Uses several independent chains, so that the multiplications overlap. */
static uint64_t hash_tile(const char *tile, size_t bytes, uint64_t row) {
    enum { CHAINS = 8 }; /* a tile's column in half precision is this many words */
    uint64_t chains[CHAINS] = {0}, words[CHAINS], hash = row;
    for (size_t at = 0; at < bytes; at += sizeof words) {
        memcpy(words, tile + at, sizeof words);
        for (size_t k = 0; k < CHAINS; k++)
            chains[k] = mix(chains[k], words[k]);
    }
    for (size_t k = 0; k < CHAINS; k++)
        hash = mix(hash, chains[k]);
    return hash;
}

static void pack_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const packing *p = context;
    size_t columns = p->table->columns, size = gs_dtypes[p->x->storage].size;
    size_t step = gs_table_task_rows(p->table), end = gs_min((task + 1) * step, p->slice->count);
    gs_column_moments *task_moments = p->by_task + task * columns;
    gs_clear_moments(task_moments, columns);
    uint64_t hash = 0;
    for (size_t row = task * step; row < end; row += GS_TILE_ROWS) {
        char *tile = p->piece + gs_row_start(p->slice->first + row - p->first_row, columns) * size;
        pack_tile(p, row, tile, task_moments);
        hash += p->hash ? hash_tile(tile, gs_tile_bytes(p->x), p->slice->first + row) : 0;
    }
    if (p->hash)
        *p->hash += hash;
}

/* Finds the first value in the slice that is not finite, and fails with its row and column. */
static gs_status report_non_finite(const packing *p, gs_call *call) {
    const gs_table *table = p->table;
    for (size_t row = 0; row < p->slice->count; row++) {
        bool is_checked = !table->row_flags || !table->row_flags[p->slice->first + row];
        for (size_t j = 0; is_checked && j < table->columns; j++) {
            double value;
            gs_convert(gs_run_from(p->runs[j], gs_slice_row_index(p->slice, row)), 1, GS_FLOAT64,
                       &value);
            if (!isfinite(value))
                return GS_FAIL(call, GS_ERROR_VALUE, "X has %s in row %zu, column %zu ('%s')%s",
                               gs_name_non_finite(value),
                               gs_row_number(table->row_numbers, p->slice->first + row),
                               table->column_numbers ? table->column_numbers[j] : j,
                               table->names[j], gs_non_finite_advice(value));
        }
        GS_TRY(gs_poll(call));
    }
    return GS_FAIL(call, GS_ERROR_VALUE, "X changed while it was being read");
}

static gs_status pack_slice(void *context, const gs_table_slice *slice, gs_call *call) {
    packing *p = context;
    size_t columns = p->table->columns;
    size_t tasks = gs_divide_up(slice->count, gs_table_task_rows(p->table));
    p->slice = slice;
    for (size_t j = 0; j < columns; j++)
        p->runs[j] = gs_slice_column(slice, j);
    GS_TRY(gs_parallel(tasks, pack_task, p, call));
    for (size_t task = 0; task < tasks; task++)
        for (size_t j = 0; j < columns; j++) {
            gs_column_moments task_moments = p->by_task[task * columns + j];
            if (isnan(task_moments.nan_check))
                return report_non_finite(p, call);
            gs_add_moments(&p->totals[j], task_moments);
        }
    return GS_OK;
}

static gs_status pack_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    packing *p = context;
    size_t row_bytes = gs_tile_bytes(p->x) / GS_TILE_ROWS;
    p->piece = piece;
    p->first_row = p->start + offset / row_bytes;
    size_t count = gs_min(bytes / row_bytes, p->table->rows - p->first_row);
    return gs_table_visit(p->table, p->first_row, count, pack_slice, p, call);
}

static gs_status pack_on_host(packing *p, gs_arena *arena, gs_call *call) {
    const gs_tiled_matrix *x = p->x;
    size_t tile_bytes = gs_tile_bytes(x);
    size_t piece_rows = gs_min(GS_PIECE_BYTES / tile_bytes, x->tiles) * GS_TILE_ROWS;
    size_t max_tasks = gs_divide_up(piece_rows, gs_table_task_rows(p->table));
    p->by_task = gs_arena_alloc(arena, max_tasks * x->columns, sizeof(gs_column_moments));
    p->runs = gs_arena_alloc(arena, x->columns, sizeof(gs_run));
    GS_TRY(gs_arena_check(arena, call));
    gs_buffer buffer = x->buffer;
    gs_stream stream = {0, x->tiles * tile_bytes, tile_bytes, pack_piece, p};
    return gs_buffer_produce(&buffer, &stream, call);
}

static gs_status pack(packing *p, gs_arena *arena, gs_call *call) {
    GS_TRY(gs_arena_check(arena, call));
    gs_clear_moments(p->totals, p->x->columns);
    if (p->hash || !gs_packs_on_device(p->table))
        return pack_on_host(p, arena, call);
    GS_TRY(gs_pack_on_device(p->x, p->table, p->start, p->scaling, p->totals, p->is_first_reading,
                             call));
    for (size_t j = 0; j < p->x->columns; j++)
        if (isnan(p->totals[j].nan_check)) { /* the host finds the first such value, and fails */
            gs_clear_moments(p->totals, p->x->columns);
            return pack_on_host(p, arena, call);
        }
    return GS_OK;
}

gs_status gs_pack_columns(const gs_tiled_matrix *x, const gs_table *table, size_t first,
                          const gs_scaling *scaling, gs_column_moments *moments, uint64_t *hash,
                          gs_call *call) {
    if (x->columns == 0)
        return GS_OK;
    gs_arena arena = {0};
    _Atomic uint64_t sum = 0;
    packing p = {.x = x,
                 .table = table,
                 .scaling = scaling,
                 .start = first,
                 .totals = moments ? moments : gs_arena_alloc(&arena, x->columns, sizeof *moments),
                 .hash = hash ? &sum : NULL,
                 .is_first_reading = moments != NULL};
    gs_status status = pack(&p, &arena, call);
    if (hash)
        *hash = sum;
    gs_arena_free(&arena);
    return status;
}
