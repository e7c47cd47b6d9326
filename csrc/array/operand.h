/* The inputs of an operation, and bringing them to the device where it runs. */
#ifndef GS_ARRAY_OPERAND_H
#define GS_ARRAY_OPERAND_H

#include "array/array.h"

typedef struct {
    const gs_array *array; /* or NULL, and then `host` */
    gs_host_array host;
    /* A Python scalar takes the others' type if that is of its kind or a higher one. Its `host` is
     * bool, int64 or float64, and an integer beyond int64 is float64 that is marked as huge. */
    bool is_weak, is_huge;
} gs_operand;

static inline const gs_shape *gs_operand_shape(const gs_operand *operand) {
    return operand->array ? &operand->array->shape : &operand->host.shape;
}

static inline gs_dtype gs_operand_dtype(const gs_operand *operand) {
    return operand->array     ? operand->array->dtype
           : operand->is_huge ? GS_INT64
                              : operand->host.dtype;
}

/* One element on the host, which travels with the launch. */
static inline bool gs_operand_is_constant(const gs_operand *operand) {
    return !operand->array && gs_shape_size(&operand->host.shape) == 1;
}

static inline gs_run gs_operand_run(const gs_operand *operand) {
    return (gs_run){operand->host.data, 0, operand->host.dtype, operand->host.swapped};
}

/* A constant's value. */
double gs_operand_value(const gs_operand *operand);

/* Fails for a Python scalar that an integer type cannot hold. */
gs_status gs_operand_check_fit(const gs_operand *operand, gs_dtype dtype, gs_call *call);

/* Settles where work on `*device`, which may be NULL, and on `other` runs: a GPU before a CPU, and
 * an OpenCL device, which must have been asked for, before the native one. Equals are refused. */
gs_status gs_join_devices(gs_device **device, gs_device *other, gs_call *call);

/* A reference to the operand if it is on the device, and otherwise a copy there, of `dtype`. */
gs_status gs_operand_place(gs_array *array, const gs_operand *operand, gs_device *device,
                           gs_dtype dtype, gs_call *call);

/* The same for a value that is being assigned to `target`. One on another GPU is refused. */
gs_status gs_place_value(gs_array *array, const gs_operand *value, const gs_array *target,
                         gs_call *call);

/* Replaces `array` by a copy on its device. */
gs_status gs_array_detach(gs_array *array, gs_dtype dtype, gs_call *call);

/* Broadcasts a value that is being assigned, which as in NumPy may have extra leading axes of 1. */
gs_status gs_fit_value(gs_array *value, const gs_shape *shape, gs_call *call);

/* target[...] = value. Any type converts, and the two may overlap. */
gs_status gs_array_assign(const gs_array *target, const gs_operand *value, gs_call *call);

#endif
