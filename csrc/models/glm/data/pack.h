/* Storing the caller's data in a design. It streams, so the host never holds a second X. */
#ifndef GS_MODELS_GLM_DATA_PACK_H
#define GS_MODELS_GLM_DATA_PACK_H

#include "models/glm/data/design.h"
#include "models/glm/data/scaling.h"

/* Makes design->x and the scaling, centring and scaling in float64 before any narrowing. Fails at
 * the table's first value that is not finite. */
gs_status gs_pack_columns(gs_glm_design *design, const gs_table *table, gs_scaling *scaling,
                          gs_call *call);

/* Makes a buffer of (value - centre) / scale, from `width` values a row that lie side by side and
 * are padded to whole tiles. The caller releases it, whatever the status. */
gs_status gs_pack_rows(const gs_glm_design *design, const double *values, size_t width,
                       double centre, double scale, gs_buffer *buffer, gs_call *call);

typedef struct {
    double sum, squares; /* of the stored values */
    double reach;        /* as in gs_scaling; NaN if any value is not finite */
} gs_column_moments;

typedef struct {
    /* Centres and scales a tile's worth of one column, whose elements have the compute type. */
    void (*scale)(const char *source, ptrdiff_t stride, const gs_scaling *scaling, double *stored,
                  gs_column_moments *moments);
} gs_pack_loops;

#endif
