/* Runs an elementwise operation whose types, shapes and device have already been chosen. */
#ifndef GS_ARRAY_MAP_H
#define GS_ARRAY_MAP_H

#include "array/nditer.h"
#include "backend/cpu/threads.h"
#include "kernels/math/operations.h"

typedef struct {
    const char *name;
    int inputs;
    gs_typing typing;
} gs_operation_info;

extern const gs_operation_info gs_operations[GS_OPERATION_COUNT];

typedef struct {
    gs_operation operation;
    gs_dtype dtype; /* the inputs are converted to this, and computed in its compute type */
    /* The target and then the inputs, all of one shape and on one device. An input may be identical
     * to the target, but must not otherwise overlap it. NULL means that the input is a constant. */
    const gs_array *arrays[1 + GS_MAX_INPUTS];
    uint64_t constants[GS_MAX_INPUTS]; /* encoded by gs_constant */
} gs_map;

gs_status gs_map_run(const gs_map *map, gs_call *call);

/* Copy `source`, or one repeated `value`, to `target`, converting by the rules of gs_convert. */
gs_status gs_map_copy(const gs_array *target, const gs_array *source, gs_call *call);
gs_status gs_map_fill(const gs_array *target, gs_run value, gs_call *call);

/* Rounds one value to `dtype`, and converts it to that dtype's compute type. Returns its bytes as a
 * 64-bit word, which kernels and SIMD loops decode with gs_number_from_word. */
uint64_t gs_constant(gs_run value, gs_dtype dtype);

/* --- Implemented by each back end. Each is a gs_nditer_visitor whose context is a gs_map. --- */

gs_status gs_map_on_cpu(void *context, const gs_nditer *iter, gs_call *call);
gs_status gs_map_on_opencl(void *context, const gs_nditer *iter, gs_call *call);

/* The SIMD loops. `run` applies an operation to contiguous inputs of `dtype`, which must not be
 * float16. The target has the same dtype, or is bool if the operation is a comparison or other
 * predicate. */
typedef struct {
    void (*run)(gs_operation operation, gs_dtype dtype, size_t count, void *target,
                const void *const *inputs);
} gs_map_loops;

#endif
