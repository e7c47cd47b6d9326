/* Products with a narrow or small target, such as a matrix times a vector. Their speed is limited
 * by reading the left operand, which may have any strides.
 *
 * One subgroup (subgroup.h) computes WIDTH entries of one row of the target. Its members take
 * interleaved terms of the sums.
 */
#include "kernels/linalg/product.h"
#include "kernels/linalg/subgroup.h"

#define WIDTH GS_READ_TRAIT(*job, GS_TRAIT_WIDTH)

/* The number of loads in flight at once. */
#define BATCH (WIDTH == 1 ? 8 : 4)

GS_INLINE void add_terms(const gs_product_job *job, global const void *left, long left_offset,
                         global const void *right, const long *right_offsets, long depth,
                         gs_subgroup subgroup, number *sums) {
    long k = subgroup.member, members = 1 << subgroup.bits;
    long left_stride = job->left.column_stride, right_stride = job->right.column_stride;
    for (; k + (BATCH - 1) * members < depth; k += BATCH * members) {
        number x[8], y[8];
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++)
            x[i] = load(OPERANDS, left, left_offset + (k + i * members) * left_stride);
        GS_UNROLL_VARIANT
        for (int j = 0; j < WIDTH; j++) {
            GS_UNROLL_VARIANT
            for (int i = 0; i < BATCH; i++)
                y[i] = load(OPERANDS, right, right_offsets[j] + (k + i * members) * right_stride);
            GS_UNROLL_VARIANT
            for (int i = 0; i < BATCH; i++)
                sums[j] = multiply_add(x[i], y[i], sums[j]);
        }
    }
    for (; k < depth; k += members) {
        number x = load(OPERANDS, left, left_offset + k * left_stride);
        GS_UNROLL_VARIANT
        for (int j = 0; j < WIDTH; j++)
            sums[j] = multiply_add(x, load(OPERANDS, right, right_offsets[j] + k * right_stride),
                                   sums[j]);
    }
}

GS_KERNEL void product_thin(gs_product_job argument, global const void *left,
                            global const void *right, global void *target) {
    local number slots[GS_GROUP_SIZE];
    const gs_product_job *job = &argument;
    gs_subgroup subgroup = gs_subgroup_of(job->lane_bits, job->lanes_adjacent);
    ulong rows = job->target.rows, columns = job->target.columns;
    ulong strips = (columns + WIDTH - 1) / WIDTH, tasks = job->count * strips * rows;
    uint groups = get_num_groups(0) / (uint)job->splits, split = (uint)get_group_id(0) / groups;
    ulong task =
        (ulong)((uint)get_group_id(0) - split * groups) * subgroup.subgroups + subgroup.index;
    ulong strip = task / rows, row = task - strip * rows;
    ulong matrix = strip / strips, column = (strip - matrix * strips) * WIDTH;
    ulong first = split * job->split_depth;

    number sums[GS_THIN_WIDTH];
    long right_offsets[GS_THIN_WIDTH];
    GS_UNROLL
    for (int j = 0; j < GS_THIN_WIDTH; j++) {
        sums[j] = 0;
        right_offsets[j] = gs_entry(&job->right, matrix, min(column + j, columns - 1), first);
    }
    if (task < tasks)
        add_terms(job, left, gs_entry(&job->left, matrix, row, first), right, right_offsets,
                  min(job->left.columns - first, job->split_depth), subgroup, sums);
    GS_UNROLL_VARIANT
    for (int j = 0; j < WIDTH; j++) {
        number sum = gs_subgroup_sum(subgroup, slots, sums[j]);
        if (task < tasks && subgroup.member == 0 && column + j < columns)
            store_result(job, target,
                         gs_entry(&job->target, matrix * job->splits + split, row, column + j),
                         sum);
    }
}
