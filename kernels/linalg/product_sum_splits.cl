/* Adds up the parts of a product that was split along its depth. The job's left operand is the
 * parts, and a team takes one entry of the target. */
#include "kernels/linalg/product.h"
#include "kernels/linalg/subgroup.h"

GS_KERNEL void product_sum_splits(gs_product_job argument, global const number *restrict parts,
                                  global void *restrict target) {
    local number slots[GS_GROUP_SIZE];
    const gs_product_job *job = &argument;
    gs_team team = gs_join_team(job->lane_bits, false);
    uint entry = get_group_id(0) * team.teams + team.number;
    uint rows = job->target.rows, columns = job->target.columns;
    uint column = entry % columns, row = entry / columns % rows, matrix = entry / columns / rows;
    bool is_wanted = matrix < job->count && gs_is_in_part(job->part, row, column);
    number sum = 0;
    if (is_wanted) {
        global const number *first = parts + gs_entry(&job->left, matrix * job->parts, row, column);
        for (uint part = team.member; part < job->parts; part += 1 << team.bits)
            sum = gs_add(sum, first[part * job->left.stack_step]);
    }
    sum = gs_team_sum(team, slots, sum);
    if (is_wanted && team.member == 0)
        store_result(job, target, gs_entry(&job->target, matrix, row, column), sum);
}
