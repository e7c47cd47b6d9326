/* Large fronts use the workspace's operations, on either back end. */
#include "linalg/sparse/supernodal/dense_front.h"

#include "array/transfer.h"
#include "backend/cpu/lapack.h"
#include "backend/cpu/simd.h"
#include "linalg/host/blas.h"
#include "linalg/linalg.h"
#include "linalg/ops.h"

GS_SIMD_VARIANTS(gs_front_loops, gs_front);

/* A narrower front has too little arithmetic to repay a transfer, or BLAS's packing. The host's own
 * loops keep up with LAPACK while much of a front stays in the caches. */
enum { MIN_LARGE_WIDTH = 512, MIN_DEVICE_HEIGHT = 1024, MIN_LAPACK_HEIGHT = 4096 };

const gs_front_loops *gs_host_front_loops(void) {
    return GS_SIMD_CHOOSE(gs_front, GS_COMPUTE_DOUBLE);
}

/* The front, the panel, and as much again for temporaries. */
double gs_device_front_bytes(size_t width, size_t height) {
    return sizeof(double) * ((double)gs_front_size(height) + 2. * (double)width * (double)height);
}

gs_front_route gs_route_of(const gs_device *device, size_t width, size_t height) {
    if (width < MIN_LARGE_WIDTH || height < MIN_DEVICE_HEIGHT)
        return GS_ON_HOST_LOOPS;
    if (device->opencl && gs_front_size(height) <= gs_max_buffer_bytes(device) / sizeof(double) &&
        gs_device_front_bytes(width, height) <= (double)device->memory / 2)
        return GS_ON_DEVICE;
    return height < MIN_LAPACK_HEIGHT ? GS_ON_HOST_LOOPS : GS_ON_LAPACK;
}

/* Finds the device of the workspace in which a front runs, or NULL for the host's loops. */
static gs_status find_back_end(gs_device **device, gs_front f, gs_call *call) {
    gs_front_route route = gs_route_of(*device, f.width, f.height);
    if (route == GS_ON_DEVICE)
        return GS_OK;
    *device = NULL;
    if (route == GS_ON_HOST_LOOPS)
        return GS_OK;
    GS_TRY(gs_request_blas(call));
    return gs_lapack_is_loaded() ? gs_cpu_device(device, call) : GS_OK;
}

/* Host memory as a matrix of the workspace: a copy on a device, and otherwise a view through
 * `storage`. */
static gs_matrix borrow(gs_workspace *w, gs_storage *storage, double *data, size_t rows,
                        size_t columns) {
    if (w->device->opencl)
        return gs_new_from_host(w, data, GS_FLOAT64, 1, rows, columns);
    storage->buffer = (gs_buffer){w->device, rows * columns * sizeof *data, .handle = data};
    storage->references = 1;
    return (gs_matrix){storage, GS_FLOAT64, 1, rows, columns, 0, 0, 1, (ptrdiff_t)rows};
}

static gs_status finish(gs_workspace *w, gs_matrix borrowed, double *data) {
    const gs_array array = gs_array_of(gs_transposed(borrowed));
    if (w->device->opencl)
        GS_DO(w, gs_array_download(&array, data, w->call));
    return gs_workspace_end(w);
}

typedef struct {
    gs_matrix corner, below, update;
} front_parts;

static front_parts parts_of(gs_matrix a, gs_front f) {
    size_t below = f.height - f.width;
    return (front_parts){gs_submatrix(a, 0, 0, f.width, f.width),
                         gs_submatrix(a, f.width, 0, below, f.width),
                         gs_submatrix(a, f.width, f.width, below, below)};
}

gs_status gs_factor_front(gs_device *device, gs_front f, gs_call *call) {
    GS_TRY(find_back_end(&device, f, call));
    if (!device)
        return gs_host_front_loops()->factor(f, call);
    gs_workspace w = {device, GS_FLOAT64, .call = call};
    gs_storage storage = {0};
    gs_matrix whole = borrow(&w, &storage, f.data, f.step, f.height);
    front_parts a = parts_of(whole, f);
    gs_arrange(&w, a.corner, a.corner, (gs_arrangement){.uplo = GS_LOWER});
    if (gs_workspace_ok(&w))
        gs_ops(&w)->cholesky(&w, a.corner);
    gs_substitute(&w, (gs_triangle){a.corner, GS_LOWER, GS_NON_UNIT}, gs_transposed(a.below));
    gs_run_product(&w, &(gs_product){a.update, a.below, gs_transposed(a.below), -1, 1, GS_LOWER});
    return finish(&w, whole, f.data);
}

/* With Y = L21 inverse(L11), Z21 = -Z22 Y and Z11 = inverse(L11 L11') - Y' Z21. */
gs_status gs_invert_front(gs_device *device, gs_front z, double *panel, gs_call *call) {
    GS_TRY(find_back_end(&device, z, call));
    if (!device)
        return gs_host_front_loops()->invert(z, panel, call);
    gs_workspace w = {device, GS_FLOAT64, .call = call};
    gs_storage storages[2] = {0};
    gs_matrix whole = z.width == z.height && w.device->opencl
                          ? gs_new(&w, 1, z.step, z.height)
                          : borrow(&w, &storages[0], z.data, z.step, z.height);
    front_parts a = parts_of(whole, z);
    front_parts l = parts_of(borrow(&w, &storages[1], panel, z.height, z.width), z);
    gs_arrange(&w, a.corner, l.corner, (gs_arrangement){.uplo = GS_LOWER});
    if (gs_workspace_ok(&w))
        gs_ops(&w)->invert_cholesky(&w, a.corner);
    if (z.width < z.height) {
        gs_matrix y = gs_new_copy(&w, l.below, GS_FULL);
        gs_substitute(&w, (gs_triangle){gs_transposed(l.corner), GS_UPPER, GS_NON_UNIT},
                      gs_transposed(y));
        gs_run_product(&w, &(gs_product){a.below, a.update, y, -1, 0, GS_FULL});
        gs_subtract_product(&w, a.corner, gs_transposed(y), a.below);
    }
    gs_matrix square = gs_rows(whole, 0, z.height);
    gs_arrange(&w, square, square, (gs_arrangement){GS_LOWER, .mirrors = true});
    return finish(&w, whole, z.data);
}
