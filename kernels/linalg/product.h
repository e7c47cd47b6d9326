/* What the matrix product kernels share: traits, tiles and storing a result. The depth is the inner
 * dimension, and a split is one range of it; see gs_product_job in jobs.h. The macros need `job` in
 * scope. */
#ifndef GS_KERNELS_LINALG_PRODUCT_H
#define GS_KERNELS_LINALG_PRODUCT_H

#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

#define OPERANDS GS_READ_TRAIT(*job, GS_TRAIT_OPERANDS)
#define RESULT GS_READ_TRAIT(*job, GS_TRAIT_RESULT)
#define LEFT_ROW_MAJOR GS_READ_TRAIT(*job, GS_TRAIT_LEFT_ROW_MAJOR)
#define RIGHT_ROW_MAJOR GS_READ_TRAIT(*job, GS_TRAIT_RIGHT_ROW_MAJOR)
#define ALIGNED GS_READ_TRAIT(*job, GS_TRAIT_ALIGNED)

#define ALPHA gs_number_from_word(job->alpha)
#define BETA gs_number_from_word(job->beta)

GS_INLINE number multiply_add(number x, number y, number sum) {
#if GS_INTEGER
    return gs_add(sum, gs_multiply(x, y));
#else
    return x * y + sum;
#endif
}

/* As in BLAS, the target is not read if beta is 0, because it may be uninitialised. */
GS_INLINE void store_result(const gs_product_job *job, global void *target, long offset,
                            number sum) {
    sum = gs_multiply(ALPHA, sum);
    store(RESULT, target, offset,
          BETA == 0 ? sum : multiply_add(BETA, load(RESULT, target, offset), sum));
}

/* A work-group's tile of the row-major target, and its range of the depth. */
typedef struct {
    long left, right, target; /* offsets of the first entries */
    int rows, columns, depth;
    bool is_needed;
} gs_product_tile;

/* Tiles are ordered in bands of this many tile rows, so that work-groups that run at the same time
 * share their operands in cache. */
#define BAND 8

/* Maps this work-group's index to a matrix of the stack, a split of the depth and a tile. */
GS_INLINE gs_product_tile find_tile(const gs_product_job *job, uint height, uint width) {
    uint tile_rows = (job->target.rows + height - 1) / height;
    uint tile_columns = (job->target.columns + width - 1) / width;
    uint group = get_group_id(0), slice = group / (tile_rows * tile_columns),
         tile = group % (tile_rows * tile_columns);
    uint band = tile / (BAND * tile_columns), within = tile % (BAND * tile_columns);
    uint band_height = min((uint)BAND, tile_rows - band * BAND);
    ulong row = (ulong)(band * BAND + within % band_height) * height;
    ulong column = (ulong)(within / band_height) * width;
    uint matrix = slice / (uint)job->splits;
    ulong first = slice % (uint)job->splits * job->split_depth;
    gs_product_tile result = {gs_entry(&job->left, matrix, row, first),
                              gs_entry(&job->right, matrix, column, first),
                              gs_entry(&job->target, slice, row, column),
                              min(job->target.rows - row, (ulong)height),
                              min(job->target.columns - column, (ulong)width),
                              min(job->left.columns - first, job->split_depth),
                              gs_is_in_triangle(job->uplo, row + height - 1, column) ||
                                  gs_is_in_triangle(job->uplo, row, column + width - 1)};
    return result;
}

#endif
