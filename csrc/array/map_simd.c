/* The CPU's SIMD loops: one for each operation in kernels/math/operations.h. */
#include "array/map.h"
#include "kernels/math/evaluate.h"

/* Integers are read and written in their own width, and the compiler narrows the formula to it. */
GS_INLINE number load(gs_dtype dtype, const void *data, size_t i) {
    if (dtype == GS_BOOL)
        return (number)((const uint8_t *)data)[i];
    return dtype == GS_INT32 ? (number)((const int32_t *)data)[i] : ((const number *)data)[i];
}

GS_INLINE void store(gs_dtype dtype, void *data, size_t i, number x) {
    if (dtype == GS_BOOL)
        ((uint8_t *)data)[i] = x != 0;
    else if (dtype == GS_INT32)
        ((int32_t *)data)[i] = (int32_t)x;
    else
        ((number *)data)[i] = x;
}

GS_INLINE void loop(gs_operation operation, gs_operation_info info, gs_dtype dtype, size_t count,
                    void *target, const void *const *inputs) {
    const void *x = inputs[0], *y = inputs[1], *z = inputs[2], *w = inputs[3];
    GS_INDEPENDENT
    for (size_t i = 0; i < count; i++)
        store(info.typing == GS_PREDICATE ? GS_BOOL : dtype, target, i,
              gs_evaluate(operation, load(dtype, x, i), info.inputs > 1 ? load(dtype, y, i) : 0,
                          info.inputs > 2 ? load(dtype, z, i) : 0,
                          info.inputs > 3 ? load(dtype, w, i) : 0));
}

GS_INLINE void loop_by_width(gs_operation operation, gs_operation_info info, gs_dtype dtype,
                             size_t count, void *target, const void *const *inputs) {
    if (GS_INTEGER && (info.typing == GS_FLOATING || info.typing == GS_DIVIDES))
        return;
    if (GS_INTEGER && dtype == GS_BOOL)
        loop(operation, info, GS_BOOL, count, target, inputs);
    else if (GS_INTEGER && dtype == GS_INT32)
        loop(operation, info, GS_INT32, count, target, inputs);
    else
        loop(operation, info, GS_NUMBER_DTYPE, count, target, inputs);
}

#define DEFINE(name, arity, typing, floats, integers, text)                                        \
    static void loop_##name(gs_dtype dtype, size_t count, void *target,                            \
                            const void *const *inputs) {                                           \
        loop_by_width(GS_OP_##name, (gs_operation_info){NULL, arity, typing}, dtype, count,        \
                      target, inputs);                                                             \
    }
GS_OPERATIONS(DEFINE)

#define LIST(name, arity, typing, floats, integers, text) loop_##name,

static void run(gs_operation operation, gs_dtype dtype, size_t count, void *target,
                const void *const *inputs) {
    static void (*const loops[])(gs_dtype, size_t, void *, const void *const *) = {
        GS_OPERATIONS(LIST)
    };
    loops[operation](dtype, count, target, inputs);
}

const gs_map_loops GS_SIMD_SYMBOL(gs_map_variants) = {run};
