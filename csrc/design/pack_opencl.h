/* Packing an array on the OpenCL device that holds it. */
#ifndef GS_DESIGN_PACK_OPENCL_H
#define GS_DESIGN_PACK_OPENCL_H

#include "design/scaling.h"
#include "design/tiled_matrix.h"
#include "kernels/design/packing.h"

/* Whether the table is an array on such a device. Centring and the moments need float64. */
bool gs_packs_on_device(const gs_table *table);

/* As gs_pack_columns, but a value that is not finite only makes its column's `nan_check` NaN.
 * `moments` must have been cleared. Rows are flagged only if `flags_rows` is set. */
gs_status gs_pack_on_device(const gs_tiled_matrix *x, const gs_table *table, size_t first,
                            const gs_scaling *scaling, gs_column_moments *moments, bool flags_rows,
                            gs_call *call);

#endif
