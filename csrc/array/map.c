/* The table of elementwise operations, and their dispatch to a back end. */
#include "array/map.h"

#include "array/view.h"

#define DESCRIBE(name, inputs, typing, floats, integers, text) {#name, inputs, typing},
const gs_operation_info gs_operations[GS_OPERATION_COUNT] = {GS_OPERATIONS(DESCRIBE)};

gs_status gs_map_run(const gs_map *map, gs_call *call) {
    const gs_array *target = map->arrays[0];
    gs_axis_order order;
    gs_view_axis_order(target, &order);
    gs_nditer_visitor *implementation =
        gs_array_device(target)->opencl ? gs_map_on_opencl : gs_map_on_cpu;
    return gs_array_mark_written(
        target, gs_iterate_arrays(map->arrays, &order, implementation, (void *)map, call));
}

gs_status gs_map_copy(const gs_array *target, const gs_array *source, gs_call *call) {
    return gs_map_run(&(gs_map){GS_OP__copy, source->dtype, {target, source}, {0}}, call);
}

gs_status gs_map_fill(const gs_array *target, gs_run value, gs_call *call) {
    gs_map map = {GS_OP__copy, target->dtype, {target}, {gs_constant(value, target->dtype)}};
    return gs_map_run(&map, call);
}

uint64_t gs_constant(gs_run value, gs_dtype dtype) {
    /* Arrays of char, because C lets them be written as any type. */
    union {
        char bytes[sizeof(uint64_t)];
        uint64_t word;
    } rounded = {{0}}, constant = {{0}};
    gs_convert(value, 1, dtype, rounded.bytes);
    gs_convert(gs_packed_run(rounded.bytes, dtype), 1, gs_compute_dtype(dtype), constant.bytes);
    return constant.word;
}
