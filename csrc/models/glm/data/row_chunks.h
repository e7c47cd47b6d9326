/* A model's rows, cut into blocks that each fit a buffer.
 *
 * The first blocks are resident: they stay on the device. The others stream, which is to say that
 * each pass loads them again, from the caller's file or else from a packed copy on the host. Where
 * the cuts fall does not depend on the memory that happens to be free, so neither does any result.
 */
#ifndef GS_MODELS_GLM_DATA_ROW_CHUNKS_H
#define GS_MODELS_GLM_DATA_ROW_CHUNKS_H

#include "design/pack.h"
#include "models/glm/data/buffers.h"

/* Where the caller's X lies. A file must outlast the blocks if any streams. */
typedef enum {
    GS_IN_MEMORY,
    GS_IN_PRIVATE_FILE, /* mapped so that changes stay in its pages */
    GS_IN_SHARED_FILE,
} gs_origin;

typedef struct {
    gs_origin origin;
    size_t memory;      /* take the device to have only this much; SIZE_MAX for no such limit */
    size_t chunk_bytes; /* 0, or in place of the size that suits the device */
} gs_placement;

typedef struct {
    size_t count, resident;
    size_t scaled_rows;     /* those that the columns' moments are of */
    size_t rows;            /* of each but the last: whole tiles */
    gs_glm_design *designs; /* one that streams has only x, on the host, or else nothing */
    gs_table file;          /* has no runs, unless blocks stream from it */

    uint64_t *hashes; /* of the blocks in the file, which show if it changes */
} gs_row_chunks;

/* Stores the table and the sides, and chooses the scaling. `whole` describes all the rows. Release
 * the blocks even if this fails. */
gs_status gs_row_chunks_init(gs_row_chunks *chunks, const gs_glm_design *whole,
                             const gs_table *table, const gs_row_data *row_data,
                             gs_placement placement, gs_scaling *scaling, gs_arena *arena,
                             gs_call *call);
void gs_row_chunks_release(gs_row_chunks *chunks);

/* Fills the buffers of `slot`, which has that block's rows, with a block that streams. */
gs_status gs_row_chunks_load(const gs_row_chunks *chunks, size_t chunk, const gs_row_data *row_data,
                             const gs_scaling *scaling, gs_glm_design *slot, gs_call *call);

/* Rows of X on the caller's scale, in C order. Packing them again stores the same values. A file is
 * taken as it now is. */
gs_status gs_row_chunks_read(const gs_row_chunks *chunks, const gs_scaling *scaling, size_t first,
                             size_t count, double *values, gs_call *call);

#endif
