#include "array/convert.h"

#include <string.h>

#include "array/half.h"
#include "base/size.h"

/* Elements go through a block of doubles or of int64, which holds each of them exactly. */
enum { BLOCK = 256 };

#define READ(type, expression)                                                                     \
    for (size_t i = 0; i < count; i++) {                                                           \
        type value;                                                                                \
        memcpy(&value, source.data + (ptrdiff_t)i * source.stride, sizeof value);                  \
        wide[i] = (expression);                                                                    \
    }                                                                                              \
    break

#define WRITE(type, expression)                                                                    \
    for (size_t i = 0; i < count; i++)                                                             \
        ((type *)target)[i] = (type)(expression);                                                  \
    break

static bool is_read_as_double(gs_dtype dtype) {
    return gs_dtypes[dtype].kind == 'f' || dtype == GS_UINT64;
}

static void read_doubles(gs_run source, size_t count, double *wide) {
    switch (source.dtype) {
    case GS_FLOAT16:
        READ(uint16_t, gs_half_to_float(value));
    case GS_FLOAT32:
        READ(float, value);
    case GS_UINT64:
        READ(uint64_t, (double)value);
    default:
        READ(double, value);
    }
}

static void read_integers(gs_run source, size_t count, int64_t *wide) {
    switch (source.dtype) {
    case GS_BOOL:
        READ(uint8_t, value != 0);
    case GS_INT8:
        READ(int8_t, (int64_t)value);
    case GS_INT16:
        READ(int16_t, value);
    case GS_INT32:
        READ(int32_t, value);
    case GS_UINT8:
        READ(uint8_t, value);
    case GS_UINT16:
        READ(uint16_t, value);
    case GS_UINT32:
        READ(uint32_t, value);
    default:
        READ(int64_t, value);
    }
}

/* `limit` is the target's largest value; its negation less one is the smallest. */
static int64_t saturate(double value, int64_t limit) {
    if (isnan(value))
        return 0;
    if (value >= (double)limit)
        return limit;
    return value <= (double)(-limit - 1) ? -limit - 1 : (int64_t)value;
}

static void write_doubles(const double *wide, size_t count, gs_dtype dtype, void *target) {
    switch (dtype) {
    case GS_FLOAT16:
        WRITE(uint16_t, gs_half_from_double(wide[i]));
    case GS_FLOAT32:
        WRITE(float, wide[i]);
    case GS_INT32:
        WRITE(int32_t, saturate(wide[i], INT32_MAX));
    case GS_INT64:
        WRITE(int64_t, saturate(wide[i], INT64_MAX));
    case GS_BOOL:
        WRITE(uint8_t, wide[i] != 0);
    default:
        WRITE(double, wide[i]);
    }
}

static void write_integers(const int64_t *wide, size_t count, gs_dtype dtype, void *target) {
    switch (dtype) {
    case GS_FLOAT16:
        WRITE(uint16_t, gs_half_from_double((double)wide[i]));
    case GS_FLOAT32:
        WRITE(float, wide[i]);
    case GS_FLOAT64:
        WRITE(double, wide[i]);
    case GS_INT32:
        WRITE(uint32_t, wide[i]);
    case GS_BOOL:
        WRITE(uint8_t, wide[i] != 0);
    default:
        WRITE(int64_t, wide[i]);
    }
}

static gs_run swap_bytes(gs_run source, size_t count, char *native) {
    size_t size = gs_dtypes[source.dtype].size;
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < size; byte++)
            native[i * size + byte] = gs_run_from(source, i).data[size - 1 - byte];
    return gs_packed_run(native, source.dtype);
}

static void convert_block(gs_run source, size_t count, gs_dtype dtype, void *target) {
    char native[BLOCK * sizeof(double)];
    if (source.swapped)
        source = swap_bytes(source, count, native);
    if (is_read_as_double(source.dtype)) {
        double wide[BLOCK];
        read_doubles(source, count, wide);
        write_doubles(wide, count, dtype, target);
    } else {
        int64_t wide[BLOCK];
        read_integers(source, count, wide);
        write_integers(wide, count, dtype, target);
    }
}

void gs_convert(gs_run source, size_t count, gs_dtype dtype, void *target) {
    size_t size = gs_dtypes[dtype].size;
    bool is_packed = !source.swapped && source.stride == (ptrdiff_t)size;
    if (is_packed && source.dtype == dtype && dtype != GS_BOOL)
        memcpy(target, source.data, count * size);
    else if (!source.swapped && dtype == GS_FLOAT64 && is_read_as_double(source.dtype))
        read_doubles(source, count, target);
    else
        for (size_t done = 0; done < count; done += BLOCK)
            convert_block(gs_run_from(source, done), gs_min(BLOCK, count - done), dtype,
                          (char *)target + done * size);
}
