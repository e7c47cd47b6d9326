/* Running an elementwise operation whose types, shapes and device have been settled. */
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
    gs_dtype dtype; /* the inputs are read as this, and computed in its compute type */
    /* The target, then the inputs, all of one shape and on one device. An input may coincide with
     * the target, but not overlap it otherwise. NULL stands for a constant. */
    const gs_array *arrays[1 + GS_MAX_INPUTS];
    uint64_t constants[GS_MAX_INPUTS]; /* of the compute type */
} gs_map;

gs_status gs_map_run(const gs_map *map, gs_call *call);

/* Both convert as gs_convert does. */
gs_status gs_map_copy(const gs_array *target, const gs_array *source, gs_call *call);
gs_status gs_map_fill(const gs_array *target, gs_run value, gs_call *call);

/* One value, rounded to `dtype`, as a constant of its compute type. */
uint64_t gs_constant(gs_run value, gs_dtype dtype);

/* --- The forms. Each is a gs_walk_visitor of a gs_map. --- */

gs_status gs_map_on_cpu(void *context, const gs_walk *walk, gs_call *call);
gs_status gs_map_on_opencl(void *context, const gs_walk *walk, gs_call *call);

/* Runs an operation on contiguous inputs of `dtype`, which is not half. The target is of `dtype`
 * too, or bool for a test. */
typedef struct {
    void (*run)(gs_operation operation, gs_dtype dtype, size_t count, void *target,
                const void *const *inputs);
} gs_map_loops;

#endif
