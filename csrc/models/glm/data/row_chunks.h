/* A model's rows, cut into row chunks that each fit in one buffer.
 *
 * The first chunks are resident: they stay on the device. The others stream: each pass loads them
 * again, from the user's file or from a packed copy on the host. The chunks' boundaries do not
 * depend on how much memory happens to be free, so neither does any result. */
#ifndef GS_MODELS_GLM_DATA_ROW_CHUNKS_H
#define GS_MODELS_GLM_DATA_ROW_CHUNKS_H

#include "design/pack.h"
#include "models/glm/data/buffers.h"

/* Where the user's X is. If any chunk streams from a file, the file must outlive the chunks. */
typedef enum {
    GS_IN_MEMORY,
    GS_IN_PRIVATE_FILE, /* mapped copy-on-write, so its pages may hold changes */
    GS_IN_SHARED_FILE,
} gs_origin;

typedef struct {
    gs_origin origin;
    size_t memory;      /* a limit on the device memory to use, or SIZE_MAX */
    size_t chunk_bytes; /* the size of a chunk, or 0 to choose it for the device */
} gs_placement;

typedef struct {
    size_t count, resident;
    size_t scaled_rows; /* the rows over which the columns' moments were taken */
    size_t rows;        /* in each chunk but the last; a whole number of tiles */
    /* A design for each chunk. A streaming chunk's design has only the buffer x, on the host, or no
     * buffer if the chunk is read from the file. */
    gs_glm_design *designs;
    /* NULL, or the terms of each chunk. Those of a streaming chunk are on the host. */
    gs_stored_terms *terms;
    gs_scaling *dense_scaling; /* of the dense columns alone */
    gs_table file;             /* its `runs` is NULL unless some chunk streams from it */

    uint64_t *hashes; /* of the chunks that stream from the file, to detect changes to it */
} gs_row_chunks;

/* Stores X, which is `table` and `terms` as in input.h, and the row data. Fills in `scaling` for
 * the dense columns. `whole` describes all the rows. Release the chunks even if this fails. */
gs_status gs_row_chunks_init(gs_row_chunks *chunks, const gs_glm_design *whole,
                             const gs_table *table, const gs_terms_input *terms,
                             const gs_row_data *row_data, gs_placement placement,
                             gs_scaling *scaling, gs_arena *arena, gs_call *call);
void gs_row_chunks_release(gs_row_chunks *chunks);

/* Loads a streaming chunk, but not its terms, into the buffers of `slot`, whose `rows` and `tiles`
 * must be the chunk's. */
gs_status gs_row_chunks_load(const gs_row_chunks *chunks, size_t chunk, const gs_row_data *row_data,
                             gs_glm_design *slot, gs_call *call);

/* Writes rows of X on the user's scale, in C order. Packing them again would store the same values.
 * A file is read as it is now, with no check for changes. */
gs_status gs_row_chunks_read(const gs_row_chunks *chunks, const gs_scaling *scaling, size_t first,
                             size_t count, double *values, gs_call *call);

/* The same for the dense columns alone. */
gs_status gs_row_chunks_read_dense(const gs_row_chunks *chunks, size_t first, size_t count,
                                   double *values, gs_call *call);

#endif
