/* Centres, scales and stores the rows of a matrix in C order, as pack.c does on the host.
 *
 * A work-item takes one column of one tile at a time, so neighbours read neighbouring elements.
 * Each work-group writes partial moments for its band of columns. `scaling` has each column's
 * centre and the reciprocal of its scale.
 *
 * Two arguments may be NULL. `tile_rows` has the matrix's row at which each tile starts. `masks`
 * has two words for each tile, with a bit for each row. The first marks the inactive rows, and the
 * second receives those of them that could not be stored. */
#include "kernels/common/elements.h"
#include "kernels/common/launch.h"
#include "kernels/design/packing.h"
#include "kernels/design/tiles.h"

enum { QUAD = 4 };

GS_INLINE gs_column_moments moments_of(double x, double value, uint storage) {
    gs_column_moments moments = {value, value * value, x, x, 0 * x, 0, 0, 0};
    if (storage == GS_FLOAT16) {
        ushort bits = to_half(value);
        moments.errors = vload_half(0, (const half *)&bits) - value;
        moments.error_squares = moments.errors * moments.errors;
        moments.error_products = moments.errors * value;
    }
    return moments;
}

/* Packs `count` rows that start at element `from`. Returns the rows that could not be stored. */
GS_INLINE uint pack_tile(gs_pack_job job, global const void *array, long from, uint count,
                         uint inactive, double2 scaling, global void *x, long to,
                         gs_column_moments *moments) {
    uint unstored = 0;
    for (uint first = 0; first < GS_TILE_ROWS; first += QUAD) {
        double values[QUAD];
        GS_UNROLL
        for (uint i = 0; i < QUAD; i++)
            values[i] =
                load(job.source, array, from + min(first + i, count - 1) * (long)job.columns);
        GS_UNROLL
        for (uint i = 0; i < QUAD; i++) {
            uint row = first + i;
            double value = values[i] * scaling.y - scaling.x * scaling.y;
            if (row >= count) {
                value = 0;
            } else if (!(inactive >> row & 1)) {
                gs_add_moments(moments, moments_of(values[i], value, job.storage));
            } else if (!(fabs(value) <= gs_max_stored_value(job.storage))) {
                value = 0;
                unstored |= 1U << row;
            }
            values[i] = value;
        }
        store_quad(job.storage, x, to + first, values);
    }
    return unstored;
}

GS_KERNEL void pack_columns(gs_pack_job job, global const void *restrict array,
                            global const long *restrict tile_rows,
                            global const double2 *restrict scaling, global uint *restrict masks,
                            global void *restrict x, global gs_column_moments *restrict partials) {
    local gs_column_moments by_item[GS_GROUP_SIZE];
    uint item = get_local_id(0), lanes = GS_GROUP_SIZE / job.band_columns;
    uint bands = (job.columns + job.band_columns - 1) / job.band_columns;
    uint segment = get_group_id(0) / bands, segments = get_num_groups(0) / bands;
    uint column = get_group_id(0) % bands * job.band_columns + item % job.band_columns;
    ulong end = column < job.columns ? job.rows : 0;
    gs_column_moments moments = gs_no_moments();
    for (ulong tile = segment * lanes + item / job.band_columns; tile * GS_TILE_ROWS < end;
         tile += segments * lanes) {
        ulong row = tile * GS_TILE_ROWS;
        ulong array_row = tile_rows ? tile_rows[tile] : job.first_row + row;
        uint unstored =
            pack_tile(job, array, job.offset + array_row * job.columns + column,
                      min(end - row, (ulong)GS_TILE_ROWS), masks ? masks[2 * tile] : 0,
                      scaling[column], x, row * job.columns + column * GS_TILE_ROWS, &moments);
        if (unstored)
            atomic_or(masks + 2 * tile + 1, unstored);
    }
    by_item[item] = moments;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < job.band_columns && column < job.columns) {
        for (uint lane = 1; lane < lanes; lane++)
            gs_add_moments(&moments, by_item[lane * job.band_columns + item]);
        partials[(ulong)segment * job.columns + column] = moments;
    }
}
