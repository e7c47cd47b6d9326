/* Allocates and frees the temporaries of a workspace. */
#include "linalg/workspace.h"

#include <stdlib.h>
#include <string.h>

struct gs_held {
    struct gs_held *next;
    gs_storage *storage;
};

gs_status gs_workspace_end(gs_workspace *w) {
    gs_rewind(w, NULL);
    gs_arena_free(&w->arena);
    return w->status;
}

gs_workspace gs_begin_inner(const gs_workspace *w) {
    return (gs_workspace){w->device, w->dtype, w->call, w->status,
                          .is_repeatable = w->is_repeatable};
}

void gs_end_inner(gs_workspace *w, gs_workspace *inner) {
    gs_status status = gs_workspace_end(inner);
    GS_DO(w, status);
    if (inner->notice[0])
        memcpy(w->notice, inner->notice, sizeof w->notice);
}

gs_matrix gs_adopt(gs_workspace *w, gs_array *array) {
    struct gs_held *held = gs_workspace_ok(w) ? malloc(sizeof *held) : NULL;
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
    static const gs_axis_order column_major = {{0, 2, 1}};
    const gs_shape shape = {3, {count, rows, columns}};
    gs_array array = {.dtype = dtype, .shape = shape};
    GS_DO(w, gs_array_create(&array, device, dtype, &shape, &column_major, w->call));
    return gs_adopt(w, &array);
}

gs_matrix gs_new_like(gs_workspace *w, gs_matrix like, gs_dtype dtype, size_t count) {
    return gs_is_row_major(like)
               ? gs_transposed(gs_new_typed(w, dtype, count, like.columns, like.rows))
               : gs_new_typed(w, dtype, count, like.rows, like.columns);
}

void *gs_new_host(gs_workspace *w, size_t count, size_t size) {
    void *memory = gs_workspace_ok(w) ? gs_arena_alloc(&w->arena, count, size) : NULL;
    GS_DO(w, gs_arena_check(&w->arena, w->call));
    return memory;
}

void *gs_new_grown(gs_workspace *w, const void *old, size_t used, size_t count, size_t size) {
    void *grown = gs_new_host(w, count, size);
    if (grown && used > 0)
        memcpy(grown, old, used * size);
    return grown;
}
