#include "models/glm/data/row_chunks.h"

#include <math.h>
#include <string.h>

#include "base/system.h"
#include "design/unpack.h"

enum {
    /* A block is this share of the device: long enough to hide a launch, and short enough that
     * nearly all of the device holds data. */
    DEVICE_BLOCKS = 32,
    CPU_BLOCK_BYTES = 256 << 20,
    /* Under the caller's limit, a block keeps the first size if four fit, and always the second. */
    USEFUL_BYTES = 32 << 20,
    MIN_BYTES = 1 << 20,
    /* Blocks' worth that is left free: for temporaries, the driver and one block that another model
     * streams, and for a second to load meanwhile. */
    SPARE_BLOCKS = 2,
    STREAMING_SPARE_BLOCKS = 3,
};

static size_t less(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

/* What a row takes on the device. */
static size_t row_bytes(const gs_glm_design *whole, const gs_sides *sides) {
    size_t values = 1 + (sides->values[GS_SIDE_TRIALS] != NULL) + (sides->multipliers != NULL) +
                    (sides->shifts ? whole->predictors : 0);
    return gs_glm_tile_bytes(whole) / GS_TILE_ROWS + values * gs_dtypes[whole->compute].size;
}

/* The most that a pass needs for a row besides: its predictors, and three vectors for each extra.
 */
static size_t scratch_row_bytes(const gs_glm_design *whole) {
    return (whole->predictors + 1 + gs_min(3 * whole->extras, GS_MAX_ROW_VECTORS)) *
           gs_dtypes[whole->compute].size;
}

static size_t block_bytes(const gs_device *device, gs_placement placement) {
    if (placement.block_bytes)
        return placement.block_bytes;
    size_t least =
        device->opencl ? gs_clamp(placement.memory / 4, MIN_BYTES, USEFUL_BYTES) : USEFUL_BYTES;
    size_t bytes =
        gs_min(device->memory / DEVICE_BLOCKS, gs_max(placement.memory / DEVICE_BLOCKS, least));
    return gs_min(bytes, device->opencl ? gs_largest_buffer(device) : CPU_BLOCK_BYTES);
}

static gs_glm_design design_of(const gs_glm_design *whole, size_t rows) {
    gs_glm_design design = *whole;
    design.rows = rows;
    design.tiles = gs_divide_up(rows, GS_TILE_ROWS);
    return design;
}

/* For `bytes` in all, and `each` in a block. On the CPU only a file has anywhere else to be. Unless
 * it is small beside the memory, all of it stays there, and the memory is left to the system's
 * cache. */
static size_t count_resident(const gs_blocks *blocks, const gs_device *device,
                             gs_placement placement, size_t bytes, size_t each, bool is_large) {
    if (!device->opencl && (placement.origin == GS_IN_MEMORY || is_large))
        return placement.origin == GS_IN_MEMORY ? blocks->count : 0;
    size_t memory = gs_min(device->memory, placement.memory),
           block = block_bytes(device, placement);
    size_t room = less(memory, device->bytes_in_use);
    if (bytes + SPARE_BLOCKS * gs_min(block, memory / DEVICE_BLOCKS) <= room)
        return blocks->count;
    size_t fitting = less(room, STREAMING_SPARE_BLOCKS * block) / gs_max(each, 1);
    return gs_min(fitting, blocks->count - 1);
}

/* Other programs may hold some of the device, which shows only when an allocation fails. */
static gs_status allocate_resident(gs_blocks *blocks, const gs_sides *sides, bool may_stream,
                                   gs_call *call) {
    for (size_t k = 0; k < blocks->resident; k++) {
        gs_status status = gs_design_allocate(&blocks->designs[k], sides, call);
        if (status == GS_OK)
            continue;
        if (status != GS_ERROR_MEMORY || !may_stream)
            return status;
        blocks->resident = less(k, STREAMING_SPARE_BLOCKS);
        for (size_t spare = blocks->resident; spare <= k; spare++)
            gs_design_release(&blocks->designs[spare]);
    }
    return GS_OK;
}

static gs_status allocate_on_host(gs_glm_design *design, gs_call *call) {
    gs_device *cpu;
    GS_TRY(gs_cpu_device(&cpu, call));
    return gs_buffer_allocate(&design->x, cpu, design->tiles * gs_glm_tile_bytes(design), call);
}

static gs_status keep_file(gs_blocks *blocks, const gs_table *table, const gs_sides *sides,
                           gs_arena *arena, gs_call *call) {
    gs_run *runs = gs_arena_take(arena, table->columns, sizeof *runs);
    const char **names = gs_arena_take(arena, table->columns, sizeof *names);
    int64_t *picks = table->picks ? gs_arena_take_raw(arena, table->rows, sizeof *picks) : NULL;
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < table->columns; j++) {
        runs[j] = table->runs[j];
        names[j] = table->names[j];
    }
    blocks->file = *table;
    blocks->file.runs = runs;
    blocks->file.names = names;
    blocks->file.picks = picks ? memcpy(picks, table->picks, table->rows * sizeof *picks) : NULL;
    blocks->file.row_numbers = sides->row_numbers;
    return GS_OK;
}

static gs_status lay_out(gs_blocks *blocks, const gs_glm_design *whole, const gs_table *table,
                         const gs_sides *sides, gs_placement placement, gs_arena *arena,
                         gs_call *call) {
    const gs_device *device = whole->device;
    size_t tile_bytes = GS_TILE_ROWS * gs_max(row_bytes(whole, sides), scratch_row_bytes(whole));
    size_t count =
        gs_divide_up(whole->tiles, gs_max(block_bytes(device, placement) / tile_bytes, 1));
    blocks->rows = gs_divide_up(whole->tiles, count) * GS_TILE_ROWS;
    blocks->designs = gs_arena_take(arena, count, sizeof *blocks->designs);
    blocks->hashes = gs_arena_take(arena, count, sizeof *blocks->hashes);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t first = 0; first < whole->rows; first += blocks->rows)
        blocks->designs[blocks->count++] =
            design_of(whole, gs_min(blocks->rows, whole->rows - first));

    bool is_file = placement.origin != GS_IN_MEMORY;
    size_t bytes = whole->rows * row_bytes(whole, sides);
    bool is_large = is_file && bytes > gs_available_memory() / 2;
    blocks->resident = count_resident(blocks, device, placement, bytes,
                                      blocks->rows * row_bytes(whole, sides), is_large);
    GS_TRY(allocate_resident(blocks, sides, is_file || device->opencl, call));
    if (is_file && blocks->resident < blocks->count) {
        GS_TRY(keep_file(blocks, table, sides, arena, call));
        blocks->file.forgets_pages =
            placement.origin == GS_IN_SHARED_FILE && (is_large || !device->opencl);
        return GS_OK;
    }
    for (size_t k = blocks->resident; k < blocks->count; k++)
        GS_TRY(allocate_on_host(&blocks->designs[k], call));
    return GS_OK;
}

static void describe_column(gs_scaling *column, gs_column_moments total, double rows) {
    if (rows == 0)
        total = (gs_column_moments){.least = column->centre, .most = column->centre};
    rows = fmax(rows, 1);
    double mean = total.sum / rows, variance = fmax(total.squares / rows - mean * mean, 0);
    double bias = total.errors / rows, covariance = total.error_products / rows - bias * mean;
    column->least = total.least;
    column->most = total.most;
    column->reach =
        fmax(fabs(total.least / 2 - column->centre / 2), fabs(total.most / 2 - column->centre / 2));
    column->stored_mean = mean;
    column->stored_sd = sqrt(variance);
    column->rounding = total.error_squares / rows;
    column->linear_rounding = bias * bias + (variance > 0 ? covariance * covariance / variance : 0);
}

/* A block that stays in the file is packed too, into `scratch`, to check it and to sum it. */
static gs_status pack_all(gs_blocks *blocks, const gs_table *table, gs_scaling *scaling,
                          gs_buffer scratch, gs_column_moments *moments, gs_call *call) {
    gs_column_moments *totals = moments + table->columns;
    gs_clear_moments(totals, table->columns);
    for (size_t k = 0; k < blocks->count; k++) {
        gs_glm_design design = blocks->designs[k];
        uint64_t *hash = design.x.handle ? NULL : &blocks->hashes[k];
        design.x = hash ? scratch : design.x;
        GS_TRY(gs_pack_columns(&design, table, k * blocks->rows, scaling, moments, hash, call));
        for (size_t j = 0; j < table->columns; j++)
            gs_add_moments(&totals[j], moments[j]);
    }
    for (size_t j = 0; j < table->columns; j++)
        describe_column(&scaling[j], totals[j], (double)blocks->scaled_rows);
    return GS_OK;
}

static gs_status store_columns(gs_blocks *blocks, const gs_glm_design *whole, const gs_table *table,
                               gs_scaling *scaling, gs_call *call) {
    gs_glm_design scratch = design_of(whole, blocks->rows);
    gs_arena arena = {0};
    gs_column_moments *moments = gs_arena_take(&arena, 2 * table->columns, sizeof *moments);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK && blocks->file.runs)
        status = allocate_on_host(&scratch, call);
    if (status == GS_OK)
        status = gs_guess_scaling(table, scaling, call);
    if (status == GS_OK)
        status = pack_all(blocks, table, scaling, scratch.x, moments, call);
    if (status == GS_OK && blocks->scaled_rows &&
        gs_mend_scaling(scaling, table->columns, whole->storage))
        status = pack_all(blocks, table, scaling, scratch.x, moments, call);
    gs_buffer_release(&scratch.x);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_blocks_init(gs_blocks *blocks, const gs_glm_design *whole, const gs_table *table,
                         const gs_sides *sides, gs_placement placement, gs_scaling *scaling,
                         gs_arena *arena, gs_call *call) {
    *blocks = (gs_blocks){.scaled_rows = table->rows};
    for (size_t row = 0; table->row_flags && row < table->rows; row++)
        blocks->scaled_rows -= table->row_flags[row] != 0;
    GS_TRY(lay_out(blocks, whole, table, sides, placement, arena, call));
    for (size_t k = 0; k < blocks->resident; k++) {
        gs_sides own = gs_sides_from(*sides, whole, k * blocks->rows);
        GS_TRY(gs_pack_sides(&blocks->designs[k], &own, call));
    }
    table = blocks->file.runs ? &blocks->file : table;
    return table->columns ? store_columns(blocks, whole, table, scaling, call) : GS_OK;
}

void gs_blocks_release(gs_blocks *blocks) {
    for (size_t k = 0; k < blocks->count; k++)
        gs_design_release(&blocks->designs[k]);
}

static gs_status load_from_file(const gs_blocks *blocks, size_t block, const gs_scaling *scaling,
                                gs_glm_design *slot, gs_call *call) {
    size_t first = block * blocks->rows;
    uint64_t hash = 0;
    GS_TRY(gs_pack_columns(slot, &blocks->file, first, scaling, NULL, &hash, call));
    if (hash == blocks->hashes[block])
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE,
                   "X has changed between rows %zu and %zu since the model was made, and the model "
                   "streams it from its file; make the model again",
                   gs_row_number(blocks->file.row_numbers, first),
                   gs_row_number(blocks->file.row_numbers, first + slot->rows - 1));
}

gs_status gs_blocks_load(const gs_blocks *blocks, size_t block, const gs_sides *sides,
                         const gs_scaling *scaling, gs_glm_design *slot, gs_call *call) {
    GS_TRY(gs_pack_sides(slot, sides, call));
    const gs_buffer *packed = &blocks->designs[block].x;
    return packed->handle ? gs_buffer_upload(&slot->x, packed->handle, packed->bytes, call)
                          : load_from_file(blocks, block, scaling, slot, call);
}

/* The rows are packed first, so that they are rounded as a pass sees them. */
static gs_status read_from_file(const gs_blocks *blocks, const gs_scaling *scaling, size_t first,
                                size_t count, double *values, gs_call *call) {
    gs_glm_design design = design_of(&blocks->designs[blocks->count - 1], count);
    gs_table table = blocks->file;
    table.rows = first + count;
    gs_status status = allocate_on_host(&design, call);
    if (status == GS_OK)
        status = gs_pack_columns(&design, &table, first, scaling, NULL, NULL, call);
    if (status == GS_OK)
        status = gs_unpack_columns(&design, scaling, 0, count, values, call);
    gs_buffer_release(&design.x);
    return status;
}

gs_status gs_blocks_read(const gs_blocks *blocks, const gs_scaling *scaling, size_t first,
                         size_t count, double *values, gs_call *call) {
    for (size_t row = first, rows; row < first + count; row += rows) {
        const gs_glm_design *design = &blocks->designs[row / blocks->rows];
        size_t skipped = row % blocks->rows;
        double *out = values + (row - first) * design->columns;
        rows = gs_min(design->rows - skipped, first + count - row);
        GS_TRY(design->x.handle ? gs_unpack_columns(design, scaling, skipped, rows, out, call)
                                : read_from_file(blocks, scaling, row, rows, out, call));
    }
    return GS_OK;
}
