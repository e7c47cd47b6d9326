/* Loops over ranges of rows or levels on all the host's threads, with sums in a fixed order. */
#ifndef GS_DESIGN_LEVELS_RANGES_H
#define GS_DESIGN_LEVELS_RANGES_H

#include <stddef.h>

#include "base/call.h"

/* Handles the items from `first` up to `end`, and adds to `sums`, which start at 0. */
typedef void gs_range_task(const void *context, size_t first, size_t end, double *sums);

/* Cuts `count` items into ranges, each of a multiple of 32 items but for the last. `cost` is about
 * the number of values that one item touches. Writes `width` sums over all the ranges. */
gs_status gs_sum_ranges(size_t count, size_t cost, gs_range_task *task, const void *context,
                        size_t width, double *sums, gs_call *call);

static inline gs_status gs_for_ranges(size_t count, size_t cost, gs_range_task *task,
                                      const void *context, gs_call *call) {
    return gs_sum_ranges(count, cost, task, context, 0, NULL, call);
}

#endif
