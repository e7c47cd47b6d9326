/* Storing the caller's data in a design. It streams, so the host never holds a second X. */
#ifndef GS_MODELS_GLM_DATA_PACK_H
#define GS_MODELS_GLM_DATA_PACK_H

#include "models/glm/data/scaling.h"
#include "models/glm/data/sides.h"

/* Makes the buffers that a design with such sides needs. Release them even if this fails. */
gs_status gs_design_allocate(gs_glm_design *design, const gs_sides *sides, gs_call *call);
void gs_design_release(gs_glm_design *design);

typedef struct {
    double sum, squares; /* of the stored values */
    double reach;        /* as in gs_scaling; NaN if any value is not finite */
} gs_column_moments;

static inline void gs_add_moments(gs_column_moments *total, gs_column_moments more) {
    total->sum += more.sum;
    total->squares += more.squares;
    total->reach = more.reach > total->reach ? more.reach : total->reach;
}

/* Fills design->x from the table's rows that start at `first`, centring and scaling in float64
 * before any narrowing. Fails at the first value that is not finite. Unless they are NULL,
 * `moments` receives each column's, and `hash` one of what was stored. */
gs_status gs_pack_columns(gs_glm_design *design, const gs_table *table, size_t first,
                          const gs_scaling *scaling, gs_column_moments *moments, uint64_t *hash,
                          gs_call *call);

/* Each fills buffers that are there: the offset, or all but x. */
gs_status gs_pack_offset(gs_glm_design *design, const gs_sides *sides, gs_call *call);
gs_status gs_pack_sides(gs_glm_design *design, const gs_sides *sides, gs_call *call);

typedef struct {
    /* Centres and scales a tile's worth of one column, whose elements have the compute type. */
    void (*scale)(const char *source, ptrdiff_t stride, const gs_scaling *scaling, double *stored,
                  gs_column_moments *moments);
} gs_pack_loops;

#endif
