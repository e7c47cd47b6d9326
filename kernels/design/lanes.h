/* How kernels address the table of csrc/design/lanes.h. */
#ifndef GS_KERNELS_DESIGN_LANES_H
#define GS_KERNELS_DESIGN_LANES_H

#include "kernels/common/items.h"

/* The table's width is a multiple of this, so that one gather serves so many lanes. */
#define GS_LANE_QUAD 4

/* The input row that is non-zero in the lanes that take part. The other lanes hold stale values. */
#define GS_ACTIVE_ROW 0

/* One column of the table. */
typedef struct {
    GS_ON_DEVICE real *first;
    uint64_t step;
} gs_lane;

GS_INLINE gs_lane gs_lane_of(GS_ON_DEVICE real *table, uint32_t width, uint32_t lane) {
    gs_lane column = {table + lane, width};
    return column;
}

GS_INLINE GS_ON_DEVICE real *gs_at(gs_lane lane, uint64_t row) {
    return lane.first + row * lane.step;
}

/* Some sums that have `terms` rows each. */
typedef struct {
    uint32_t first_row, terms, first_result;
} gs_lane_sums;

GS_INLINE uint64_t gs_term_row(gs_lane_sums sums, uint32_t sum, uint32_t term) {
    return sums.first_row + (uint64_t)sum * sums.terms + term;
}

/* Writes one term of a sum, to which every work-item contributes a value. */
GS_INLINE void gs_write_term(gs_item_scratch scratch, gs_lane lane, uint64_t row, real value) {
    real term = gs_sum_items(scratch, value);
    if (GS_ITEM == 0)
        *gs_at(lane, row) = term;
}

/* A work-item's part of the sum of `count` rows from `first` on. */
GS_INLINE real gs_item_rows(gs_lane lane, uint64_t first, uint32_t count) {
    real sum = 0;
    for (uint32_t k = GS_ITEM; k < count; k += GS_ITEMS)
        sum += *gs_at(lane, first + k);
    return sum;
}

/* A gs_lane_product that has a factor for every entry. */
typedef struct {
    GS_ON_DEVICE const uint32_t *starts, *indices;
    GS_ON_DEVICE const real *factors;
} gs_lane_matrix;

/* One of its rows times a lane, over every `step`th entry from `first` on. */
GS_INLINE real gs_row_product(gs_lane_matrix matrix, gs_lane lane, uint64_t row, uint32_t first,
                              uint32_t step) {
    real sum = 0;
    for (uint64_t k = matrix.starts[row] + first, end = matrix.starts[row + 1]; k < end; k += step)
        sum += matrix.factors[k] * *gs_at(lane, matrix.indices[k]);
    return sum;
}

#endif
