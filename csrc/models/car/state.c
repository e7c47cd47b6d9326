#include "models/car/state.h"

#include <string.h>

gs_matrix gs_car_keep(gs_workspace *w, gs_car *model, gs_matrix a) {
    if (gs_workspace_ok(w)) {
        const gs_array view = gs_array_of(a);
        gs_array array;
        gs_array_retain(&array, &view);
        model->store.call = w->call;
        gs_hold(&model->store, &array);
        w->status = model->store.status;
    }
    return a;
}

void *gs_car_keep_host(gs_workspace *w, gs_car *model, const void *source, size_t count,
                       size_t size) {
    void *copy = gs_workspace_ok(w) ? gs_arena_take(&model->store.arena, count, size) : NULL;
    GS_DO(w, gs_arena_check(&model->store.arena, w->call));
    if (copy && source)
        memcpy(copy, source, count * size);
    return copy;
}
