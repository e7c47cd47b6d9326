/* Launches the kernel pack_columns, and collects its moments and flags. */
#include "design/pack_opencl.h"

#include "array/variant.h"
#include "base/arena.h"

enum { MAX_BAND_COLUMNS = 32, GROUPS_PER_UNIT = 4 };

typedef struct {
    const gs_table *table;
    gs_device *device;
    gs_pack_job job;
    size_t tiles, segments;
    gs_arena arena;
    uint32_t *host_masks; /* NULL if every row is active */
    gs_buffer tile_rows, scaling, masks, partials;
    gs_buffer staged; /* the packed rows, if they belong on another device */
} packing;

bool gs_packs_on_device(const gs_table *table) {
    const gs_device *device = table->array ? gs_array_device(table->array) : NULL;
    return device && device->opencl && device->has_float64;
}

static gs_status upload(packing *p, gs_buffer *buffer, const void *data, size_t bytes,
                        gs_call *call) {
    GS_TRY(gs_buffer_allocate(buffer, p->device, bytes, call));
    return gs_buffer_upload(buffer, data, bytes, call);
}

static gs_status upload_scaling(packing *p, const gs_scaling *scaling, gs_call *call) {
    size_t columns = p->job.columns;
    double *pairs = gs_arena_doubles(&p->arena, 2 * columns);
    GS_TRY(gs_arena_check(&p->arena, call));
    for (size_t j = 0; j < columns; j++) {
        pairs[2 * j] = scaling[j].centre;
        pairs[2 * j + 1] = 1 / scaling[j].scale;
    }
    return upload(p, &p->scaling, pairs, 2 * columns * sizeof *pairs, call);
}

static gs_status upload_selection(packing *p, gs_call *call) {
    if (!p->table->selected_rows)
        return GS_OK;
    int64_t *tile_rows = gs_arena_alloc_raw(&p->arena, p->tiles, sizeof *tile_rows);
    GS_TRY(gs_arena_check(&p->arena, call));
    for (size_t tile = 0; tile < p->tiles; tile++)
        tile_rows[tile] = p->table->selected_rows[p->job.first_row + tile * GS_TILE_ROWS];
    return upload(p, &p->tile_rows, tile_rows, p->tiles * sizeof *tile_rows, call);
}

static gs_status upload_masks(packing *p, gs_call *call) {
    if (!p->table->row_flags)
        return GS_OK;
    const uint8_t *flags = p->table->row_flags + p->job.first_row;
    p->host_masks = gs_arena_alloc(&p->arena, 2 * p->tiles, sizeof *p->host_masks);
    GS_TRY(gs_arena_check(&p->arena, call));
    for (size_t row = 0; row < p->job.rows; row++)
        if (flags[row])
            p->host_masks[row / GS_TILE_ROWS * 2] |= 1U << row % GS_TILE_ROWS;
    return upload(p, &p->masks, p->host_masks, 2 * p->tiles * sizeof *p->host_masks, call);
}

static gs_status launch(packing *p, const gs_buffer *x, gs_call *call) {
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(p->device, "pack_columns", "", &kernel, call));
    size_t bands = gs_divide_up(p->job.columns, p->job.band_columns);
    p->segments = gs_min(gs_divide_up(GROUPS_PER_UNIT * p->device->compute_units, bands),
                         gs_divide_up(p->tiles, GS_GROUP_SIZE / p->job.band_columns));
    GS_TRY(gs_buffer_allocate(&p->partials, p->device,
                              p->segments * p->job.columns * sizeof(gs_column_moments), call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&p->job),       gs_cl_array(p->table->array),
                                        GS_CL_BUFFER(&p->tile_rows), GS_CL_BUFFER(&p->scaling),
                                        GS_CL_BUFFER(&p->masks),     GS_CL_BUFFER(x),
                                        GS_CL_BUFFER(&p->partials)};
    return gs_cl_launch(kernel, p->segments * bands, arguments, GS_COUNT(arguments), call);
}

static gs_status collect_moments(packing *p, gs_column_moments *moments, gs_call *call) {
    size_t columns = p->job.columns, count = p->segments * columns;
    gs_column_moments *partials = gs_arena_alloc_raw(&p->arena, count, sizeof *partials);
    GS_TRY(gs_arena_check(&p->arena, call));
    GS_TRY(gs_buffer_download(&p->partials, partials, count * sizeof *partials, call));
    for (size_t segment = 0; segment < p->segments; segment++)
        for (size_t j = 0; j < columns; j++)
            gs_add_moments(&moments[j], partials[segment * columns + j]);
    return GS_OK;
}

static gs_status flag_unstored_rows(packing *p, gs_call *call) {
    uint8_t *flags = p->table->row_flags + p->job.first_row;
    GS_TRY(
        gs_buffer_download(&p->masks, p->host_masks, 2 * p->tiles * sizeof *p->host_masks, call));
    for (size_t row = 0; row < p->job.rows; row++) {
        bool is_unstored = p->host_masks[row / GS_TILE_ROWS * 2 + 1] >> row % GS_TILE_ROWS & 1;
        flags[row] = (uint8_t)((flags[row] & ~GS_ROW_BAD_X) | (is_unstored ? GS_ROW_BAD_X : 0));
    }
    return GS_OK;
}

/* A chunk that streams is packed by the same kernel as one that stays, so that no moment depends on
 * how much memory is free. */
static gs_status pack(packing *p, const gs_tiled_matrix *x, const gs_scaling *scaling,
                      gs_call *call) {
    GS_TRY(upload_scaling(p, scaling, call));
    GS_TRY(upload_selection(p, call));
    GS_TRY(upload_masks(p, call));
    if (x->buffer.device == p->device)
        return launch(p, &x->buffer, call);
    gs_buffer target = x->buffer;
    target.bytes = p->tiles * gs_tile_bytes(x);
    GS_TRY(gs_buffer_allocate(&p->staged, p->device, target.bytes, call));
    GS_TRY(launch(p, &p->staged, call));
    return gs_buffer_copy(&target, &p->staged, 0, call);
}

gs_status gs_pack_on_device(const gs_tiled_matrix *x, const gs_table *table, size_t first,
                            const gs_scaling *scaling, gs_column_moments *moments, bool flags_rows,
                            gs_call *call) {
    size_t band_columns = gs_min(gs_next_power_of_two(x->columns), MAX_BAND_COLUMNS);
    packing p = {.table = table,
                 .device = gs_array_device(table->array),
                 .job = {.offset = (uint64_t)table->array->offset,
                         .first_row = first,
                         .rows = gs_min(x->tiles * GS_TILE_ROWS, table->rows - first),
                         .columns = (uint32_t)x->columns,
                         .band_columns = (uint32_t)band_columns,
                         .source = table->array->dtype,
                         .storage = x->storage},
                 .tiles = x->tiles};
    gs_status status = pack(&p, x, scaling, call);
    if (status == GS_OK)
        status = collect_moments(&p, moments, call);
    if (status == GS_OK && flags_rows && p.host_masks)
        status = flag_unstored_rows(&p, call);
    gs_buffer *buffers[] = {&p.tile_rows, &p.scaling, &p.masks, &p.partials, &p.staged};
    for (size_t i = 0; i < GS_COUNT(buffers); i++)
        gs_buffer_release(buffers[i]);
    gs_arena_free(&p.arena);
    return status == GS_OK ? gs_poll(call) : status;
}
