/* The rows of a design's terms (terms.h), stored on a device. */
#ifndef GS_DESIGN_STORED_TERMS_H
#define GS_DESIGN_STORED_TERMS_H

#include "design/segments.h"
#include "design/terms.h"
#include "kernels/design/term_rows.h"

/* A zeroed struct may be released. A buffer that would have no entries is empty. */
typedef struct {
    const gs_terms *terms;
    gs_device *device;
    gs_dtype compute; /* the type of the values */
    size_t rows, tiles;

    /* Z by rows, in the layout of kernels/design/term_rows.h. */
    gs_buffer codes, values, row_starts, indices, sparse_values;

    /* Z by levels, which only an OpenCL device needs: the CPU adds each row to its levels' sums, in
     * order. Level j has the entries from level_starts[j] up to level_starts[j + 1]. An entry has a
     * row, and also a value unless it is of a factor without values. */
    gs_buffer level_starts; /* on the host */
    gs_buffer sorted_rows, sorted_values;
    gs_segments segments; /* one for each level */
} gs_stored_terms;

/* Stores `rows` rows from row `first` on, in host memory. With `is_sorted`, they are also stored by
 * level. An inactive row (table.h) that cannot be stored is flagged GS_ROW_BAD_X. Release `stored`
 * even if this fails. */
gs_status gs_store_terms(gs_stored_terms *stored, const gs_terms *terms,
                         const gs_terms_input *input, const gs_table *table, size_t first,
                         size_t rows, gs_dtype compute, bool is_sorted, gs_call *call);

/* Copies sorted terms from the host to an OpenCL device. Release `target` even if this fails. */
gs_status gs_upload_terms(gs_stored_terms *target, const gs_stored_terms *source, gs_device *device,
                          gs_call *call);

/* Copies the rows of some tiles to the host. Release `target` even if this fails. */
gs_status gs_download_terms(gs_stored_terms *target, const gs_stored_terms *source,
                            size_t first_tile, size_t tiles, gs_call *call);

void gs_release_terms(gs_stored_terms *stored);

/* The bytes that an average row takes on a device. */
size_t gs_term_row_bytes(const gs_terms_input *input, size_t rows, gs_dtype compute,
                         const gs_device *device);

/* The first entry, in the order by level, that has a value. */
static inline size_t gs_first_valued_entry(const gs_stored_terms *stored) {
    return stored->terms->plain_count * stored->rows;
}

/* The rows of terms that are in host memory. Their values have the type `compute`, which need not
 * be the including file's `real`. */
static inline gs_term_rows gs_host_term_rows(const gs_stored_terms *stored) {
    return (gs_term_rows){stored->codes.handle,
                          stored->values.handle,
                          (uint32_t)stored->terms->factor_count,
                          (uint32_t)stored->terms->plain_count,
                          stored->row_starts.handle,
                          stored->indices.handle,
                          stored->sparse_values.handle};
}

/* One value of a buffer in host memory that has the type `compute`. */
static inline double gs_term_value(const gs_stored_terms *stored, const gs_buffer *buffer,
                                   size_t index) {
    return stored->compute == GS_FLOAT32 ? ((const float *)buffer->handle)[index]
                                         : ((const double *)buffer->handle)[index];
}

/* The kernel arguments that match GS_TERM_PARAMETERS in kernels/design/term_rows.h. */
#define GS_TERM_ARGUMENTS(stored)                                                                  \
    GS_CL_BUFFER(&(stored)->codes), GS_CL_BUFFER(&(stored)->values),                               \
        GS_CL_UINT((stored)->terms->factor_count), GS_CL_UINT((stored)->terms->plain_count),       \
        GS_CL_BUFFER(&(stored)->row_starts), GS_CL_BUFFER(&(stored)->indices),                     \
        GS_CL_BUFFER(&(stored)->sparse_values)

#endif
