/* Checks and counts on the host, for factors that are given as a code for each row.
 *
 * The codes may belong to the caller's caller, and change meanwhile. So each one is checked where
 * it is read, and a function fails if it meets one that is out of range. A `skips` array is NULL,
 * or is non-zero for the rows to ignore. */
#ifndef GS_DESIGN_LEVELS_CODES_H
#define GS_DESIGN_LEVELS_CODES_H

#include "design/pairs.h"

enum { GS_MAX_CROSSED_FACTORS = 64 };

gs_status gs_fail_on_code(gs_call *call);

/* Copies the codes, with -1 for a row that is skipped. */
gs_status gs_copy_codes(gs_coded factor, size_t rows, const uint8_t *skips, int32_t *copy,
                        gs_call *call);

/* Counts the levels that have a row. */
gs_status gs_count_levels(gs_coded factor, size_t rows, const uint8_t *skips, size_t *count,
                          gs_call *call);

/* Tests whether all the rows of each level of `fine` have the same code in `coarse`. If so,
 * `parents` holds that code for each level, or -1 for a level with no rows. */
gs_status gs_find_parents(gs_coded fine, const int32_t *coarse, size_t rows, const uint8_t *skips,
                          int32_t *parents, bool *is_nested, gs_call *call);

#endif
