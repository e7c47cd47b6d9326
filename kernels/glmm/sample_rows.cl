/* Runs a pass of kernels/glmm/rows.h. A work-group takes GS_LANE_QUAD lanes, and a work-item takes
 * GS_OWN_LANES of those, for every so many rows. `trials`, `weights` and `offset` may be null.
 *
 * Options: GS_FAMILY_ROW, the name of the row function, and GS_OWN_LANES, which is 2 or 4. */
#include "kernels/glmm/rows.h"
#include "kernels/math/glm/families.h"

#define SHARERS (GS_LANE_QUAD / GS_OWN_LANES) /* the work-items of one row */
#define STEP_ROWS (GS_GROUP_SIZE / SHARERS)
#define TOTALS (GS_COLUMN_TOTALS + GS_HELD_COLUMNS)
#define SLICES 16

#if GS_OWN_LANES == 4
typedef double4 lanes;
#else
typedef double2 lanes;
#endif

typedef union {
    lanes all;
    real each[GS_OWN_LANES];
} lane_view;

/* Adds up each of the totals from `first` up to `end` over the work-group, and writes it as a term
 * of the sum that is `shift` further on. */
GS_INLINE void write_totals(gs_rows_job job, global real *table, const lanes *totals, uint first,
                            uint end, uint shift, local lanes *by_item, local real *by_slice) {
    uint item = GS_ITEM, quads = job.width / GS_LANE_QUAD;
    GS_UNROLL
    for (uint k = 0; k < TOTALS; k++) {
        by_item[item] = totals[k];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < SLICES * GS_LANE_QUAD) {
            real sum = 0;
            for (uint at = item; at < STEP_ROWS * GS_LANE_QUAD; at += SLICES * GS_LANE_QUAD)
                sum += ((local real *)by_item)[at];
            by_slice[k * SLICES * GS_LANE_QUAD + item] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    uint k = item / GS_LANE_QUAD, lane = item % GS_LANE_QUAD;
    if (k >= first && k < end) {
        real sum = 0;
        for (uint slice = 0; slice < SLICES; slice++)
            sum += by_slice[(k * SLICES + slice) * GS_LANE_QUAD + lane];
        table[gs_term_row(job.sums, k + shift, get_group_id(0) / quads) * job.width +
              get_group_id(0) % quads * GS_LANE_QUAD + lane] = sum;
    }
}

GS_KERNEL void sample_rows(gs_rows_job job, global real *table, global const real *restrict x,
                           global const uint *restrict indices, global const real *restrict values,
                           global const real *restrict y, global const real *restrict trials,
                           global const real *restrict weights, global const real *restrict offset,
                           global real *restrict kept_weights) {
    local lanes by_item[GS_GROUP_SIZE], held[(GS_HELD_COLUMNS + 1) * SHARERS];
    local real by_slice[TOTALS * SLICES * GS_LANE_QUAD];
    uint item = GS_ITEM, quads = job.width / GS_LANE_QUAD, sharer = item % SHARERS;
    uint first_lane = get_group_id(0) % quads * GS_LANE_QUAD + sharer * GS_OWN_LANES;
    ulong step = job.width / GS_OWN_LANES;
    global lanes *own = (global lanes *)(table + first_lane);
    if (item < (GS_HELD_COLUMNS + 1) * SHARERS)
        held[item] =
            item / SHARERS <= job.columns ? own[(job.coefficient_row + item / SHARERS) * step] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    /* `volatile` keeps the coefficients out of registers. */
    volatile local const lanes *coefficients = held + sharer;
    lanes totals[TOTALS];
    GS_UNROLL
    for (int k = 0; k < TOTALS; k++)
        totals[k] = 0;
    ulong first = get_group_id(0) / quads * STEP_ROWS + item / SHARERS;
    ulong stride = (ulong)job.sums.terms * STEP_ROWS;
    for (ulong i = first; i < job.rows; i += stride) {
        global const real *row = x + gs_row_start(i, job.columns);
        real entries[GS_HELD_COLUMNS];
        uint first_index = indices[i],
             second_index = job.plain > 1 ? indices[job.padded_rows + i] : 0;
        GS_UNROLL
        for (int j = 0; j < GS_HELD_COLUMNS; j++)
            entries[j] = j < job.columns ? row[j * GS_TILE_ROWS] : 0;
        gs_row_input input = {y[i], trials ? trials[i] : 1};
        real weight = weights ? weights[i] : 1;

        /* The first two gathers are outside the loop, so that their loads overlap. */
        lane_view eta = {coefficients[0]}, value = {0}, score, aux;
        eta.all += job.plain > 0 ? own[first_index * step] : 0;
        eta.all += job.plain > 1 ? own[second_index * step] : 0;
        for (ulong g = min(job.plain, 2u); g < job.gathers; g++)
            eta.all += own[indices[g * job.padded_rows + i] * step] *
                       (g < job.plain ? 1 : values[(g - job.plain) * job.padded_rows + i]);
        GS_UNROLL
        for (int j = 0; j < GS_HELD_COLUMNS; j++)
            eta.all += entries[j] * coefficients[(j + 1) * SHARERS];
        for (ulong j = GS_HELD_COLUMNS; j < job.columns; j++)
            eta.all += row[j * GS_TILE_ROWS] * own[(job.coefficient_row + 1 + j) * step];

        if (job.kind == GS_CURVATURE_PASS) {
            score.all = -kept_weights[i] * eta.all;
        } else {
            eta.all += offset ? offset[i] : 0;
            global const real *parameters =
                table + first_lane +
                (job.parameter_row +
                 (job.has_cutpoints ? GS_CLASS_PARAMETERS * (uint)input.y : 0)) *
                    (ulong)job.width;
            real expected;
            GS_UNROLL
            for (int lane = GS_OWN_LANES - 1; lane >= 0; lane--) {
                input.eta = eta.each[lane];
                input.parameter = parameters[lane];
                input.lower = parameters[job.width + lane];
                input.upper = parameters[2 * job.width + lane];
                gs_row terms = GS_FAMILY_ROW(input);
                value.each[lane] = weight * terms.value;
                score.each[lane] = weight * terms.score;
                aux.each[lane] = weight * terms.aux_score;
                expected = weight * terms.expected;
            }
            if (job.kind == GS_WEIGHT_PASS && first_lane == 0)
                kept_weights[i] = expected;
            if (job.aux_row)
                own[(job.aux_row + i) * step] = aux.all;
        }
        own[(job.score_row + i) * step] = score.all;
        totals[GS_VALUE_TOTAL] += value.all;
        totals[GS_CONSTANT_TOTAL] += score.all;
        GS_UNROLL
        for (int j = 0; j < GS_HELD_COLUMNS; j++)
            totals[GS_COLUMN_TOTALS + j] += entries[j] * score.all;
    }

    for (uint start = 0;;) {
        write_totals(job, table, totals, start ? GS_COLUMN_TOTALS : 0,
                     GS_COLUMN_TOTALS + min(job.columns - start, (uint)GS_HELD_COLUMNS), start,
                     by_item, by_slice);
        start += GS_HELD_COLUMNS;
        if (start >= job.columns)
            break;
        GS_UNROLL
        for (int k = 0; k < TOTALS; k++)
            totals[k] = 0;
        for (ulong i = first; i < job.rows; i += stride) {
            global const real *row = x + gs_row_start(i, job.columns) + start * GS_TILE_ROWS;
            lanes score = own[(job.score_row + i) * step];
            GS_UNROLL
            for (int j = 0; j < GS_HELD_COLUMNS; j++)
                totals[GS_COLUMN_TOTALS + j] +=
                    (start + j < job.columns ? row[j * GS_TILE_ROWS] : 0) * score;
        }
    }
}
