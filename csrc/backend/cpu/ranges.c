/* Runs a scan or a search as a task for each range. */
#include "backend/cpu/ranges.h"

#include <stdatomic.h>

#include "backend/cpu/threads.h"

typedef struct {
    size_t items;
    const void *context;
    gs_range_scan *scan;
    char *results;
    size_t result_size;
    gs_range_search *search;
    atomic_size_t found;
} job;

static size_t range_end(const job *j, size_t range) {
    return gs_min((range + 1) * GS_RANGE_ITEMS, j->items);
}

static void scan_range(void *context, size_t range, size_t worker) {
    (void)worker;
    const job *j = context;
    j->scan(j->context, range * GS_RANGE_ITEMS, range_end(j, range),
            j->results ? j->results + range * j->result_size : NULL);
}

gs_status gs_scan_ranges(size_t items, gs_range_scan *scan, const void *context, void *results,
                         size_t result_size, gs_call *call) {
    return gs_parallel(gs_range_count(items), scan_range,
                       &(job){items, context, scan, results, result_size, NULL, 0}, call);
}

static void search_range(void *context, size_t range, size_t worker) {
    (void)worker;
    job *j = context;
    size_t first = range * GS_RANGE_ITEMS, end = range_end(j, range), earliest = j->found;
    size_t item = first < earliest ? j->search(j->context, first, end) : end;
    while (item < gs_min(end, earliest) &&
           !atomic_compare_exchange_weak(&j->found, &earliest, item))
        continue;
}

gs_status gs_search_ranges(size_t items, gs_range_search *search, const void *context,
                           size_t *found, gs_call *call) {
    job j = {.items = items, .context = context, .search = search, .found = items};
    GS_TRY(gs_parallel(gs_range_count(items), search_range, &j, call));
    *found = j.found;
    return GS_OK;
}
