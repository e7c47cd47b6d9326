/* Householder QR of a panel. Step s applies the reflection of column s - 1, and then each
 * work-group notes its rows' share of the products of column s with the columns from there on.
 * Those are all that the next reflection needs, so a step takes one launch.
 *
 * The panel is left with R, above entries of no meaning. A team takes each column. */
#include "kernels/linalg/householder.h"

/* A group's notes are its products, then the unit in which it took column s. After the last
 * group's comes row s itself. */
#define NOTE(group) ((group) * (GS_PANEL + 1))
#define UNIT GS_PANEL

/* Rows that a work-item loads before it waits for any. */
#define BATCH 8

typedef struct {
    global real *panel; /* its columns are contiguous */
    long pitch;
    uint first, end; /* the group's rows */
    gs_team team;
} share;

/* The work-item's part of all groups' products, brought to one unit. */
GS_INLINE real gather_products(global const real *notes, uint groups, gs_team team, real scale,
                               bool is_square) {
    real sum = 0;
    for (uint group = team.member; group < groups; group += 1 << team.bits) {
        real ratio = notes[NOTE(group) + UNIT] * scale;
        sum += notes[NOTE(group) + team.number] * (is_square ? ratio * ratio : ratio);
    }
    return sum;
}

/* Reflects the team's column, given v'column, or for the reflection's own column stores v. Gives
 * the largest entry below row `done`. */
GS_INLINE real reflect_column(share own, global real *reflector, uint done, gs_reflection h,
                              real scale, real product) {
    global const real *x = own.panel + done * own.pitch;
    global real *y = own.panel + own.team.number * own.pitch;
    uint turn = 1 << own.team.bits;
    real largest = 0;
    for (uint row = max(own.first, done) + own.team.member; row < own.end; row += BATCH * turn) {
        real v[BATCH], old[BATCH];
        GS_UNROLL_VARIANT
        for (uint i = 0, at = row; i < BATCH; i++, at += turn) {
            v[i] = at < own.end && at > done ? x[at] : 0;
            old[i] = at < own.end ? y[at] : 0;
        }
        GS_UNROLL_VARIANT
        for (uint i = 0, at = row; i < BATCH; i++, at += turn) {
            real entry = (at == done ? h.head : v[i] * scale) * h.factor;
            real reflected = old[i] - entry * product;
            if (at < own.end)
                *(own.team.number == done ? reflector + at : y + at) =
                    own.team.number == done ? entry : reflected;
            largest = at > done ? fmax(largest, fabs(reflected)) : largest;
        }
    }
    return largest;
}

GS_INLINE real multiply_columns(share own, uint next, real scale) {
    global const real *x = own.panel + next * own.pitch;
    global const real *y = own.panel + own.team.number * own.pitch;
    real sum = 0, own_scale = own.team.number == next ? scale : 1;
    for (uint row = max(own.first, next + 1) + own.team.member; row < own.end;
         row += 1 << own.team.bits)
        sum += (x[row] * scale) * (y[row] * own_scale);
    return sum;
}

GS_KERNEL void qr_panel(gs_panel_job job, global real *data, global real *reflectors,
                        global real *all_notes) {
    local real slots[GS_GROUP_SIZE], squares;
    uint item = get_local_id(0), group = (uint)get_group_id(0) % job.groups;
    ulong matrix = (uint)get_group_id(0) / job.groups;
    uint width = job.panel.columns, first = group * job.group_rows;
    share own = {data + gs_entry(&job.panel, matrix, 0, 0), job.panel.column_step, first,
                 min(first + job.group_rows, (uint)job.panel.rows),
                 gs_join_team(job.lane_bits, true)};
    uint column = own.team.number, top = NOTE(job.groups);
    all_notes += matrix * 2 * GS_QR_NOTES(job.groups);

    for (uint step = job.first_step; step <= job.last_step; step++) {
        uint done = step - 1;
        global const real *notes = all_notes + (done & 1) * GS_QR_NOTES(job.groups);
        bool reflects = step > 0 && column >= done && column < width;
        real unit = gs_group_maximum(slots, step > 0 && item < job.groups ? notes[NOTE(item) + UNIT]
                                                                          : gs_unit_for(0));
        real scale = 1 / unit, largest = 0;
        real product = gs_team_sum(
            own.team, slots,
            reflects ? gather_products(notes, job.groups, own.team, scale, column == done) : 0);
        if (reflects && column == done && own.team.member == 0)
            squares = product;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (reflects) {
            gs_reflection h = gs_reflect(notes[top + done] * scale, squares);
            product = h.factor * (product + h.head * notes[top + column]);
            largest = reflect_column(own, reflectors + gs_entry(&job.reflectors, matrix, 0, done),
                                     done, h, scale, product);
            if (column == done && own.team.member == 0 && group == 0)
                own.panel[done * own.pitch + done] = h.image * unit;
        }
        for (uint row = own.first + item; step == 0 && row < own.end; row += GS_GROUP_SIZE)
            largest = fmax(largest, fabs(own.panel[row]));
        barrier(CLK_GLOBAL_MEM_FENCE);

        global real *next = all_notes + (step & 1) * GS_QR_NOTES(job.groups);
        bool multiplies = column >= step && column < width;
        unit = gs_unit_for(gs_group_maximum(slots, step == 0 || column == step ? largest : 0));
        product =
            gs_team_sum(own.team, slots, multiplies ? multiply_columns(own, step, 1 / unit) : 0);
        if (multiplies && own.team.member == 0) {
            next[NOTE(group) + column] = product;
            if (column == step)
                next[NOTE(group) + UNIT] = unit;
            if (group == 0) /* it has at least the panel's first GS_PANEL rows */
                next[top + column] = own.panel[column * own.pitch + step];
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
