/* Running a pass on an OpenCL device, with the kernels of kernels/car/. */
#include <stdio.h>

#include "linalg/opencl/opencl.h"
#include "models/car/passes/passes.h"

void gs_car_run_on_opencl(gs_workspace *w, const gs_car_pass *pass) {
    static const char *const names[] = {[GS_CAR_DENSITY] = "car_density",
                                        [GS_CAR_WEIGHTS] = "car_weights",
                                        [GS_CAR_MOMENTS] = "car_moments",
                                        [GS_CAR_SHIFTS] = "car_shifts"};
    const gs_car_job job = {gs_layout_of(pass->table),
                            gs_layout_of(pass->spectrum),
                            gs_layout_of(pass->columns),
                            gs_layout_of(pass->target),
                            pass->seed,
                            pass->first_draw,
                            pass->chunk_modes,
                            pass->with_gradient,
                            pass->draw_kind};
    gs_program program = gs_program_for(w, names[pass->kind]);
    size_t items = pass->spectrum.rows * (pass->kind == GS_CAR_MOMENTS ? 1 : pass->table.rows);
    char options[64];
    if (pass->kind == GS_CAR_DENSITY) {
        (void)snprintf(options, sizeof options, "-DGS_FIELD_TAUS=%d -DGS_WITH_GRADIENT=%d",
                       (int)pass->spectrum.rows - 1, pass->with_gradient);
        program.options = options;
        items = pass->table.rows * pass->target.columns;
    }
    GS_CL_RUN(w, program, gs_divide_up(items, GS_GROUP_SIZE), &job, pass->table, pass->spectrum,
              pass->columns, pass->target);
}
