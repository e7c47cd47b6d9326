/* Decides whether a model gets a subsample, and selects its rows. */
#include "models/glm/subsample.h"

#include <stdlib.h>
#include <string.h>

enum {
    THINNING = 32,
    MAX_BYTES = 64 << 20,
    /* The subsample takes at most 1 / DEVICE_FRACTION of the device's memory, which is well within
     * what the row chunks leave free. */
    DEVICE_FRACTION = 256,
    MIN_TILES = 4,
    ROWS_PER_PARAMETER = 100,
    MIN_WORK = 16 << 20,
};

bool gs_is_worth_subsampling(const gs_glm_design *design, size_t subsample_rows) {
    return !gs_has_boundary(design->family) && design->columns > 0 &&
           design->rows * (design->columns + GS_ROW_COST) >= MIN_WORK &&
           subsample_rows >= ROWS_PER_PARAMETER * gs_glm_standardized_size(design) &&
           subsample_rows <= design->rows / 8;
}

/* The rows are cut into `count` stretches, and one whole tile is taken from each. Its position in
 * the stretch is irregular, so that it cannot line up with a periodic pattern in the data. */
static size_t first_row_of(const gs_glm_design *design, size_t number, size_t count) {
    size_t stretch = (design->rows / GS_TILE_ROWS) / count;
    return (number * stretch + (size_t)(gs_golden_fraction(number) * (double)stretch)) *
           GS_TILE_ROWS;
}

gs_status gs_select_subsample(gs_glm_input *input, const gs_glm_design *design,
                              const gs_row_data *row_data, size_t tiles, gs_arena *arena,
                              gs_call *call) {
    size_t rows = tiles * GS_TILE_ROWS;
    int64_t *selected_rows = gs_arena_alloc_raw(arena, rows, sizeof *selected_rows);
    size_t *tile_rows = gs_arena_alloc_raw(arena, tiles, sizeof *tile_rows);
    gs_run *runs = gs_arena_alloc(arena, GS_DATA_COUNT, sizeof *runs);
    GS_TRY(gs_arena_check(arena, call));
    for (gs_data_name name = 0; name < GS_DATA_COUNT; name++) {
        if (!input->row_data[name])
            continue;
        size_t width = gs_data_width(design, name), size = GS_TILE_ROWS * width;
        double *values = gs_arena_alloc_raw(arena, tiles * size, sizeof *values);
        GS_TRY(gs_arena_check(arena, call));
        for (size_t k = 0; k < tiles; k++)
            memcpy(values + k * size,
                   row_data->values[name] + first_row_of(design, k, tiles) * width,
                   size * sizeof *values);
        runs[name] = gs_packed_run(values, GS_FLOAT64);
        input->row_data[name] = &runs[name];
    }
    for (size_t k = 0; k < tiles; k++)
        for (size_t i = 0, first = first_row_of(design, k, tiles); i < GS_TILE_ROWS; i++)
            selected_rows[k * GS_TILE_ROWS + i] =
                input->x.selected_rows ? input->x.selected_rows[first + i] : (int64_t)(first + i);
    for (size_t k = 0; k < tiles; k++)
        tile_rows[k] = first_row_of(design, k, tiles);
    input->terms.tile_rows = tile_rows;
    input->x.rows = rows;
    input->x.selected_rows = selected_rows;
    input->x.row_numbers = NULL;
    input->placement = NULL;
    input->is_shard = true;
    return GS_OK;
}

size_t gs_subsample_tiles(const gs_glm_design *design, const gs_glm_input *input) {
    size_t limit = design->device->opencl && input->placement ? input->placement->memory : SIZE_MAX;
    size_t bytes = gs_min(MAX_BYTES, gs_min(design->device->memory, limit) / DEVICE_FRACTION);
    size_t term_bytes =
        gs_term_row_bytes(&input->terms, design->rows, design->compute, design->device);
    size_t tile_bytes = gs_glm_tile_bytes(design) + GS_TILE_ROWS * term_bytes;
    size_t tiles = gs_min(design->rows / GS_TILE_ROWS / THINNING, bytes / gs_max(tile_bytes, 1));
    bool is_wanted = input->is_shard ? tiles >= MIN_TILES && design->columns > 0 &&
                                           !gs_has_boundary(design->family)
                                     : gs_is_worth_subsampling(design, tiles * GS_TILE_ROWS);
    return is_wanted && !getenv("GPUSTAT_TEST_NO_SUBSAMPLE") ? tiles : 0;
}
