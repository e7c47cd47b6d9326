/* Converting elements on the host.
 *
 * The rules are NumPy's: floating targets round to nearest, integer targets truncate floating
 * values and wrap wider integers, and bool is "not zero". Where NumPy's result is undefined, a
 * floating value saturates, and NaN becomes 0. uint64 is read as float64. */
#ifndef GS_ARRAY_CONVERT_H
#define GS_ARRAY_CONVERT_H

#include "array/dtype.h"

/* Evenly spaced elements, of any alignment and byte order. */
typedef struct {
    const char *data;
    ptrdiff_t stride; /* in bytes */
    gs_dtype dtype;
    bool swapped;
} gs_run;

static inline gs_run gs_packed_run(const void *data, gs_dtype dtype) {
    return (gs_run){data, (ptrdiff_t)gs_dtypes[dtype].size, dtype, false};
}

static inline gs_run gs_run_from(gs_run run, size_t first) {
    run.data += (ptrdiff_t)first * run.stride;
    return run;
}

/* `target` is contiguous and aligned, and `dtype` is one that can be stored. */
void gs_convert(gs_run source, size_t count, gs_dtype dtype, void *target);

/* Copies elements of `size` bytes as they are. Strides are in bytes, and need no alignment. */
void gs_copy_elements(char *target, ptrdiff_t target_stride, const char *source,
                      ptrdiff_t source_stride, size_t count, size_t size);

/* Converts contiguous elements in the host's byte order. There is one for each compute type, and
 * it takes the targets that are computed in that type. */
typedef struct {
    void (*run)(const void *source, gs_dtype from, size_t count, gs_dtype to, void *target);
} gs_converter;

#endif
