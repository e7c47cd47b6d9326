/* Decides how to cut the rows into chunks and where each chunk lives, then stores and loads
 * them. */
#include "models/glm/data/row_chunks.h"

#include <math.h>
#include <string.h>

#include "base/system.h"
#include "design/interleave.h"
#include "design/unpack.h"

enum {
    /* A chunk takes 1 / DEVICE_CHUNKS of the device's memory. That is large enough to hide the cost
     * of a launch, and small enough that nearly all of the memory can hold data. */
    DEVICE_CHUNKS = 32,
    CPU_CHUNK_BYTES = 256 << 20,
    /* Under a memory limit, a chunk is at least USEFUL_BYTES if four of those fit, and never less
     * than MIN_BYTES. */
    USEFUL_BYTES = 32 << 20,
    MIN_BYTES = 1 << 20,
    /* How much memory is left free, in chunks. It is for temporaries, the driver, and one chunk
     * that another model streams. A model that streams leaves one more, to load the next chunk
     * meanwhile. */
    SPARE_CHUNKS = 2,
    STREAMING_SPARE_CHUNKS = 3,
};

static size_t subtract_or_zero(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

/* The bytes that a row takes on the device, apart from its terms. */
static size_t row_bytes(const gs_glm_design *whole, const gs_row_data *row_data) {
    size_t values = 1 + (row_data->values[GS_DATA_TRIALS] != NULL) +
                    (row_data->scaled_weights != NULL) +
                    (row_data->total_offset ? whole->predictors : 0);
    return gs_glm_tile_bytes(whole) / GS_TILE_ROWS + values * gs_dtypes[whole->compute].size;
}

/* The most temporary memory that a pass needs for a row: its linear predictors, one more value, and
 * three weights for each auxiliary parameter. On OpenCL, sums by level need interleaved rows too.
 */
static size_t scratch_row_bytes(const gs_glm_design *whole) {
    size_t interleaved = whole->terms && whole->device->opencl ? GS_INTERLEAVED_COLUMNS : 0;
    return (whole->predictors + 1 + gs_min(3 * whole->aux_count, GS_MAX_ROW_VECTORS) +
            interleaved) *
           gs_dtypes[whole->compute].size;
}

static size_t chunk_bytes(const gs_device *device, gs_placement placement) {
    if (placement.chunk_bytes)
        return placement.chunk_bytes;
    size_t min_bytes =
        device->opencl ? gs_clamp(placement.memory / 4, MIN_BYTES, USEFUL_BYTES) : USEFUL_BYTES;
    size_t bytes =
        gs_min(device->memory / DEVICE_CHUNKS, gs_max(placement.memory / DEVICE_CHUNKS, min_bytes));
    return gs_min(bytes, device->opencl ? gs_max_buffer_bytes(device) : CPU_CHUNK_BYTES);
}

static gs_glm_design design_of(const gs_glm_design *whole, size_t rows) {
    gs_glm_design design = *whole;
    design.rows = rows;
    design.tiles = gs_divide_up(rows, GS_TILE_ROWS);
    return design;
}

/* How many chunks stay on the device, if the data takes `bytes` in all. On the CPU, only data in a
 * file can stream. There, a file that `is_large` beside the available memory streams entirely,
 * which leaves the memory to the system's file cache. */
static size_t count_resident(const gs_row_chunks *chunks, const gs_device *device,
                             gs_placement placement, size_t bytes, size_t bytes_per_chunk,
                             bool is_large) {
    if (!device->opencl && (placement.origin == GS_IN_MEMORY || is_large))
        return placement.origin == GS_IN_MEMORY ? chunks->count : 0;
    size_t memory = gs_min(device->memory, placement.memory),
           chunk_size = chunk_bytes(device, placement);
    size_t free_bytes = subtract_or_zero(memory, device->bytes_in_use);
    if (bytes + SPARE_CHUNKS * gs_min(chunk_size, memory / DEVICE_CHUNKS) <= free_bytes)
        return chunks->count;
    size_t fitting = subtract_or_zero(free_bytes, STREAMING_SPARE_CHUNKS * chunk_size) /
                     gs_max(bytes_per_chunk, 1);
    return gs_min(fitting, chunks->count - 1);
}

/* Other programs may hold some of the device's memory, which shows only when an allocation
 * fails. */
static gs_status allocate_resident(gs_row_chunks *chunks, const gs_row_data *row_data,
                                   bool may_stream, gs_call *call) {
    for (size_t k = 0; k < chunks->resident; k++) {
        gs_status status = gs_design_allocate(&chunks->designs[k], row_data, call);
        if (status == GS_OK)
            continue;
        if (status != GS_ERROR_MEMORY || !may_stream)
            return status;
        chunks->resident = subtract_or_zero(k, STREAMING_SPARE_CHUNKS);
        for (size_t spare = chunks->resident; spare <= k; spare++)
            gs_design_release(&chunks->designs[spare]);
    }
    return GS_OK;
}

static gs_status allocate_on_host(gs_glm_design *design, gs_call *call) {
    gs_device *cpu;
    GS_TRY(gs_cpu_device(&cpu, call));
    return gs_buffer_allocate(&design->x, cpu, design->tiles * gs_glm_tile_bytes(design), call);
}

static gs_status keep_file(gs_row_chunks *chunks, const gs_table *table,
                           const gs_row_data *row_data, gs_arena *arena, gs_call *call) {
    gs_run *runs = gs_arena_alloc(arena, table->columns, sizeof *runs);
    const char **names = gs_arena_alloc(arena, table->columns, sizeof *names);
    int64_t *selected_rows =
        table->selected_rows ? gs_arena_alloc_raw(arena, table->rows, sizeof *selected_rows) : NULL;
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < table->columns; j++) {
        runs[j] = table->runs[j];
        names[j] = table->names[j];
    }
    chunks->file = *table;
    chunks->file.runs = runs;
    chunks->file.names = names;
    chunks->file.selected_rows = selected_rows ? memcpy(selected_rows, table->selected_rows,
                                                        table->rows * sizeof *selected_rows)
                                               : NULL;
    chunks->file.row_numbers = row_data->row_numbers;
    return GS_OK;
}

static gs_status lay_out(gs_row_chunks *chunks, const gs_glm_design *whole, const gs_table *table,
                         const gs_terms_input *terms, const gs_row_data *row_data,
                         gs_placement placement, gs_arena *arena, gs_call *call) {
    const gs_device *device = whole->device;
    size_t stored_bytes =
        row_bytes(whole, row_data) + gs_term_row_bytes(terms, whole->rows, whole->compute, device);
    size_t tile_bytes = GS_TILE_ROWS * gs_max(stored_bytes, scratch_row_bytes(whole));
    size_t count =
        gs_divide_up(whole->tiles, gs_max(chunk_bytes(device, placement) / tile_bytes, 1));
    chunks->rows = gs_divide_up(whole->tiles, count) * GS_TILE_ROWS;
    chunks->designs = gs_arena_alloc(arena, count, sizeof *chunks->designs);
    chunks->terms = whole->terms ? gs_arena_alloc(arena, count, sizeof *chunks->terms) : NULL;
    chunks->hashes = gs_arena_alloc(arena, count, sizeof *chunks->hashes);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t first = 0; first < whole->rows; first += chunks->rows)
        chunks->designs[chunks->count++] =
            design_of(whole, gs_min(chunks->rows, whole->rows - first));

    bool is_file = placement.origin != GS_IN_MEMORY;
    size_t bytes = whole->rows * stored_bytes;
    bool is_large = is_file && bytes > gs_available_memory() / 2;
    chunks->resident =
        count_resident(chunks, device, placement, bytes, chunks->rows * stored_bytes, is_large);
    GS_TRY(allocate_resident(chunks, row_data, is_file || device->opencl, call));
    if (is_file && chunks->resident < chunks->count) {
        GS_TRY(keep_file(chunks, table, row_data, arena, call));
        chunks->file.drops_pages =
            placement.origin == GS_IN_SHARED_FILE && (is_large || !device->opencl);
        return GS_OK;
    }
    for (size_t k = chunks->resident; k < chunks->count; k++)
        GS_TRY(allocate_on_host(&chunks->designs[k], call));
    return GS_OK;
}

static void describe_column(gs_scaling *column, gs_column_moments total, double rows) {
    if (rows == 0)
        total = (gs_column_moments){.min = column->centre, .max = column->centre};
    rows = fmax(rows, 1);
    double mean = total.sum / rows, variance = fmax(total.squares / rows - mean * mean, 0);
    double bias = total.errors / rows, covariance = total.error_products / rows - bias * mean;
    column->min = total.min;
    column->max = total.max;
    column->half_radius =
        fmax(fabs(total.min / 2 - column->centre / 2), fabs(total.max / 2 - column->centre / 2));
    column->stored_mean = mean;
    column->stored_sd = sqrt(variance);
    column->rounding = total.error_squares / rows;
    column->linear_rounding = bias * bias + (variance > 0 ? covariance * covariance / variance : 0);
}

/* A chunk that stays in its file is also packed, into `scratch`, to check its values and sum its
 * moments. */
static gs_status pack_all(gs_row_chunks *chunks, const gs_table *table, gs_scaling *scaling,
                          gs_buffer scratch, gs_column_moments *moments, gs_call *call) {
    gs_column_moments *totals = moments + table->columns;
    gs_clear_moments(totals, table->columns);
    for (size_t k = 0; k < chunks->count; k++) {
        gs_tiled_matrix x = gs_glm_x(&chunks->designs[k]);
        uint64_t *hash = x.buffer.handle ? NULL : &chunks->hashes[k];
        x.buffer = hash ? scratch : x.buffer;
        GS_TRY(gs_pack_columns(&x, table, k * chunks->rows, scaling, moments, hash, call));
        for (size_t j = 0; j < table->columns; j++)
            gs_add_moments(&totals[j], moments[j]);
    }
    for (size_t j = 0; j < table->columns; j++)
        describe_column(&scaling[j], totals[j], (double)chunks->scaled_rows);
    return GS_OK;
}

static gs_status store_columns(gs_row_chunks *chunks, const gs_glm_design *whole,
                               const gs_table *table, gs_scaling *scaling, gs_call *call) {
    gs_glm_design scratch = design_of(whole, chunks->rows);
    gs_arena arena = {0};
    gs_column_moments *moments = gs_arena_alloc(&arena, 2 * table->columns, sizeof *moments);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK && chunks->file.runs)
        status = allocate_on_host(&scratch, call);
    if (status == GS_OK)
        status = gs_guess_scaling(table, scaling, call);
    if (status == GS_OK)
        status = pack_all(chunks, table, scaling, scratch.x, moments, call);
    if (status == GS_OK && chunks->scaled_rows &&
        gs_adjust_scales(scaling, table->columns, whole->storage))
        status = pack_all(chunks, table, scaling, scratch.x, moments, call);
    gs_buffer_release(&scratch.x);
    gs_arena_free(&arena);
    return status;
}

/* Leaves only the dense columns in the table's count and names. */
static gs_status select_dense(gs_table *table, const gs_terms *terms, gs_arena *arena,
                              gs_call *call) {
    const char **names = gs_arena_alloc(arena, terms->dense_count, sizeof *names);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < terms->dense_count; j++)
        names[j] = table->names[terms->dense_columns[j]];
    table->names = names;
    table->column_numbers = terms->dense_columns;
    table->columns = terms->dense_count;
    return GS_OK;
}

static gs_status store_terms(gs_row_chunks *chunks, size_t k, const gs_table *table,
                             const gs_terms_input *input, gs_call *call) {
    gs_glm_design *design = &chunks->designs[k];
    gs_stored_terms *stored = &chunks->terms[k];
    design->stored_terms = stored;
    GS_TRY(gs_store_terms(stored, design->terms, input, table, k * chunks->rows, design->rows,
                          design->compute, design->device->opencl != NULL, call));
    if (!design->device->opencl || k >= chunks->resident)
        return GS_OK;
    gs_stored_terms on_host = *stored;
    gs_status status = gs_upload_terms(stored, &on_host, design->device, call);
    gs_release_terms(&on_host);
    return status;
}

gs_status gs_row_chunks_init(gs_row_chunks *chunks, const gs_glm_design *whole,
                             const gs_table *table, const gs_terms_input *terms,
                             const gs_row_data *row_data, gs_placement placement,
                             gs_scaling *scaling, gs_arena *arena, gs_call *call) {
    *chunks = (gs_row_chunks){.scaled_rows = table->rows, .dense_scaling = scaling};
    for (size_t row = 0; table->row_flags && row < table->rows; row++)
        chunks->scaled_rows -= table->row_flags[row] != 0;
    gs_table dense = *table;
    if (whole->terms) {
        chunks->dense_scaling = gs_arena_alloc(arena, whole->terms->dense_count, sizeof *scaling);
        GS_TRY(select_dense(&dense, whole->terms, arena, call));
    }
    GS_TRY(lay_out(chunks, whole, &dense, terms, row_data, placement, arena, call));
    for (size_t k = 0; k < chunks->resident; k++) {
        gs_row_data chunk_data = gs_row_data_from(*row_data, whole, k * chunks->rows);
        GS_TRY(gs_pack_row_data(&chunks->designs[k], &chunk_data, call));
    }
    if (dense.columns)
        GS_TRY(store_columns(chunks, whole, chunks->file.runs ? &chunks->file : &dense,
                             chunks->dense_scaling, call));

    /* The terms come last, because packing the dense columns resets the rows' GS_ROW_BAD_X. */
    for (size_t j = 0; whole->terms && j < dense.columns; j++)
        scaling[whole->terms->dense_columns[j]] = chunks->dense_scaling[j];
    for (size_t k = 0; whole->terms && k < chunks->count; k++)
        GS_TRY(store_terms(chunks, k, table, terms, call));
    return GS_OK;
}

void gs_row_chunks_release(gs_row_chunks *chunks) {
    for (size_t k = 0; k < chunks->count; k++) {
        gs_design_release(&chunks->designs[k]);
        if (chunks->terms)
            gs_release_terms(&chunks->terms[k]);
    }
}

static gs_status load_from_file(const gs_row_chunks *chunks, size_t chunk, gs_glm_design *slot,
                                gs_call *call) {
    size_t first = chunk * chunks->rows;
    uint64_t hash = 0;
    gs_tiled_matrix x = gs_glm_x(slot);
    GS_TRY(gs_pack_columns(&x, &chunks->file, first, chunks->dense_scaling, NULL, &hash, call));
    if (hash == chunks->hashes[chunk])
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE,
                   "X has changed between rows %zu and %zu since the model was made, and the model "
                   "streams it from its file; make the model again",
                   gs_row_number(chunks->file.row_numbers, first),
                   gs_row_number(chunks->file.row_numbers, first + slot->rows - 1));
}

gs_status gs_row_chunks_load(const gs_row_chunks *chunks, size_t chunk, const gs_row_data *row_data,
                             gs_glm_design *slot, gs_call *call) {
    GS_TRY(gs_pack_row_data(slot, row_data, call));
    const gs_buffer *packed = &chunks->designs[chunk].x;
    return packed->handle ? gs_buffer_upload(&slot->x, packed->handle, packed->bytes, call)
                          : load_from_file(chunks, chunk, slot, call);
}

/* The rows are packed and then unpacked, so that they are rounded just as in a pass. */
static gs_status read_from_file(const gs_row_chunks *chunks, const gs_scaling *scaling,
                                size_t first, size_t count, double *values, gs_call *call) {
    gs_glm_design design = design_of(&chunks->designs[chunks->count - 1], count);
    gs_table table = chunks->file;
    table.rows = first + count;
    gs_status status = allocate_on_host(&design, call);
    gs_tiled_matrix x = gs_glm_x(&design);
    if (status == GS_OK)
        status = gs_pack_columns(&x, &table, first, scaling, NULL, NULL, call);
    if (status == GS_OK)
        status = gs_unpack_columns(&x, scaling, 0, count, values, call);
    gs_buffer_release(&design.x);
    return status;
}

gs_status gs_row_chunks_read_dense(const gs_row_chunks *chunks, size_t first, size_t count,
                                   double *values, gs_call *call) {
    const gs_scaling *scaling = chunks->dense_scaling;
    for (size_t row = first, rows; row < first + count; row += rows) {
        const gs_glm_design *design = &chunks->designs[row / chunks->rows];
        size_t skipped = row % chunks->rows;
        double *out = values + (row - first) * gs_glm_dense_count(design);
        rows = gs_min(design->rows - skipped, first + count - row);
        gs_tiled_matrix x = gs_glm_x(design);
        GS_TRY(x.buffer.handle ? gs_unpack_columns(&x, scaling, skipped, rows, out, call)
                               : read_from_file(chunks, scaling, row, rows, out, call));
    }
    return GS_OK;
}

static gs_status read_with_terms(const gs_row_chunks *chunks, const gs_scaling *scaling,
                                 size_t first, size_t count, double *values, gs_arena *arena,
                                 gs_call *call) {
    const gs_terms *terms = chunks->designs[0].terms;
    for (size_t row = first, rows; row < first + count; row += rows) {
        const gs_stored_terms *stored = &chunks->terms[row / chunks->rows];
        rows = gs_min(stored->rows - row % chunks->rows, first + count - row);
        GS_TRY(gs_unpack_terms(stored, scaling, row % chunks->rows, rows,
                               values + (row - first) * terms->columns, call));
    }
    double *dense = gs_arena_alloc_raw(arena, count * terms->dense_count, sizeof *dense);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_row_chunks_read_dense(chunks, first, count, dense, call));
    for (size_t row = 0; row < count; row++)
        for (size_t j = 0; j < terms->dense_count; j++)
            values[row * terms->columns + terms->dense_columns[j]] = *dense++;
    return GS_OK;
}

gs_status gs_row_chunks_read(const gs_row_chunks *chunks, const gs_scaling *scaling, size_t first,
                             size_t count, double *values, gs_call *call) {
    if (!chunks->terms)
        return gs_row_chunks_read_dense(chunks, first, count, values, call);
    gs_arena arena = {0};
    gs_status status = read_with_terms(chunks, scaling, first, count, values, &arena, call);
    gs_arena_free(&arena);
    return status;
}
