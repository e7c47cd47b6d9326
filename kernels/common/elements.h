/* Loading and storing elements of any type as `number`, by the rules in csrc/array/convert.h.
 * Half needs no extension when it is only loaded and stored. */
#ifndef GS_KERNELS_ELEMENTS_H
#define GS_KERNELS_ELEMENTS_H

#include "kernels/array/jobs.h"
#include "kernels/math/number.h"

/* A program that reads its traits at run time holds every case, and is not worth unrolling. */
#ifdef GS_TRAITS
#define GS_UNROLL_VARIANT GS_UNROLL
#else
#define GS_UNROLL_VARIANT _Pragma("nounroll")
#endif

/* get_global_id has 32 bits on some drivers. */
GS_INLINE ulong item_number(void) {
    return get_group_id(0) * (ulong)GS_GROUP_SIZE + get_local_id(0);
}

GS_INLINE number load(uint dtype, global const void *data, long at) {
    switch (dtype) {
    case GS_FLOAT16:
        return vload_half(0, (global const half *)data + at);
    case GS_FLOAT32:
        return ((global const float *)data)[at];
#if GS_HAS_FLOAT64
    case GS_FLOAT64:
        return ((global const double *)data)[at];
#endif
    case GS_INT32:
        return ((global const int *)data)[at];
    case GS_INT64:
        return ((global const long *)data)[at];
    default:
        return ((global const uchar *)data)[at];
    }
}

#define UNPACK(type, expression)                                                                   \
    {                                                                                              \
        type quad = (expression);                                                                  \
        values[0] = quad.x, values[1] = quad.y, values[2] = quad.z, values[3] = quad.w;            \
        return;                                                                                    \
    }

/* Some drivers read a vector of halves one by one, unless it is already in registers. */
GS_INLINE float4 widen_halves(ushort4 bits) {
    return vload_half4(0, (const half *)&bits);
}

/* `at` is a multiple of four. */
GS_INLINE void load_quad(uint dtype, global const void *data, long at, number *values) {
    switch (dtype) {
    case GS_FLOAT16:
        UNPACK(float4, widen_halves(((global const ushort4 *)data)[at >> 2]))
    case GS_FLOAT32:
        UNPACK(float4, ((global const float4 *)data)[at >> 2])
#if GS_HAS_FLOAT64
    case GS_FLOAT64:
        UNPACK(double4, ((global const double4 *)data)[at >> 2])
#endif
    case GS_INT32:
        UNPACK(int4, ((global const int4 *)data)[at >> 2])
    case GS_INT64:
        UNPACK(long4, ((global const long4 *)data)[at >> 2])
    default:
        UNPACK(uchar4, ((global const uchar4 *)data)[at >> 2])
    }
}

GS_INLINE ushort to_half(number x) {
    ushort bits;
    vstore_half_rte((real)x, 0, (half *)&bits);
    return bits;
}

GS_INLINE int to_int(number x) {
    return GS_INTEGER ? (int)x : gs_is_nan(x) ? 0 : convert_int_sat(x);
}

GS_INLINE long to_long(number x) {
    return gs_is_nan(x) ? 0 : convert_long_sat(x);
}

GS_INLINE uchar to_bool(number x) {
    return x != 0;
}

#if GS_HAS_FLOAT64
#define FOR_FLOAT64(STORE) STORE(GS_FLOAT64, double, double4, convert_double)
#else
#define FOR_FLOAT64(STORE)
#endif

/* STORE(dtype, type, vector of four, conversion) */
#define FOR_EACH_DTYPE(STORE)                                                                      \
    STORE(GS_FLOAT16, ushort, ushort4, to_half)                                                    \
    STORE(GS_FLOAT32, float, float4, convert_float)                                                \
    FOR_FLOAT64(STORE)                                                                             \
    STORE(GS_INT32, int, int4, to_int)                                                             \
    STORE(GS_INT64, long, long4, to_long)                                                          \
    STORE(GS_BOOL, uchar, uchar4, to_bool)

#define STORE_ONE(stored, type, vector, convert)                                                   \
    if (dtype == stored)                                                                           \
        ((global type *)data)[at] = convert(x);

GS_INLINE void store(uint dtype, global void *data, long at, number x) {
    FOR_EACH_DTYPE(STORE_ONE)
}

#define STORE_FOUR(stored, type, vector, convert)                                                  \
    if (dtype == stored)                                                                           \
        ((global vector *)data)[at >> 2] =                                                         \
            (vector)(convert(x[0]), convert(x[1]), convert(x[2]), convert(x[3]));

GS_INLINE void store_quad(uint dtype, global void *data, long at, const number *x) {
    FOR_EACH_DTYPE(STORE_FOUR)
}

#endif
