/* The CPU's inner loops, over a range of tiles. Untyped pointers are to the compute type. */
#ifndef GS_MODELS_GLM_LOOPS_H
#define GS_MODELS_GLM_LOOPS_H

#include "base/system.h"
#include "models/glm/forms.h"

typedef struct {
    const gs_glm_design *design;
    size_t first_tile, end_tile;
    void *scratch; /* of gs_glm_scratch_bytes, aligned */
} gs_tile_range;

/* Room for a widened tile, and a SIMD register for each total of `count` vectors. */
static inline size_t gs_glm_scratch_bytes(const gs_glm_design *design, size_t count) {
    return design->columns * GS_TILE_ROWS * sizeof(float) +
           count * gs_glm_total_count(design) * GS_ALIGNMENT;
}

typedef struct {
    /* Adds the range's totals for `count` vectors to `totals`. */
    void (*add_totals)(gs_tile_range range, size_t count, const void *coefficients, double *totals);

    /* Writes the range's part of a per-row vector. */
    void (*write_rows)(gs_tile_range range, const void *coefficients, bool wants_weight,
                       void *result);

    /* Copies `count` columns of the range, from `first` with the constant as 0, to rows of `panel`
     * that lie `step` apart. Multiplies them by the per-row `weights`, unless that is NULL. */
    void (*copy_panel)(gs_tile_range range, size_t first, size_t count, const void *weights,
                       void *panel, size_t step);
} gs_glm_loops;

#endif
