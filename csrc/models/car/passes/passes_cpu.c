/* Running a pass on the CPU: each task takes a range of points and a range of modes. */
#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "models/car/passes/loops.h"

GS_SIMD_VARIANTS(gs_car_loops, gs_car);

typedef struct {
    const gs_car_pass *pass;
    size_t modes, task_modes, task_points, point_ranges;
} tasks;

static gs_car_range range_of(size_t index, size_t size, size_t count) {
    return (gs_car_range){index * size, gs_min((index + 1) * size, count)};
}

static void run_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const tasks *t = context;
    GS_SIMD_CHOOSE(gs_car, GS_COMPUTE_DOUBLE)
        ->of_kind[t->pass->kind](
            t->pass, range_of(task % t->point_ranges, t->task_points, t->pass->table.rows),
            range_of(task / t->point_ranges, t->task_modes, t->modes));
}

void gs_car_run_on_cpu(gs_workspace *w, const gs_car_pass *pass) {
    bool is_density = pass->kind == GS_CAR_DENSITY;
    tasks t = {pass, is_density ? pass->spectrum.columns : pass->spectrum.rows,
               is_density ? pass->chunk_modes : GS_CAR_TILE,
               pass->kind == GS_CAR_MOMENTS ? pass->table.rows : 64, 0};
    t.point_ranges = gs_divide_up(pass->table.rows, t.task_points);
    GS_DO(w,
          gs_parallel(t.point_ranges * gs_divide_up(t.modes, t.task_modes), run_task, &t, w->call));
}
