/* Sending a pass to its back end, and the sizes of work that suit each kind of device. */
#include "models/car/passes/passes.h"

void gs_car_run_pass(gs_workspace *w, const gs_car_pass *pass) {
    GS_DO(w, gs_poll(w->call));
    if (gs_workspace_ok(w) && !gs_is_empty(pass->target))
        (w->device->opencl ? gs_car_run_on_opencl : gs_car_run_on_cpu)(w, pass);
}

static bool is_gpu(const gs_device *device) {
    return device->kind != GS_KIND_CPU;
}

size_t gs_car_chunk_modes(const gs_device *device, size_t points, size_t modes) {
    if (!device->opencl)
        return 8192;
    size_t items = device->compute_units * (is_gpu(device) ? 16384 : 512);
    return gs_round_up(gs_divide_up(modes, gs_divide_up(items, points)), 64);
}

size_t gs_car_pass_terms(const gs_device *device) {
    return is_gpu(device) ? device->compute_units << 27 : (size_t)1 << 28;
}

size_t gs_car_scratch_size(const gs_device *device) {
    return is_gpu(device) ? gs_min((size_t)1 << 24, (size_t)(device->memory >> 9))
                          : (size_t)1 << 20;
}
