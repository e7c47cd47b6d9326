/* One loop for each pair of element types, by the rules in convert.h. */
#include <string.h>
#ifdef __F16C__
#include <immintrin.h>
#endif

#include "array/convert.h"
#include "array/half.h"
#include "kernels/math/real.h"

/* A source element, held as a double or as an integer. */
typedef struct {
    bool is_real;
    double real_value;
    int64_t integer;
} element;

#define READ(type, ...)                                                                            \
    {                                                                                              \
        type x;                                                                                    \
        memcpy(&x, source + i * sizeof x, sizeof x);                                               \
        return (element){__VA_ARGS__};                                                             \
    }

GS_INLINE element read_element(const char *source, gs_dtype from, size_t i) {
    switch (from) {
    case GS_FLOAT16:
        READ(uint16_t, true, gs_half_to_float(x), 0)
    case GS_FLOAT32:
        READ(float, true, x, 0)
    case GS_FLOAT64:
        READ(double, true, x, 0)
    case GS_UINT64:
        READ(uint64_t, true, (double)x, 0)
    case GS_BOOL:
        READ(uint8_t, false, 0, x != 0)
    case GS_INT8:
        READ(int8_t, false, 0, (int64_t)x)
    case GS_INT16:
        READ(int16_t, false, 0, x)
    case GS_INT32:
        READ(int32_t, false, 0, x)
    case GS_UINT8:
        READ(uint8_t, false, 0, x)
    case GS_UINT16:
        READ(uint16_t, false, 0, x)
    case GS_UINT32:
        READ(uint32_t, false, 0, x)
    default:
        READ(int64_t, false, 0, x)
    }
}

/* `limit` is the largest value of the target type, whose smallest is -limit - 1. */
GS_INLINE int64_t to_integer(element x, int64_t limit) {
    if (!x.is_real)
        return x.integer;
    if (isnan(x.real_value))
        return 0;
    if (x.real_value >= (double)limit)
        return limit;
    return x.real_value <= (double)(-limit - 1) ? -limit - 1 : (int64_t)x.real_value;
}

GS_INLINE void write_element(void *target, gs_dtype to, size_t i, element x) {
    double as_double = x.is_real ? x.real_value : (double)x.integer;
    if (to == GS_FLOAT16)
        ((uint16_t *)target)[i] = gs_half_from_double(as_double);
    else if (to == GS_FLOAT32)
        ((float *)target)[i] = x.is_real ? (float)x.real_value : (float)x.integer;
    else if (to == GS_FLOAT64)
        ((double *)target)[i] = as_double;
    else if (to == GS_INT32)
        ((uint32_t *)target)[i] = (uint32_t)to_integer(x, INT32_MAX);
    else if (to == GS_INT64)
        ((int64_t *)target)[i] = to_integer(x, INT64_MAX);
    else
        ((uint8_t *)target)[i] = x.is_real ? x.real_value != 0 : x.integer != 0;
}

/* Converts between float16 and float32 with F16C instructions, where they apply. Returns the number
 * of elements converted. */
GS_INLINE size_t convert_halves(const char *source, gs_dtype from, size_t count, gs_dtype to,
                                void *target) {
    size_t i = 0;
#ifdef __F16C__
    /* NOLINTBEGIN(portability-simd-intrinsics) */
    for (; from == GS_FLOAT16 && to == GS_FLOAT32 && i + 8 <= count; i += 8)
        _mm256_storeu_ps((float *)target + i,
                         _mm256_cvtph_ps(_mm_loadu_si128((const void *)(source + 2 * i))));
    for (; from == GS_FLOAT32 && to == GS_FLOAT16 && i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)((uint16_t *)target + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps((const void *)(source + 4 * i)),
                                         _MM_FROUND_TO_NEAREST_INT));
        /* NOLINTEND(portability-simd-intrinsics) */
#else
    (void)source, (void)from, (void)count, (void)to, (void)target;
#endif
    return i;
}

GS_INLINE void convert_pair(const char *restrict source, gs_dtype from, size_t count, gs_dtype to,
                            void *restrict target) {
    for (size_t i = convert_halves(source, from, count, to, target); i < count; i++)
        write_element(target, to, i, read_element(source, from, i));
}

#define FROM(dtype)                                                                                \
    if (from == (dtype))                                                                           \
    convert_pair(source, dtype, count, to, target)

GS_INLINE void convert_to(const void *source, gs_dtype from, size_t count, gs_dtype to,
                          void *target) {
    FROM(GS_FLOAT16);
    FROM(GS_FLOAT32);
    FROM(GS_FLOAT64);
    FROM(GS_INT32);
    FROM(GS_INT64);
    FROM(GS_BOOL);
    FROM(GS_INT8);
    FROM(GS_INT16);
    FROM(GS_UINT8);
    FROM(GS_UINT16);
    FROM(GS_UINT32);
    FROM(GS_UINT64);
}

#define TO(dtype)                                                                                  \
    if (to == (dtype))                                                                             \
    convert_to(source, from, count, dtype, target)

static void convert(const void *source, gs_dtype from, size_t count, gs_dtype to, void *target) {
#if GS_INTEGER
    TO(GS_INT32);
    TO(GS_INT64);
    TO(GS_BOOL);
#elif GS_SINGLE
    TO(GS_FLOAT16);
    TO(GS_FLOAT32);
#else
    TO(GS_FLOAT64);
#endif
}

const gs_converter GS_SIMD_SYMBOL(gs_converters) = {convert};
