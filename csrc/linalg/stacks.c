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

static void check_a(gs_stacks *s, gs_needs needs) {
    const gs_shape *shape = &s->a->shape;
    int last = shape->dimensions - 1;
    bool is_square = last >= 1 && shape->extent[last] == shape->extent[last - 1];
    if ((needs == GS_MATRICES && last < 1) || (needs == GS_SQUARE_MATRICES && !is_square))
        GS_STOP(&s->work, GS_ERROR_LINALG,
                "a must be a %smatrix, or a stack of them, but its shape is %s%s%s",
                needs == GS_MATRICES ? "" : "square ", gs_shape_describe(shape).text,
                s->b ? ", and b's is " : "", s->b ? gs_shape_describe(&s->b->shape).text : "");
}

void gs_stacks_begin(gs_stacks *s, const gs_array *a, const gs_array *b, gs_needs needs,
                     gs_call *call) {
    gs_dtype given = b ? gs_promote(a->dtype, b->dtype) : a->dtype;
    s->result = gs_is_float(given) ? given : GS_FLOAT64;
    s->work = (gs_workspace){gs_array_device(a), gs_compute_dtype(s->result), .call = call};
    s->stack = leading_axes(a), s->a = a, s->b = b;
    check_a(s, needs);
    if (!b)
        return;
    if (a->shape.dimensions == 0 || b->shape.dimensions == 0)
        refuse_shapes(s, "a scalar is no matrix; multiply by it with *");
    gs_shape other = leading_axes(b);
    if (gs_workspace_ok(&s->work) && gs_shape_broadcast(&s->stack, &other, call) != GS_OK)
        refuse_shapes(s, "their stacks do not broadcast");
}

gs_matrix gs_stacks_take(gs_stacks *s, const gs_array *array) {
    gs_workspace *w = &s->work;
    int dimensions = array->shape.dimensions, first = dimensions > 2 ? dimensions - 2 : 0;
    gs_matrix a = {array->storage, array->dtype, 1, 1, 1, array->offset, 0, 1, 1};
    if (dimensions > 0)
        a.rows = array->shape.extent[first], a.row_step = array->stride[first];
    if (dimensions > 1)
        a.columns = array->shape.extent[first + 1], a.column_step = array->stride[first + 1];
    if (gs_array_device(array) != w->device)
        GS_STOP(w, GS_ERROR_DEVICE, "the operands are on two devices");
    if (gs_max(a.rows, a.columns) > GS_MAX_DIM_LENGTH)
        GS_STOP(w, GS_ERROR_VALUE, "shape %s has a side beyond the limit of %d",
                gs_shape_describe(&array->shape).text, GS_MAX_DIM_LENGTH);
    gs_shape own = leading_axes(array), wide = s->stack;
    if (gs_shape_size(&own) == 1 && own.dimensions <= wide.dimensions)
        return a;

    wide.extent[wide.dimensions++] = a.rows;
    wide.extent[wide.dimensions++] = a.columns;
    gs_array spread = *array, stack = {.shape = {3, {gs_shape_size(&s->stack), a.rows, a.columns}}};
    if (!gs_view_broadcast(&spread, &wide))
        GS_STOP(w, GS_ERROR_VALUE, "shape %s does not broadcast to %s",
                gs_shape_describe(&array->shape).text, gs_shape_describe(&wide).text);
    const gs_shape shape = stack.shape;
    GS_DO(w, gs_array_reshape(&stack, &spread, &shape, w->call));
    return gs_hold(w, &stack);
}

void gs_stacks_check_fit(gs_stacks *s, size_t of_a, size_t of_b) {
    char cause[96];
    if (of_a == of_b)
        return;
    snprintf(cause, sizeof cause, "they meet along axes of lengths %zu and %zu", of_a, of_b);
    refuse_shapes(s, cause);
}

void gs_stacks_give(gs_stacks *s, gs_array *array, gs_matrix result, int dropped) {
    array->storage = NULL;
    if (!gs_workspace_ok(&s->work))
        return;
    *array = (gs_array){result.storage, result.dtype, false, s->stack, .offset = result.offset};
    const size_t extents[] = {result.rows, result.columns};
    const ptrdiff_t steps[] = {result.row_step, result.column_step};
    ptrdiff_t step = result.stack_step;
    for (int axis = s->stack.dimensions - 1; axis >= 0; axis--) {
        array->stride[axis] = step;
        step *= (ptrdiff_t)s->stack.extent[axis];
    }
    for (int i = 0; i < 2; i++)
        if (!(dropped >> i & 1)) {
            array->shape.extent[array->shape.dimensions] = extents[i];
            array->stride[array->shape.dimensions++] = steps[i];
        }
    gs_array_retain(array, array);
}

void gs_stacks_give_rounded(gs_stacks *s, gs_array *array, gs_matrix result, int dropped) {
    if (result.dtype != s->result) {
        result = gs_as_type(&s->work, result, s->result);
        gs_check_no_overflow(&s->work, result);
    }
    gs_stacks_give(s, array, result, dropped);
}
