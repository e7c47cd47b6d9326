#include "models/glm/subsample.h"

#include <string.h>

enum {
    THINNING = 32,
    MAX_BYTES = 64 << 20,
    DEVICE_SHARE = 256, /* of the memory, at most: well within what the blocks leave free */
    MIN_TILES = 4,
    ROWS_PER_PARAMETER = 100,
    MIN_WORK = 16 << 20,
};

bool gs_is_worth_sampling(const gs_glm_design *design, size_t sample_rows) {
    return !gs_has_wall(design->family) && design->columns > 0 &&
           design->rows * (design->columns + GS_ROW_COST) >= MIN_WORK &&
           sample_rows >= ROWS_PER_PARAMETER * gs_glm_stored_size(design) &&
           sample_rows <= design->rows / 8;
}

/* One whole tile of each stretch, at a place that falls in with no period of the rows. */
static size_t first_row_of(const gs_glm_design *design, size_t number, size_t count) {
    size_t stretch = (design->rows / GS_TILE_ROWS) / count;
    return (number * stretch + (size_t)(gs_golden_share(number) * (double)stretch)) * GS_TILE_ROWS;
}

static gs_status make_sample(gs_glm *model, gs_glm_input input, size_t tiles, gs_arena *arena,
                             gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t rows = tiles * GS_TILE_ROWS;
    int64_t *picks = gs_arena_take_raw(arena, rows, sizeof *picks);
    gs_run runs[GS_SIDE_COUNT];
    for (gs_side_name name = 0; name < GS_SIDE_COUNT; name++) {
        if (!input.sides[name])
            continue;
        size_t width = gs_side_width(design, name), size = GS_TILE_ROWS * width;
        double *values = gs_arena_take_raw(arena, tiles * size, sizeof *values);
        GS_TRY(gs_arena_check(arena, call));
        for (size_t k = 0; k < tiles; k++)
            memcpy(values + k * size,
                   model->sides.values[name] + first_row_of(design, k, tiles) * width,
                   size * sizeof *values);
        runs[name] = gs_packed_run(values, GS_FLOAT64);
        input.sides[name] = &runs[name];
    }
    model->sample = gs_arena_take(&model->arena, 1, sizeof *model->sample);
    GS_TRY(gs_arena_check(arena->refused ? arena : &model->arena, call));
    for (size_t k = 0; k < tiles; k++)
        for (size_t i = 0, first = first_row_of(design, k, tiles); i < GS_TILE_ROWS; i++)
            picks[k * GS_TILE_ROWS + i] =
                input.x.picks ? input.x.picks[first + i] : (int64_t)(first + i);
    input.x.rows = model->sample_rows = rows;
    input.x.picks = picks;
    input.x.row_numbers = NULL;
    input.x.forgets_pages = model->blocks.file.forgets_pages;
    input.placement = NULL;
    input.is_part = true;
    return gs_glm_hold(model->sample, &input, call);
}

gs_status gs_glm_take_sample(gs_glm *model, const gs_glm_input *input, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t limit = design->device->opencl && input->placement ? input->placement->memory : SIZE_MAX;
    size_t bytes = gs_min(MAX_BYTES, gs_min(design->device->memory, limit) / DEVICE_SHARE);
    size_t tiles = gs_min(design->rows / GS_TILE_ROWS / THINNING,
                          bytes / gs_max(gs_glm_tile_bytes(design), 1));
    model->sample_rows = design->rows;
    bool is_wanted = input->is_part
                         ? tiles >= MIN_TILES && design->columns > 0 && !gs_has_wall(design->family)
                         : gs_is_worth_sampling(design, tiles * GS_TILE_ROWS);
    if (!is_wanted || input->x.array)
        return GS_OK;
    gs_arena arena = {0};
    gs_status status = make_sample(model, *input, tiles, &arena, call);
    gs_arena_free(&arena);
    return status;
}
