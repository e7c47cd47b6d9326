/* Converts elements between dtypes. Strided or byte-swapped elements are first copied to contiguous
 * memory in the host's byte order, which the SIMD loops need. */
#include "array/convert.h"

#include <string.h>

#include "base/size.h"

GS_SIMD_NUMBER_VARIANTS(gs_converter, gs_converters);

enum { BLOCK = 256 };

/* With a constant size, each memcpy is one load and one store. */
static inline __attribute__((always_inline)) void
copy_sized(char *restrict target, ptrdiff_t target_stride, const char *restrict source,
           ptrdiff_t source_stride, size_t count, size_t size) {
    if (source_stride == 0 && target_stride == (ptrdiff_t)size)
        for (size_t i = 0; i < count; i++)
            memcpy(target + i * size, source, size);
    else
        for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
            memcpy(target + i * target_stride, source + i * source_stride, size);
}

void gs_copy_elements(char *target, ptrdiff_t target_stride, const char *source,
                      ptrdiff_t source_stride, size_t count, size_t size) {
    if (count > 8 && target_stride == (ptrdiff_t)size && source_stride == (ptrdiff_t)size)
        memcpy(target, source, count * size);
    else if (size == 8)
        copy_sized(target, target_stride, source, source_stride, count, 8);
    else if (size == 4)
        copy_sized(target, target_stride, source, source_stride, count, 4);
    else if (size == 2)
        copy_sized(target, target_stride, source, source_stride, count, 2);
    else
        copy_sized(target, target_stride, source, source_stride, count, 1);
}

/* Copies elements to contiguous memory, in the host's byte order. */
static void gather(gs_run source, size_t count, char *packed) {
    size_t size = gs_dtypes[source.dtype].size;
    if (!source.swapped)
        gs_copy_elements(packed, (ptrdiff_t)size, source.data, source.stride, count, size);
    for (size_t byte = 0; source.swapped && byte < size; byte++)
        gs_copy_elements(packed + byte, (ptrdiff_t)size, source.data + (size - 1 - byte),
                         source.stride, count, 1);
}

void gs_convert(gs_run source, size_t count, gs_dtype dtype, void *target) {
    /* bool is always converted, because NumPy's may be any byte and ours must be 0 or 1. */
    if (source.dtype == dtype && dtype != GS_BOOL) {
        gather(source, count, target);
        return;
    }
    const gs_converter *converter = GS_SIMD_CHOOSE(gs_converters, gs_compute_of(dtype));
    if (!source.swapped && source.stride == (ptrdiff_t)gs_dtypes[source.dtype].size) {
        converter->run(source.data, source.dtype, count, dtype, target);
        return;
    }
    char packed[BLOCK * sizeof(double)];
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t step = gs_min(BLOCK, count - done);
        gather(gs_run_from(source, done), step, packed);
        converter->run(packed, source.dtype, step, dtype,
                       (char *)target + done * gs_dtypes[dtype].size);
    }
}
