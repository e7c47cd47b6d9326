/* Moves stored terms between the host and a device. pack_terms.c makes them. */
#include "design/stored_terms.h"

#include "base/size.h"

void gs_release_terms(gs_stored_terms *stored) {
    gs_buffer *buffers[] = {&stored->codes,       &stored->values,        &stored->row_starts,
                            &stored->indices,     &stored->sparse_values, &stored->level_starts,
                            &stored->sorted_rows, &stored->sorted_values};
    for (size_t i = 0; i < GS_COUNT(buffers); i++)
        gs_buffer_release(buffers[i]);
    gs_segments_release(&stored->segments);
}

size_t gs_term_row_bytes(const gs_terms_input *input, size_t rows, gs_dtype compute,
                         const gs_device *device) {
    size_t bytes = 0;
    for (const gs_term_input *term = input->terms; term < input->terms + input->count; term++) {
        size_t entries = 1;
        if (gs_is_sparse(term)) {
            size_t span = gs_input_row(input, rows - 1) + 1;
            entries += (size_t)term->row_starts[span] / span;
        }
        bytes += entries * (sizeof(uint32_t) + (term->values.data ? gs_dtypes[compute].size : 0));
    }
    return device->opencl ? 2 * bytes : bytes;
}

static gs_status copy_range(gs_buffer *target, gs_device *device, const gs_buffer *source,
                            size_t offset, size_t bytes, gs_call *call) {
    if (bytes == 0)
        return GS_OK;
    GS_TRY(gs_buffer_allocate(target, device, bytes, call));
    return gs_buffer_copy(target, source, offset, call);
}

static gs_status copy_all(gs_buffer *target, gs_device *device, const gs_buffer *source,
                          gs_call *call) {
    return copy_range(target, device, source, 0, source->bytes, call);
}

gs_status gs_upload_terms(gs_stored_terms *target, const gs_stored_terms *source, gs_device *device,
                          gs_call *call) {
    *target = (gs_stored_terms){.terms = source->terms,
                                .device = device,
                                .compute = source->compute,
                                .rows = source->rows,
                                .tiles = source->tiles};
    GS_TRY(copy_all(&target->codes, device, &source->codes, call));
    GS_TRY(copy_all(&target->values, device, &source->values, call));
    GS_TRY(copy_all(&target->row_starts, device, &source->row_starts, call));
    GS_TRY(copy_all(&target->indices, device, &source->indices, call));
    GS_TRY(copy_all(&target->sparse_values, device, &source->sparse_values, call));
    GS_TRY(copy_all(&target->level_starts, source->device, &source->level_starts, call));
    GS_TRY(copy_all(&target->sorted_rows, device, &source->sorted_rows, call));
    GS_TRY(copy_all(&target->sorted_values, device, &source->sorted_values, call));
    return gs_segments_init(&target->segments, device, source->level_starts.handle,
                            source->terms->levels, call);
}

static gs_status download_sparse(gs_stored_terms *target, const gs_stored_terms *source,
                                 size_t first_row, gs_call *call) {
    size_t rows = target->tiles * GS_TILE_ROWS, size = gs_dtypes[source->compute].size;
    GS_TRY(copy_range(&target->row_starts, target->device, &source->row_starts,
                      first_row * sizeof(uint32_t), (rows + 1) * sizeof(uint32_t), call));
    uint32_t *starts = target->row_starts.handle, first = starts[0];
    for (size_t row = 0; row <= rows; row++)
        starts[row] -= first;
    GS_TRY(copy_range(&target->indices, target->device, &source->indices, first * sizeof(uint32_t),
                      starts[rows] * sizeof(uint32_t), call));
    return copy_range(&target->sparse_values, target->device, &source->sparse_values, first * size,
                      starts[rows] * size, call);
}

gs_status gs_download_terms(gs_stored_terms *target, const gs_stored_terms *source,
                            size_t first_tile, size_t tiles, gs_call *call) {
    size_t first_row = first_tile * GS_TILE_ROWS;
    *target = (gs_stored_terms){.terms = source->terms,
                                .compute = source->compute,
                                .rows = gs_min(tiles * GS_TILE_ROWS, source->rows - first_row),
                                .tiles = tiles};
    GS_TRY(gs_cpu_device(&target->device, call));
    size_t code_bytes = source->codes.bytes / source->tiles,
           value_bytes = source->values.bytes / source->tiles;
    GS_TRY(copy_range(&target->codes, target->device, &source->codes, first_tile * code_bytes,
                      tiles * code_bytes, call));
    GS_TRY(copy_range(&target->values, target->device, &source->values, first_tile * value_bytes,
                      tiles * value_bytes, call));
    return gs_has_sparse_term(source->terms) ? download_sparse(target, source, first_row, call)
                                             : GS_OK;
}
