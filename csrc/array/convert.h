/* Converting elements between dtypes on the host.
 *
 * The rules are NumPy's. A floating target rounds to nearest. An integer target truncates floating
 * values, and wraps wider integers. A bool target is true for any nonzero value. Where NumPy's
 * result is undefined, a floating value saturates, and NaN becomes 0. uint64 is read as float64.
 */
#ifndef GS_ARRAY_CONVERT_H
#define GS_ARRAY_CONVERT_H

#include "array/dtype.h"

/* A run: a strided 1-D sequence of elements in host memory, of any alignment and byte order. */
typedef struct {
    const char *data;
    ptrdiff_t stride; /* in bytes */
    gs_dtype dtype;
    bool swapped;
} gs_run;

/* A run of contiguous elements in the host's byte order. */
static inline gs_run gs_packed_run(const void *data, gs_dtype dtype) {
    return (gs_run){data, (ptrdiff_t)gs_dtypes[dtype].size, dtype, false};
}

static inline gs_run gs_run_from(gs_run run, size_t first) {
    run.data += (ptrdiff_t)first * run.stride;
    return run;
}

/* Converts `count` elements to `dtype`, which must be storable (gs_is_stored). `target` must be
 * contiguous and aligned. */
void gs_convert(gs_run source, size_t count, gs_dtype dtype, void *target);

/* Copies elements of `size` bytes without conversion. Strides are in bytes, and no alignment is
 * needed. */
void gs_copy_elements(char *target, ptrdiff_t target_stride, const char *source,
                      ptrdiff_t source_stride, size_t count, size_t size);

/* The SIMD loops that convert contiguous elements in the host's byte order. Each compute type has
 * its own converter, which handles the target dtypes that are computed in that type. */
typedef struct {
    void (*run)(const void *source, gs_dtype from, size_t count, gs_dtype to, void *target);
} gs_converter;

#endif
