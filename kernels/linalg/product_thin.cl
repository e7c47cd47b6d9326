/* Products whose target is narrow or small, such as a matrix times a vector. They are bound by
 * reading the left operand, which may have any steps. A team takes WIDTH entries of one row of the
 * target, and its members take turns along the depth. */
#include "kernels/linalg/product.h"
#include "kernels/linalg/subgroup.h"

#define WIDTH GS_READ_TRAIT(*job, GS_TRAIT_WIDTH)

/* Loads that are in flight at once. */
#define BATCH (WIDTH == 1 ? 8 : 4)

GS_INLINE void add_terms(const gs_product_job *job, global const void *left, long left_at,
                         global const void *right, const long *right_at, long depth, gs_team team,
                         number *sums) {
    long k = team.member, turn = 1 << team.bits;
    long left_step = job->left.column_step, right_step = job->right.column_step;
    for (; k + (BATCH - 1) * turn < depth; k += BATCH * turn) {
        number x[8], y[8];
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++)
            x[i] = load(OPERANDS, left, left_at + (k + i * turn) * left_step);
        GS_UNROLL_VARIANT
        for (int j = 0; j < WIDTH; j++) {
            GS_UNROLL_VARIANT
            for (int i = 0; i < BATCH; i++)
                y[i] = load(OPERANDS, right, right_at[j] + (k + i * turn) * right_step);
            GS_UNROLL_VARIANT
            for (int i = 0; i < BATCH; i++)
                sums[j] = multiply_add(x[i], y[i], sums[j]);
        }
    }
    for (; k < depth; k += turn) {
        number x = load(OPERANDS, left, left_at + k * left_step);
        GS_UNROLL_VARIANT
        for (int j = 0; j < WIDTH; j++)
            sums[j] = multiply_add(x, load(OPERANDS, right, right_at[j] + k * right_step), sums[j]);
    }
}

GS_KERNEL void product_thin(gs_product_job argument, global const void *left,
                            global const void *right, global void *target) {
    local number slots[GS_GROUP_SIZE];
    const gs_product_job *job = &argument;
    gs_team team = gs_join_team(job->lane_bits, job->lanes_adjacent);
    ulong rows = job->target.rows, columns = job->target.columns;
    ulong strips = (columns + WIDTH - 1) / WIDTH, tasks = job->count * strips * rows;
    uint groups = get_num_groups(0) / (uint)job->parts, part = (uint)get_group_id(0) / groups;
    ulong task = (ulong)((uint)get_group_id(0) - part * groups) * team.teams + team.number;
    ulong strip = task / rows, row = task - strip * rows;
    ulong matrix = strip / strips, column = (strip - matrix * strips) * WIDTH;
    ulong first = part * job->part_depth;

    number sums[GS_THIN_WIDTH];
    long right_at[GS_THIN_WIDTH];
    GS_UNROLL
    for (int j = 0; j < GS_THIN_WIDTH; j++) {
        sums[j] = 0;
        right_at[j] = gs_entry(&job->right, matrix, min(column + j, columns - 1), first);
    }
    if (task < tasks)
        add_terms(job, left, gs_entry(&job->left, matrix, row, first), right, right_at,
                  min(job->left.columns - first, job->part_depth), team, sums);
    GS_UNROLL_VARIANT
    for (int j = 0; j < WIDTH; j++) {
        number sum = gs_team_sum(team, slots, sums[j]);
        if (task < tasks && team.member == 0 && column + j < columns)
            store_result(job, target,
                         gs_entry(&job->target, matrix * job->parts + part, row, column + j), sum);
    }
}
