/* Storing the user's X as a tiled matrix. It is done a piece at a time, so the host never holds a
 * second copy of X. An array on an OpenCL device with float64 is packed there. */
#ifndef GS_DESIGN_PACK_H
#define GS_DESIGN_PACK_H

#include "design/scaling.h"
#include "design/tiled_matrix.h"
#include "kernels/design/packing.h"

static inline void gs_clear_moments(gs_column_moments *moments, size_t count) {
    for (size_t j = 0; j < count; j++)
        moments[j] = gs_no_moments();
}

/* Fills `x` from the table's rows that start at `first`. Values are centred and scaled in float64,
 * and only then rounded to the storage type. Fails at the first non-finite value in an active row
 * (table.h).
 *
 * `moments` is NULL, or receives the moments of each column. If it is not NULL, each inactive row
 * with a value that cannot be stored is also flagged GS_ROW_BAD_X. `hash` is NULL, or receives a
 * hash of what was stored. */
gs_status gs_pack_columns(const gs_tiled_matrix *x, const gs_table *table, size_t first,
                          const gs_scaling *scaling, gs_column_moments *moments, uint64_t *hash,
                          gs_call *call);

typedef struct {
    /* Centres and scales one column of one tile. The source is float32 or float64, according to
     * which variant of the loop was chosen. */
    void (*scale)(const char *source, ptrdiff_t stride, const gs_scaling *scaling, double *stored,
                  gs_column_moments *moments);
} gs_pack_loops;

#endif
