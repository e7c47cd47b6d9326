/* Sorting rows by level, on the host. */
#ifndef GS_BACKEND_CPU_SORT_H
#define GS_BACKEND_CPU_SORT_H

#include <stddef.h>
#include <stdint.h>

#include "base/call.h"

/* A stable counting sort of the positions 0 to count - 1 by their codes, on all threads. Each code
 * must be less than `levels`, and `count` less than 2^32. Positions with a negative code are left
 * out. Level j gets order[starts[j]] up to order[starts[j + 1]], so `starts` has levels + 1
 * entries. */
gs_status gs_sort_by_level(const int32_t *codes, size_t count, size_t levels, uint32_t *starts,
                           uint32_t *order, gs_call *call);

#endif
