/* Adds up the partial products of a product whose inner dimension was split (split-K). The job's
 * left operand is the stack of partial products. One subgroup (subgroup.h) sums each entry of the
 * target. */
#include "kernels/linalg/product.h"
#include "kernels/linalg/subgroup.h"

GS_KERNEL void product_sum_splits(gs_product_job argument, global const number *restrict splits,
                                  global void *restrict target) {
    local number slots[GS_GROUP_SIZE];
    const gs_product_job *job = &argument;
    gs_subgroup subgroup = gs_subgroup_of(job->lane_bits, false);
    uint entry = get_group_id(0) * subgroup.subgroups + subgroup.index;
    uint rows = job->target.rows, columns = job->target.columns;
    uint column = entry % columns, row = entry / columns % rows, matrix = entry / columns / rows;
    bool is_needed = matrix < job->count && gs_is_in_triangle(job->uplo, row, column);
    number sum = 0;
    if (is_needed) {
        global const number *first =
            splits + gs_entry(&job->left, matrix * job->splits, row, column);
        for (uint split = subgroup.member; split < job->splits; split += 1 << subgroup.bits)
            sum = gs_add(sum, first[split * job->left.stack_stride]);
    }
    sum = gs_subgroup_sum(subgroup, slots, sum);
    if (is_needed && subgroup.member == 0)
        store_result(job, target, gs_entry(&job->target, matrix, row, column), sum);
}
