/* The operands of array operations, and moving them to the device where the operation runs. */
#ifndef GS_ARRAY_OPERAND_H
#define GS_ARRAY_OPERAND_H

#include "array/array.h"

typedef struct {
    const gs_array *array; /* NULL if the operand is `host` */
    gs_host_array host;
    /* A Python scalar is weak, as in NumPy 2: it takes the type of the other operands unless it is
     * of a higher kind, in the order bool, integer, float. Its `host` is bool, int64 or float64. An
     * integer that exceeds int64 is stored as float64. */
    bool is_weak, exceeds_int64;
} gs_operand;

static inline const gs_shape *gs_operand_shape(const gs_operand *operand) {
    return operand->array ? &operand->array->shape : &operand->host.shape;
}

static inline gs_dtype gs_operand_dtype(const gs_operand *operand) {
    return operand->array           ? operand->array->dtype
           : operand->exceeds_int64 ? GS_INT64
                                    : operand->host.dtype;
}

/* A constant is a single element on the host. It is passed to a kernel as an argument. */
static inline bool gs_operand_is_constant(const gs_operand *operand) {
    return !operand->array && gs_shape_size(&operand->host.shape) == 1;
}

static inline gs_run gs_operand_run(const gs_operand *operand) {
    return (gs_run){operand->host.data, 0, operand->host.dtype, operand->host.swapped};
}

/* A constant's value. */
double gs_operand_value(const gs_operand *operand);

/* Fails if the operand is a Python scalar that the integer type `dtype` cannot hold. */
gs_status gs_operand_check_range(const gs_operand *operand, gs_dtype dtype, gs_call *call);

/* Chooses the device for an operation with arrays on `*device` and on `other`, and stores it in
 * `*device`, which may start as NULL. A GPU is preferred to a CPU. An OpenCL CPU, which the user
 * must have chosen, is preferred to the native one. Two different devices of equal preference are
 * an error. */
gs_status gs_common_device(gs_device **device, gs_device *other, gs_call *call);

/* Retains the operand if it is already on `device`. Otherwise copies it there as `dtype`. */
gs_status gs_operand_to_device(gs_array *array, const gs_operand *operand, gs_device *device,
                               gs_dtype dtype, gs_call *call);

/* Like gs_operand_to_device, with the device and dtype of `target`. Fails if gs_common_device does,
 * as when the value and the target are on two different GPUs. */
gs_status gs_value_to_target_device(gs_array *array, const gs_operand *value,
                                    const gs_array *target, gs_call *call);

/* Replaces `array` by a copy of type `dtype` on the same device. */
gs_status gs_array_replace_with_copy(gs_array *array, gs_dtype dtype, gs_call *call);

/* Broadcasts a value for assignment. As in NumPy, it may have extra leading axes of length 1. */
gs_status gs_broadcast_value(gs_array *value, const gs_shape *shape, gs_call *call);

/* target[...] = value. The value may have any dtype, and may overlap the target. */
gs_status gs_array_assign(const gs_array *target, const gs_operand *value, gs_call *call);

#endif
