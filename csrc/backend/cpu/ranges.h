/* Scanning many items on all threads, in ranges whose boundaries do not depend on the number of
 * threads. The ranges' results are combined in order. */
#ifndef GS_BACKEND_CPU_RANGES_H
#define GS_BACKEND_CPU_RANGES_H

#include "base/call.h"
#include "base/size.h"

enum { GS_RANGE_ITEMS = 32 << 10 };

static inline size_t gs_range_count(size_t items) {
    return gs_divide_up(items, GS_RANGE_ITEMS);
}

/* Scans the items from `first` up to `end`. `result` is the range's own. */
typedef void gs_range_scan(const void *context, size_t first, size_t end, void *result);

/* `results` has `result_size` bytes for each range, and may be NULL if that is 0. */
gs_status gs_scan_ranges(size_t items, gs_range_scan *scan, const void *context, void *results,
                         size_t result_size, gs_call *call);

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

/* Returns the first item from `first` up to `end` that is sought, or `end` if there is none. */
typedef size_t gs_range_search(const void *context, size_t first, size_t end);

/* `found` receives the first of all the items that is sought, or `items`. */
gs_status gs_search_ranges(size_t items, gs_range_search *search, const void *context,
                           size_t *found, gs_call *call);

#endif
