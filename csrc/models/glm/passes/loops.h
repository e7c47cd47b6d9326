/* The CPU's inner loops, over a range of tiles. Pointers to void point to values of the design's
 * compute type. Parameter vectors and totals are as in kernels/glm/layout.h. */
#ifndef GS_MODELS_GLM_PASSES_LOOPS_H
#define GS_MODELS_GLM_PASSES_LOOPS_H

#include "base/system.h"
#include "models/glm/passes/ops.h"

typedef struct {
    const gs_glm_design *design;
    size_t first_tile, end_tile;
    void *scratch; /* gs_glm_scratch_bytes long, and aligned */
} gs_tile_range;

/* The scratch holds a SIMD accumulator for each total of `count` parameter vectors, a tile of X
 * converted from half precision, and that tile's linear predictors. */
static inline size_t gs_glm_scratch_bytes(const gs_glm_design *design, size_t count) {
    return count * gs_glm_total_count(design) * GS_ALIGNMENT +
           design->columns * GS_TILE_ROWS * sizeof(float) +
           design->predictors * GS_TILE_ROWS * sizeof(double);
}

/* The fewest blocks that `write_level_squares` takes: four SIMD vectors of any type. */
enum { GS_MANY_BLOCKS = GS_ALIGNMENT };

typedef struct {
    /* Adds the range's totals for `count` vectors to `totals`. If the design has `levels`, their
     * gradients are added to `level_sums`. */
    void (*add_totals)(gs_tile_range range, size_t count, const void *vectors, double *totals,
                       double *level_sums);

    /* These do the `products` and `weights` of ops.h, for the range's rows. */
    void (*write_products)(gs_tile_range range, const gs_products_job *job);
    /* As `write_products` with `wants_squares`, for a design with levels and many blocks. The SIMD
     * lanes take the blocks, so `by_column` has the blocks' coefficients transposed. */
    void (*write_level_squares)(gs_tile_range range, const gs_products_job *job,
                                const void *by_column);
    void (*write_weights)(gs_tile_range range, const void *vector, bool wants_expected,
                          void *result);

    /* Copies `count` columns of the range to rows of `panel`, which are `step` apart. The columns
     * start at `first`, where column 0 is the constant. They are multiplied by the rows' `weights`,
     * unless that is NULL. */
    void (*copy_panel)(gs_tile_range range, size_t first, size_t count, const void *weights,
                       void *panel, size_t step);
} gs_glm_loops;

#endif
