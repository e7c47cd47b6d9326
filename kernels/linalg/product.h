/* What the product kernels share, for code in which `job` is in scope. */
#ifndef GS_KERNELS_LINALG_PRODUCT_H
#define GS_KERNELS_LINALG_PRODUCT_H

#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

#define OPERANDS GS_READ_TRAIT(*job, GS_TRAIT_OPERANDS)
#define RESULT GS_READ_TRAIT(*job, GS_TRAIT_RESULT)
#define LEFT_ALONG GS_READ_TRAIT(*job, GS_TRAIT_LEFT_ALONG)
#define RIGHT_ALONG GS_READ_TRAIT(*job, GS_TRAIT_RIGHT_ALONG)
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

/* With a beta of 0 the target is not read, as it may hold anything. */
GS_INLINE void store_result(const gs_product_job *job, global void *target, long at, number sum) {
    sum = gs_multiply(ALPHA, sum);
    store(RESULT, target, at, BETA == 0 ? sum : multiply_add(BETA, load(RESULT, target, at), sum));
}

/* A work-group's tile of the target, whose rows are contiguous, and its share of the depth. */
typedef struct {
    long left, right, target; /* where they start */
    int rows, columns, depth;
    bool is_wanted;
} gs_tile_of_work;

/* Tiles are taken down bands of this many, so that those in flight share their operands in cache.
 */
#define BAND 8

GS_INLINE gs_tile_of_work find_tile(const gs_product_job *job, uint height, uint width) {
    uint down = (job->target.rows + height - 1) / height;
    uint across = (job->target.columns + width - 1) / width;
    uint group = get_group_id(0), slice = group / (down * across), tile = group % (down * across);
    uint band = tile / (BAND * across), within = tile % (BAND * across);
    uint band_height = min((uint)BAND, down - band * BAND);
    ulong row = (ulong)(band * BAND + within % band_height) * height;
    ulong column = (ulong)(within / band_height) * width;
    uint matrix = slice / (uint)job->parts;
    ulong first = slice % (uint)job->parts * job->part_depth;
    gs_tile_of_work work = {gs_entry(&job->left, matrix, row, first),
                            gs_entry(&job->right, matrix, column, first),
                            gs_entry(&job->target, slice, row, column),
                            min(job->target.rows - row, (ulong)height),
                            min(job->target.columns - column, (ulong)width),
                            min(job->left.columns - first, job->part_depth),
                            gs_is_in_part(job->part, row + height - 1, column) ||
                                gs_is_in_part(job->part, row, column + width - 1)};
    return work;
}

#endif
