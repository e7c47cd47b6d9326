/* Gives a copy of a model the rows' folds, on the host and in each resident chunk. */
#include "models/glm/folds.h"

gs_status gs_glm_with_folds(const gs_glm *model, const int64_t *numbers, size_t count, gs_glm *copy,
                            gs_call *call) {
    *copy = *model;
    copy->arena = (gs_arena){0};
    copy->shares_chunks = true;
    copy->subsample = NULL;
    copy->subsample_rows = model->design.rows;
    gs_row_chunks *chunks = &copy->chunks;
    chunks->count = 0;
    chunks->designs = gs_arena_alloc(&copy->arena, model->chunks.count, sizeof *chunks->designs);
    copy->row_data.folds = gs_arena_doubles(&copy->arena, model->design.tiles * GS_TILE_ROWS);
    GS_TRY(gs_arena_check(&copy->arena, call));
    for (; chunks->count < model->chunks.count; chunks->count++) {
        chunks->designs[chunks->count] = model->chunks.designs[chunks->count];
        chunks->designs[chunks->count].folds = (gs_buffer){0};
    }
    for (size_t row = 0; row < model->design.rows; row++) {
        int64_t number = numbers[row];
        if (number < 0 || (size_t)number >= gs_min(count, GS_MAX_FOLDS + 1))
            return GS_FAIL(call, GS_ERROR_VALUE, "the fold of row %zu is out of range", row);
        copy->row_data.folds[row] = (double)number + 1;
    }
    for (size_t k = 0; k < chunks->resident; k++) {
        gs_glm_design *design = &chunks->designs[k];
        gs_row_data row_data = gs_row_data_from(copy->row_data, design, k * chunks->rows);
        GS_TRY(gs_glm_allocate_rows(design, 1, &design->folds, call));
        GS_TRY(gs_pack_folds(design, &row_data, call));
    }
    return GS_OK;
}
