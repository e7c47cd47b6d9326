/* Seeing an array as lines to fold: what reductions and scans share. */
#ifndef GS_ARRAY_LINES_H
#define GS_ARRAY_LINES_H

#include "array/array.h"
#include "kernels/array/jobs.h"
#include "kernels/math/statistics.h"

typedef struct {
    const char *name;
    gs_fold fold;
    gs_gives gives;
} gs_statistic_info;

extern const gs_statistic_info gs_statistics[GS_STATISTIC_COUNT];

typedef struct {
    gs_fold fold;
    bool skip_nan;
    gs_dtype compute, result;
    gs_array source;
    gs_lines lines;
    /* A result that lies in this order has line n's value at offset n, or, if it is a scan, has
     * the same lines, packed. */
    gs_order order;
} gs_folding;

/* Settles the types, given the result's or GS_NO_DTYPE, and finds the lines along `axes`. The
 * source is read where it lies if its strides allow, and otherwise from a copy. Release
 * `folding->source` afterwards. */
gs_status gs_folding_begin(gs_folding *folding, const gs_array *source, gs_axes axes,
                           gs_statistic statistic, gs_dtype dtype, bool skip_nan, gs_call *call);

static inline size_t gs_line_count(const gs_lines *lines) {
    return lines->outer * lines->inner;
}

static inline uint64_t gs_folding_traits(const gs_folding *folding, gs_dtype target) {
    return GS_TRAIT(folding->fold, GS_TRAIT_FOLD) | GS_TRAIT(folding->skip_nan, GS_TRAIT_SKIP_NAN) |
           GS_TRAIT(folding->source.dtype, GS_TRAIT_SOURCE) | GS_TRAIT(target, GS_TRAIT_TARGET);
}

#endif
