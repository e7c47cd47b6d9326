/* Makes a dense design of the selected columns, and forms its information. */
#include "models/glm/rows/selection.h"

#include <string.h>

#include "backend/cpu/threads.h"
#include "models/glm/passes/passes.h"

typedef struct {
    const gs_glm_design *design;
    gs_selection selection;
    char *target;
} copying;

static void copy_tile(void *context, size_t tile, size_t worker) {
    (void)worker;
    const copying *c = context;
    size_t bytes = GS_TILE_ROWS * gs_dtypes[c->design->storage].size;
    const char *source = (const char *)c->design->x.handle + tile * gs_glm_tile_bytes(c->design);
    for (size_t j = 0; j < c->selection.count; j++)
        memcpy(c->target + (tile * c->selection.count + j) * bytes,
               source + gs_selected_column(c->selection, j) * bytes, bytes);
}

static gs_status copy_columns(const gs_glm_design *design, gs_selection selection,
                              gs_glm_design *narrow, gs_call *call) {
    enum { TASK_TILES = 16 };
    GS_TRY(gs_buffer_allocate(&narrow->x, design->device, design->tiles * gs_glm_tile_bytes(narrow),
                              call));
    return gs_parallel_steps(design->tiles, TASK_TILES, copy_tile,
                             &(copying){design, selection, narrow->x.handle}, call);
}

static gs_status multiply_units(const gs_glm_design *design, gs_selection selection,
                                gs_glm_design *narrow, gs_arena *arena, gs_call *call) {
    size_t dim = design->columns + 1;
    double *units = gs_arena_doubles(arena, selection.count * dim);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < selection.count; j++)
        units[j * dim + 1 + gs_selected_column(selection, j)] = 1;
    narrow->storage = design->compute;
    return gs_glm_device_products(design, selection.count, units, false, &narrow->x, call);
}

static void select_entries(const gs_glm_design *design, const gs_query *query, double *selected) {
    const double *block = query->standardized;
    for (size_t k = 0; k < design->predictors; k++, block += design->columns + 1) {
        *selected++ = block[0];
        for (size_t j = 0; j < query->selection.count; j++)
            *selected++ = block[1 + gs_selected_column(query->selection, j)];
    }
    memcpy(selected, block, design->aux_count * sizeof *selected);
}

gs_status gs_chunk_selected_information(const gs_glm *chunk, const gs_query *query, double *matrix,
                                        gs_arena *arena, gs_call *call) {
    double *standardized = gs_arena_doubles(arena, gs_query_dim(&chunk->design, query));
    GS_TRY(gs_arena_check(arena, call));
    select_entries(&chunk->design, query, standardized);
    gs_query plain = *query;
    plain.standardized = standardized;
    plain.selection = (gs_selection){0};

    gs_glm narrow = *chunk;
    gs_glm_design *design = &narrow.design;
    design->columns = query->selection.count;
    design->terms = NULL;
    design->stored_terms = NULL;
    design->x = (gs_buffer){0};
    gs_status status = gs_copies_selection(chunk)
                           ? copy_columns(&chunk->design, query->selection, design, call)
                           : multiply_units(&chunk->design, query->selection, design, arena, call);
    if (status == GS_OK)
        status = gs_chunk_information(&narrow, &plain, matrix, arena, call);
    gs_buffer_release(&design->x);
    return status;
}
