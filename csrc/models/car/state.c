/* Memory that lives as long as a CAR model. */
#include "models/car/state.h"

#include <string.h>

gs_matrix gs_car_retain(gs_workspace *w, gs_car *model, gs_matrix a) {
    if (gs_workspace_ok(w)) {
        const gs_array view = gs_array_of(a);
        gs_array array;
        gs_array_retain(&array, &view);
        model->memory.call = w->call;
        gs_adopt(&model->memory, &array);
        w->status = model->memory.status;
    }
    return a;
}

void *gs_car_copy_host(gs_workspace *w, gs_car *model, const void *source, size_t count,
                       size_t size) {
    void *copy = gs_workspace_ok(w) ? gs_arena_alloc(&model->memory.arena, count, size) : NULL;
    GS_DO(w, gs_arena_check(&model->memory.arena, w->call));
    if (copy && source)
        memcpy(copy, source, count * size);
    return copy;
}
