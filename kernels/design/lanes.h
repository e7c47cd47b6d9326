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

/* The sum of `count` rows from `first` on. */
GS_INLINE real gs_sum_rows(gs_item_scratch scratch, gs_lane lane, uint64_t first, uint32_t count) {
    real sum = 0;
    for (uint32_t k = GS_ITEM; k < count; k += GS_ITEMS)
        sum += *gs_at(lane, first + k);
    return gs_sum_items(scratch, sum);
}

#endif
