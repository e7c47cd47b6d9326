/* Checks the shapes of operands, and reshapes arrays to and from stacks of matrices. */
#include "linalg/stacks.h"

#include <stdio.h>

#include "array/transfer.h"
#include "array/view.h"
#include "linalg/checks.h"

static gs_shape leading_axes(const gs_array *array) {
    gs_shape shape = array->shape;
    shape.dimensions = shape.dimensions > 2 ? shape.dimensions - 2 : 0;
    return shape;
}

static void refuse_shapes(gs_stacks *s, const char *cause) {
    GS_STOP(&s->work, GS_ERROR_VALUE, "shapes %s and %s do not fit: %s",
            gs_shape_describe(&s->a->shape).text, gs_shape_describe(&s->b->shape).text, cause);
}

static void check_a(gs_stacks *s, gs_shape_requirement requirement) {
    const gs_shape *shape = &s->a->shape;
    int last = shape->dimensions - 1;
    bool is_square = last >= 1 && shape->extent[last] == shape->extent[last - 1];
    if ((requirement == GS_MATRICES && last < 1) ||
        (requirement == GS_SQUARE_MATRICES && !is_square))
        GS_STOP(&s->work, GS_ERROR_LINALG,
                "a must be a %smatrix, or a stack of them, but its shape is %s%s%s",
                requirement == GS_MATRICES ? "" : "square ", gs_shape_describe(shape).text,
                s->b ? ", and b's is " : "", s->b ? gs_shape_describe(&s->b->shape).text : "");
}

void gs_stacks_begin(gs_stacks *s, const gs_array *a, const gs_array *b,
                     gs_shape_requirement requirement, gs_call *call) {
    gs_dtype promoted = b ? gs_promote(a->dtype, b->dtype) : a->dtype;
    s->result = gs_is_float(promoted) ? promoted : GS_FLOAT64;
    s->work = (gs_workspace){gs_array_device(a), gs_compute_dtype(s->result), .call = call};
    s->stack = leading_axes(a), s->a = a, s->b = b;
    check_a(s, requirement);
    if (!b)
        return;
    if (a->shape.dimensions == 0 || b->shape.dimensions == 0)
        refuse_shapes(s, "a scalar is not a matrix; multiply by it with *");
    gs_shape other = leading_axes(b);
    if (gs_workspace_ok(&s->work) && gs_shape_broadcast(&s->stack, &other, call) != GS_OK)
        refuse_shapes(s, "their stacks do not broadcast");
}

gs_matrix gs_stacks_operand(gs_stacks *s, const gs_array *array) {
    gs_workspace *w = &s->work;
    int dimensions = array->shape.dimensions, first = dimensions > 2 ? dimensions - 2 : 0;
    gs_matrix a = {array->storage, array->dtype, 1, 1, 1, array->offset, 0, 1, 1};
    if (dimensions > 0)
        a.rows = array->shape.extent[first], a.row_stride = array->stride[first];
    if (dimensions > 1)
        a.columns = array->shape.extent[first + 1], a.column_stride = array->stride[first + 1];
    if (gs_array_device(array) != w->device)
        GS_STOP(w, GS_ERROR_DEVICE, "the operands are on two devices");
    if (gs_max(a.rows, a.columns) > GS_MAX_DIM_LENGTH)
        GS_STOP(w, GS_ERROR_VALUE, "shape %s has a dimension beyond the limit of %d",
                gs_shape_describe(&array->shape).text, GS_MAX_DIM_LENGTH);
    gs_shape leading = leading_axes(array), full_shape = s->stack;
    if (gs_shape_size(&leading) == 1 && leading.dimensions <= full_shape.dimensions)
        return a;

    full_shape.extent[full_shape.dimensions++] = a.rows;
    full_shape.extent[full_shape.dimensions++] = a.columns;
    gs_array broadcast = *array,
             stack = {.shape = {3, {gs_shape_size(&s->stack), a.rows, a.columns}}};
    if (!gs_view_broadcast(&broadcast, &full_shape))
        GS_STOP(w, GS_ERROR_VALUE, "shape %s does not broadcast to %s",
                gs_shape_describe(&array->shape).text, gs_shape_describe(&full_shape).text);
    const gs_shape shape = stack.shape;
    GS_DO(w, gs_array_reshape(&stack, &broadcast, &shape, w->call));
    return gs_adopt(w, &stack);
}

void gs_stacks_check_dims(gs_stacks *s, size_t a_length, size_t b_length) {
    char cause[96];
    if (a_length == b_length)
        return;
    snprintf(cause, sizeof cause, "the axes that must agree have lengths %zu and %zu", a_length,
             b_length);
    refuse_shapes(s, cause);
}

void gs_stacks_result(gs_stacks *s, gs_array *array, gs_matrix result, int dropped) {
    array->storage = NULL;
    if (!gs_workspace_ok(&s->work))
        return;
    *array = (gs_array){result.storage, result.dtype, false, s->stack, .offset = result.offset};
    const size_t extents[] = {result.rows, result.columns};
    const ptrdiff_t strides[] = {result.row_stride, result.column_stride};
    ptrdiff_t next_stride = result.stack_stride;
    for (int axis = s->stack.dimensions - 1; axis >= 0; axis--) {
        array->stride[axis] = next_stride;
        next_stride *= (ptrdiff_t)s->stack.extent[axis];
    }
    for (int i = 0; i < 2; i++)
        if (!(dropped >> i & 1)) {
            array->shape.extent[array->shape.dimensions] = extents[i];
            array->stride[array->shape.dimensions++] = strides[i];
        }
    gs_array_retain(array, array);
}

void gs_stacks_rounded_result(gs_stacks *s, gs_array *array, gs_matrix result, int dropped) {
    if (result.dtype != s->result) {
        result = gs_as_type(&s->work, result, s->result);
        gs_check_no_overflow(&s->work, result);
    }
    gs_stacks_result(s, array, result, dropped);
}
