/* Sorting and mapping buffers of uint32, on either back end. On a GPU this spares the host several
 * passes of random access over the rows, and the memory for them. */
#ifndef GS_DESIGN_LEVELS_INDICES_H
#define GS_DESIGN_LEVELS_INDICES_H

#include "design/levels/codes.h"
#include "design/levels/store.h"
#include "kernels/absorb/index_map.h"

static inline gs_status gs_store_indices(gs_store *store, size_t count, gs_buffer *buffer,
                                         gs_call *call) {
    return gs_store_buffer(store, count, sizeof(uint32_t), buffer, call);
}

/* Copies a factor's codes to a new buffer, as gs_copy_codes does. */
gs_status gs_upload_codes(gs_store *store, gs_coded factor, size_t rows, const uint8_t *skips,
                          gs_buffer *codes, gs_call *call);

/* Gives the host a buffer's first `count` indices. On the CPU they are the buffer's own. */
gs_status gs_fetch_indices(gs_store *store, const gs_buffer *buffer, size_t count,
                           const uint32_t **indices, gs_call *call);

typedef struct {
    gs_index_map map;
    gs_buffer source, indices; /* as the map needs them */
    size_t count;
} gs_index_job;

/* Writes to `target`. If that is empty, it is first allocated, with room for `count` indices. */
gs_status gs_map_indices(gs_store *store, const gs_index_job *job, gs_buffer *target,
                         gs_call *call);

/* Sets target[i] to source[indices[i]], in a new buffer. */
static inline gs_status gs_pick_indices(gs_store *store, gs_buffer source, gs_buffer indices,
                                        size_t count, gs_buffer *target, gs_call *call) {
    *target = (gs_buffer){0};
    gs_index_job job = {{GS_PICK_INDEX, .step = 1}, source, indices, count};
    return gs_map_indices(store, &job, target, call);
}

/* As gs_sort_by_level, but the positions whose code is -1 come last. `starts` is on the host, and
 * `order` is a new buffer. Both belong to the store. */
gs_status gs_sort_codes(gs_store *store, gs_buffer codes, size_t count, size_t levels,
                        uint32_t **starts, gs_buffer *order, gs_call *call);

#endif
