/* Householder QR of a panel (a strip of at most GS_PANEL columns). One subgroup (subgroup.h)
 * handles each column.
 *
 * Step s applies the reflection of column s - 1. Then each work-group computes, over its own rows,
 * the inner products of column s with itself and with the later columns. The next reflection needs
 * only those, so the work-groups exchange data only once per step. On exit the upper triangle of
 * the panel is R, and the entries below it are undefined.
 */
#include "kernels/linalg/householder.h"

/* Each work-group has one row of scratch: its inner products, and then the unit (a power of two) by
 * which it divided column s. After the last group's row comes a copy of row s of the panel. */
#define SCRATCH_ROW(group) ((group) * (GS_PANEL + 1))
#define UNIT GS_PANEL

/* The number of rows that a work-item loads before it uses any. */
#define BATCH 8

typedef struct {
    global real *panel; /* column-major */
    long pitch;
    uint first, end; /* the work-group's range of rows */
    gs_subgroup subgroup;
} panel_view;

/* This work-item's share of the sum of all groups' inner products, rescaled to a common unit. */
GS_INLINE real gather_products(global const real *scratch, uint groups, gs_subgroup subgroup,
                               real scale, bool is_square) {
    real sum = 0;
    for (uint group = subgroup.member; group < groups; group += 1 << subgroup.bits) {
        real ratio = scratch[SCRATCH_ROW(group) + UNIT] * scale;
        sum += scratch[SCRATCH_ROW(group) + subgroup.index] * (is_square ? ratio * ratio : ratio);
    }
    return sum;
}

/* Reflects the subgroup's column, given `product` = v'column. For the column that defines the
 * reflection, it stores v instead. Returns the largest magnitude below row `previous`. */
GS_INLINE real reflect_column(panel_view view, global real *reflector, uint previous,
                              gs_householder h, real scale, real product) {
    global const real *x = view.panel + previous * view.pitch;
    global real *y = view.panel + view.subgroup.index * view.pitch;
    uint members = 1 << view.subgroup.bits;
    real max_abs = 0;
    for (uint row = max(view.first, previous) + view.subgroup.member; row < view.end;
         row += BATCH * members) {
        real v[BATCH], old[BATCH];
        GS_UNROLL_VARIANT
        for (uint i = 0, entry_row = row; i < BATCH; i++, entry_row += members) {
            v[i] = entry_row < view.end && entry_row > previous ? x[entry_row] : 0;
            old[i] = entry_row < view.end ? y[entry_row] : 0;
        }
        GS_UNROLL_VARIANT
        for (uint i = 0, entry_row = row; i < BATCH; i++, entry_row += members) {
            real entry = (entry_row == previous ? h.head : v[i] * scale) * h.factor;
            real reflected = old[i] - entry * product;
            if (entry_row < view.end)
                *(view.subgroup.index == previous ? reflector + entry_row : y + entry_row) =
                    view.subgroup.index == previous ? entry : reflected;
            max_abs = entry_row > previous ? fmax(max_abs, fabs(reflected)) : max_abs;
        }
    }
    return max_abs;
}

/* This work-item's share of the inner product of column `next`, times `scale`, with the
 * subgroup's column, over the rows below row `next`. */
GS_INLINE real multiply_columns(panel_view view, uint next, real scale) {
    global const real *x = view.panel + next * view.pitch;
    global const real *y = view.panel + view.subgroup.index * view.pitch;
    real sum = 0, y_scale = view.subgroup.index == next ? scale : 1;
    for (uint row = max(view.first, next + 1) + view.subgroup.member; row < view.end;
         row += 1 << view.subgroup.bits)
        sum += (x[row] * scale) * (y[row] * y_scale);
    return sum;
}

GS_KERNEL void qr_panel(gs_panel_job job, global real *data, global real *reflectors,
                        global real *all_scratch) {
    local real slots[GS_GROUP_SIZE], squares;
    uint item = get_local_id(0), group = (uint)get_group_id(0) % job.groups;
    ulong matrix = (uint)get_group_id(0) / job.groups;
    uint width = job.panel.columns, first = group * job.group_rows;
    panel_view view = {data + gs_entry(&job.panel, matrix, 0, 0), job.panel.column_stride, first,
                       min(first + job.group_rows, (uint)job.panel.rows),
                       gs_subgroup_of(job.lane_bits, true)};
    uint column = view.subgroup.index, top_row = SCRATCH_ROW(job.groups);
    all_scratch += matrix * 2 * GS_QR_SCRATCH(job.groups);

    for (uint step = job.first_step; step <= job.last_step; step++) {
        uint previous = step - 1;
        global const real *scratch = all_scratch + (previous & 1) * GS_QR_SCRATCH(job.groups);
        bool reflects = step > 0 && column >= previous && column < width;
        real unit = gs_group_maximum(slots, step > 0 && item < job.groups
                                                ? scratch[SCRATCH_ROW(item) + UNIT]
                                                : gs_floor_power_of_two(0));
        real scale = 1 / unit, max_abs = 0;
        real product =
            gs_subgroup_sum(view.subgroup, slots,
                            reflects ? gather_products(scratch, job.groups, view.subgroup, scale,
                                                       column == previous)
                                     : 0);
        if (reflects && column == previous && view.subgroup.member == 0)
            squares = product;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (reflects) {
            gs_householder h = gs_make_householder(scratch[top_row + previous] * scale, squares);
            product = h.factor * (product + h.head * scratch[top_row + column]);
            max_abs =
                reflect_column(view, reflectors + gs_entry(&job.reflectors, matrix, 0, previous),
                               previous, h, scale, product);
            if (column == previous && view.subgroup.member == 0 && group == 0)
                view.panel[previous * view.pitch + previous] = h.image * unit;
        }
        for (uint row = view.first + item; step == 0 && row < view.end; row += GS_GROUP_SIZE)
            max_abs = fmax(max_abs, fabs(view.panel[row]));
        barrier(CLK_GLOBAL_MEM_FENCE);

        global real *next = all_scratch + (step & 1) * GS_QR_SCRATCH(job.groups);
        bool multiplies = column >= step && column < width;
        unit = gs_floor_power_of_two(
            gs_group_maximum(slots, step == 0 || column == step ? max_abs : 0));
        product = gs_subgroup_sum(view.subgroup, slots,
                                  multiplies ? multiply_columns(view, step, 1 / unit) : 0);
        if (multiplies && view.subgroup.member == 0) {
            next[SCRATCH_ROW(group) + column] = product;
            if (column == step)
                next[SCRATCH_ROW(group) + UNIT] = unit;
            if (group == 0) /* group 0 has at least the panel's first GS_PANEL rows */
                next[top_row + column] = view.panel[column * view.pitch + step];
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
