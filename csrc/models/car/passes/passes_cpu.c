#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "models/car/passes/loops.h"

GS_SIMD_VARIANTS(gs_car_loops, gs_car);

typedef struct {
    const gs_car_pass *pass;
    size_t modes, task_modes, task_points, across;
} tasks;

static gs_car_range range_of(size_t number, size_t each, size_t count) {
    return (gs_car_range){number * each, gs_min((number + 1) * each, count)};
}

static void run_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const tasks *t = context;
    GS_SIMD_CHOOSE(gs_car, GS_COMPUTE_DOUBLE)
        ->of_kind[t->pass->kind](t->pass,
                                 range_of(task % t->across, t->task_points, t->pass->table.rows),
                                 range_of(task / t->across, t->task_modes, t->modes));
}

void gs_car_run_on_cpu(gs_workspace *w, const gs_car_pass *pass) {
    bool is_density = pass->kind == GS_CAR_DENSITY;
    tasks t = {pass, is_density ? pass->spectrum.columns : pass->spectrum.rows,
               is_density ? pass->part_modes : GS_CAR_BLOCK,
               pass->kind == GS_CAR_MOMENTS ? pass->table.rows : 64, 0};
    t.across = gs_divide_up(pass->table.rows, t.task_points);
    GS_DO(w, gs_parallel(t.across * gs_divide_up(t.modes, t.task_modes), run_task, &t, w->call));
}
