#include "linalg/workspace.h"

#include <stdlib.h>

struct gs_held {
    struct gs_held *next;
    gs_storage *storage;
};

gs_status gs_workspace_end(gs_workspace *w) {
    gs_rewind(w, NULL);
    gs_arena_free(&w->arena);
    return w->status;
}

gs_matrix gs_hold(gs_workspace *w, gs_array *array) {
    struct gs_held *held = gs_going(w) ? malloc(sizeof *held) : NULL;
    if (held) {
        *held = (struct gs_held){w->held, array->storage};
        w->held = held;
    } else {
        GS_STOP(w, GS_ERROR_MEMORY, "the host is out of memory");
        gs_array_release(array);
    }
    return gs_matrix_of(array);
}

void gs_rewind(gs_workspace *w, gs_mark mark) {
    while (w->held != mark) {
        struct gs_held *held = w->held;
        w->held = held->next;
        gs_array_release(&(gs_array){.storage = held->storage});
        free(held);
    }
}

gs_matrix gs_new_on(gs_workspace *w, gs_device *device, gs_dtype dtype, size_t count, size_t rows,
                    size_t columns) {
    static const gs_order by_columns = {{0, 2, 1}};
    const gs_shape shape = {3, {count, rows, columns}};
    gs_array array = {.dtype = dtype, .shape = shape};
    GS_DO(w, gs_array_create(&array, device, dtype, &shape, &by_columns, w->call));
    return gs_hold(w, &array);
}

gs_matrix gs_new_like(gs_workspace *w, gs_matrix like, gs_dtype dtype, size_t count) {
    return gs_lies_by_rows(like)
               ? gs_transposed(gs_new_typed(w, dtype, count, like.columns, like.rows))
               : gs_new_typed(w, dtype, count, like.rows, like.columns);
}

double *gs_new_doubles(gs_workspace *w, size_t count, size_t each) {
    double *values = gs_going(w) ? gs_arena_doubles(&w->arena, gs_size_product(count, each)) : NULL;
    GS_DO(w, gs_arena_check(&w->arena, w->call));
    return values;
}
