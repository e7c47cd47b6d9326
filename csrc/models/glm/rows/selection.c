/* Makes a dense design of the selected columns, and forms its information. */
#include "models/glm/rows/selection.h"

#include <string.h>

#include "backend/cpu/threads.h"
#include "models/glm/passes/launch.h"
#include "models/glm/passes/passes.h"

typedef struct {
    const gs_glm_design *design, *narrow;
    const uint32_t *selected;
} copying;

static void copy_tile(void *context, size_t tile, size_t worker) {
    (void)worker;
    const copying *c = context;
    size_t bytes = GS_TILE_ROWS * gs_dtypes[c->design->storage].size;
    const char *source = (const char *)c->design->x.handle + tile * gs_glm_tile_bytes(c->design);
    char *target = (char *)c->narrow->x.handle + tile * gs_glm_tile_bytes(c->narrow);
    for (size_t j = 0; j < c->narrow->columns; j++)
        memcpy(target + j * bytes, source + c->selected[j] * bytes, bytes);
}

static gs_status launch_copy(const gs_glm_design *design, const uint32_t *selected,
                             const gs_glm_design *narrow, gs_call *call) {
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(design->device, "select_columns", "", &kernel, call));
    size_t words = GS_TILE_ROWS * gs_dtypes[design->storage].size / sizeof(uint32_t);
    size_t size = design->tiles * narrow->columns * words;
    gs_buffer list;
    gs_status status =
        gs_glm_upload(design, selected, narrow->columns * sizeof *selected, &list, call);
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(&design->x),    GS_CL_UINT(design->columns),
                                        GS_CL_UINT(words),           GS_CL_BUFFER(&list),
                                        GS_CL_UINT(narrow->columns), GS_CL_ULONG(size),
                                        GS_CL_BUFFER(&narrow->x)};
    if (status == GS_OK)
        status = gs_cl_launch(kernel, gs_divide_up(size, GS_GROUP_SIZE), arguments,
                              GS_COUNT(arguments), call);
    gs_buffer_release(&list);
    return status;
}

static gs_status copy_columns(const gs_glm_design *design, gs_selection selection,
                              gs_glm_design *narrow, gs_arena *arena, gs_call *call) {
    enum { TASK_TILES = 16 };
    uint32_t *selected = gs_arena_alloc(arena, selection.count, sizeof *selected);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < selection.count; j++)
        selected[j] = (uint32_t)gs_selected_column(selection, j);
    GS_TRY(gs_buffer_allocate(&narrow->x, design->device, design->tiles * gs_glm_tile_bytes(narrow),
                              call));
    if (design->device->opencl)
        return launch_copy(design, selected, narrow, call);
    return gs_parallel_steps(design->tiles, TASK_TILES, copy_tile,
                             &(copying){design, narrow, selected}, call);
}

/* X times unit vectors gives the columns of terms too. */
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
    gs_status status = (chunk->has_terms ? multiply_units : copy_columns)(
        &chunk->design, query->selection, design, arena, call);
    if (status == GS_OK)
        status = gs_chunk_information(&narrow, &plain, matrix, arena, call);
    gs_buffer_release(&design->x);
    return status;
}
