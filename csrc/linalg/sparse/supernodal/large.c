/* Factors and inverts a front with the workspace's operations, on either back end. */
#include "linalg/sparse/supernodal/large.h"

#include "array/transfer.h"
#include "linalg/linalg.h"
#include "linalg/ops.h"

/* The host's own loops keep up with LAPACK while much of a front stays in the caches. */
enum { MIN_DEVICE_HEIGHT = 1024, MIN_LAPACK_HEIGHT = 2048 };

/* The front, the panel, and as much again for temporaries. */
double gs_device_front_bytes(size_t width, size_t height) {
    return sizeof(double) * ((double)gs_front_size(height) + 2. * (double)width * (double)height);
}

gs_front_route gs_route_of(const gs_device *device, size_t width, size_t height) {
    if (width < GS_LARGE_WIDTH || height < MIN_DEVICE_HEIGHT)
        return GS_ON_HOST_LOOPS;
    if (device->opencl && gs_front_size(height) <= gs_max_buffer_bytes(device) / sizeof(double) &&
        gs_device_front_bytes(width, height) <= (double)device->memory / 2)
        return GS_ON_DEVICE;
    return height < MIN_LAPACK_HEIGHT ? GS_ON_HOST_LOOPS : GS_ON_LAPACK;
}

static gs_workspace begin(gs_device *device, gs_front f, gs_call *call) {
    gs_workspace w = {device, GS_FLOAT64, call};
    if (gs_route_of(device, f.width, f.height) != GS_ON_DEVICE)
        GS_DO(&w, gs_cpu_device(&w.device, call));
    return w;
}

/* Host memory as a matrix of the workspace: a copy on a device, and otherwise a view through
 * `storage`. */
static gs_matrix borrow(gs_workspace *w, gs_storage *storage, double *data, size_t rows,
                        size_t columns) {
    if (w->device->opencl)
        return gs_new_from_host(w, data, GS_FLOAT64, 1, rows, columns);
    storage->buffer = (gs_buffer){w->device, rows * columns * sizeof *data, data};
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

gs_status gs_factor_large(gs_device *device, gs_front f, gs_call *call) {
    gs_workspace w = begin(device, f, call);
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
gs_status gs_invert_large(gs_device *device, gs_front z, double *panel, gs_call *call) {
    gs_workspace w = begin(device, z, call);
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
