/* Loads and stores elements of any dtype as `number`, by the rules in csrc/array/convert.h. Loading
 * and storing half precision needs no OpenCL extension. */
#ifndef GS_KERNELS_ELEMENTS_H
#define GS_KERNELS_ELEMENTS_H

#include "kernels/array/jobs.h"
#include "kernels/math/number.h"

/* Unrolls a loop only if the traits are compile-time constants (see kernels/array/jobs.h). A
 * program that reads them at run time contains every case, and is not worth unrolling. */
#ifdef GS_TRAITS
#define GS_UNROLL_VARIANT GS_UNROLL
#else
#define GS_UNROLL_VARIANT _Pragma("nounroll")
#endif

/* The work-item's global index. get_global_id has only 32 bits on some drivers. */
GS_INLINE ulong item_number(void) {
    return get_group_id(0) * (ulong)GS_GROUP_SIZE + get_local_id(0);
}

GS_INLINE number load(uint dtype, global const void *data, long offset) {
    switch (dtype) {
    case GS_FLOAT16:
        return vload_half(0, (global const half *)data + offset);
    case GS_FLOAT32:
        return ((global const float *)data)[offset];
#if GS_HAS_FLOAT64
    case GS_FLOAT64:
        return ((global const double *)data)[offset];
#endif
    case GS_INT32:
        return ((global const int *)data)[offset];
    case GS_INT64:
        return ((global const long *)data)[offset];
    default:
        return ((global const uchar *)data)[offset];
    }
}

#define UNPACK(type, expression)                                                                   \
    {                                                                                              \
        type quad = (expression);                                                                  \
        values[0] = quad.x, values[1] = quad.y, values[2] = quad.z, values[3] = quad.w;            \
        return;                                                                                    \
    }

/* Some drivers load a vector of halves one element at a time, so load it as integers first. */
GS_INLINE float4 widen_halves(ushort4 bits) {
    return vload_half4(0, (const half *)&bits);
}

/* Loads four consecutive elements. `offset` must be a multiple of four. */
GS_INLINE void load_quad(uint dtype, global const void *data, long offset, number *values) {
    switch (dtype) {
    case GS_FLOAT16:
        UNPACK(float4, widen_halves(((global const ushort4 *)data)[offset >> 2]))
    case GS_FLOAT32:
        UNPACK(float4, ((global const float4 *)data)[offset >> 2])
#if GS_HAS_FLOAT64
    case GS_FLOAT64:
        UNPACK(double4, ((global const double4 *)data)[offset >> 2])
#endif
    case GS_INT32:
        UNPACK(int4, ((global const int4 *)data)[offset >> 2])
    case GS_INT64:
        UNPACK(long4, ((global const long4 *)data)[offset >> 2])
    default:
        UNPACK(uchar4, ((global const uchar4 *)data)[offset >> 2])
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
        ((global type *)data)[offset] = convert(x);

GS_INLINE void store(uint dtype, global void *data, long offset, number x) {
    FOR_EACH_DTYPE(STORE_ONE)
}

#define STORE_FOUR(stored, type, vector, convert)                                                  \
    if (dtype == stored)                                                                           \
        ((global vector *)data)[offset >> 2] =                                                     \
            (vector)(convert(x[0]), convert(x[1]), convert(x[2]), convert(x[3]));

GS_INLINE void store_quad(uint dtype, global void *data, long offset, const number *x) {
    FOR_EACH_DTYPE(STORE_FOUR)
}

#endif
