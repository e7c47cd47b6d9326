#include "linalg/opencl/gemm_dispatch.h"

#include <math.h>
#include <stdio.h>

#include "backend/opencl/clblast.h"
#include "backend/opencl/context.h"
#include "linalg/opencl/opencl.h"

const char *const gs_path_names[] = {[GS_ANY_PATH] = "any",
                                     [GS_THIN_PATH] = "thin",
                                     [GS_TILED_PATH] = "tiled",
                                     [GS_TENSOR_PATH] = "tensor",
                                     [GS_CLBLAST_PATH] = "clblast"};

/* More than a tile each way, and no multiple of one. */
enum { ROWS = 300, COLUMNS = 200, DEPTH = 70 };

/* Small whole numbers, whose products are exact in every type. */
static double *make_entries(gs_workspace *w, size_t count, size_t stride) {
    double *entries = gs_new_doubles(w, count, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++)
        entries[i] = (double)(i * stride % 1009 % 7) - 3;
    return entries;
}

/* The target starts as NaN, which a product with a beta of 0 must not read. */
static void multiply_known(gs_workspace *w, gs_path path, gs_dtype dtype) {
    if (path == GS_CLBLAST_PATH)
        GS_DO(w, gs_clblast_tune(w->device, dtype == GS_FLOAT32, w->call));
    const double *a = make_entries(w, (size_t)ROWS * DEPTH, 31);
    const double *b = make_entries(w, (size_t)DEPTH * COLUMNS, 57);
    gs_matrix target = gs_new_typed(w, dtype, 1, ROWS, COLUMNS);
    gs_copy(w, target, gs_send(w, &(double){NAN}, dtype, 1, 1, 1));
    gs_cl_multiply_by(w, path,
                      &(gs_product){target, gs_send(w, a, dtype, 1, ROWS, DEPTH),
                                    gs_send(w, b, dtype, 1, DEPTH, COLUMNS), 1, 0, GS_WHOLE});
    const double *found = gs_fetch(w, target);
    for (size_t i = 0; gs_workspace_ok(w) && i < (size_t)ROWS * COLUMNS; i++) {
        double sum = 0;
        for (size_t k = 0; k < DEPTH; k++)
            sum += a[i % ROWS + k * ROWS] * b[k + i / ROWS * DEPTH];
        if (found[i] != sum)
            GS_STOP(w, GS_ERROR_DEVICE, "it gave %g where %g is right", found[i], sum);
    }
}

static gs_status try_path(const gs_workspace *w, gs_path path, gs_dtype dtype) {
    gs_workspace trial = {w->device, dtype, .call = w->call};
    multiply_known(&trial, path, dtype);
    return gs_workspace_end(&trial);
}

/* Code that depends on the vendor, or on CLBlast's tables, must get one product right first. */
static bool passes_check(gs_workspace *w, gs_path path, gs_dtype dtype) {
    enum { UNTRIED, PASSED, FAILED };
    atomic_int *verdict = &w->device->opencl->product_verdicts[path == GS_CLBLAST_PATH][dtype];
    GS_DO(w, gs_cl_ready(w->device->opencl, w->call));
    if (*verdict != UNTRIED || !gs_workspace_ok(w))
        return *verdict == PASSED;
    gs_status status = try_path(w, path, dtype);
    if (status == GS_ERROR_DEVICE) {
        /* The path is to blame only if the device works, and the failure comes again. */
        GS_DO(w, try_path(w, GS_TILED_PATH, dtype));
        if (!gs_workspace_ok(w))
            return false;
        status = try_path(w, path, dtype);
    }
    if (status == GS_OK || status == GS_ERROR_DEVICE)
        *verdict = status == GS_OK ? PASSED : FAILED;
    else
        w->status = status;
    if (status == GS_ERROR_DEVICE)
        snprintf(w->notice, sizeof w->notice,
                 "%s failed the check of a %s product on %s, so gpustat's portable kernel takes "
                 "over: %.300s",
                 path == GS_CLBLAST_PATH ? "CLBlast" : "the tensor-core kernel",
                 gs_dtypes[dtype].name, w->device->spec, w->call->message);
    return status == GS_OK;
}

/* NVIDIA's capabilities 8.0, 9.0 and 10.0 are the ones whose tensor cores are fast in float64. */
static bool has_tensor_cores(const gs_cl_device *device, gs_dtype dtype) {
    uint32_t capability = device->is_nvidia ? device->capability : 0;
    return dtype == GS_FLOAT16
               ? capability >= 80
               : dtype == GS_FLOAT64 && (capability == 80 || capability == 90 || capability == 100);
}

static bool is_open(gs_workspace *w, gs_path path, const gs_product *p) {
    gs_dtype dtype = p->left.dtype;
    const char *version;
    if (path == GS_TENSOR_PATH)
        return has_tensor_cores(w->device->opencl, dtype) && passes_check(w, path, dtype);
    if (path != GS_CLBLAST_PATH)
        return true;
    /* In a forked child this fails, before it could wait for a thread that was loading CLBlast. */
    GS_DO(w, gs_cl_ready(w->device->opencl, w->call));
    return gs_workspace_ok(w) && gs_fits_clblast(p) && gs_clblast_find(&version) &&
           passes_check(w, path, dtype);
}

gs_path gs_choose_path(gs_workspace *w, const gs_product *p) {
    size_t side = gs_shorter_side(p->target), depth = p->left.columns;
    size_t entries = p->target.rows * p->target.columns;
    /* Most of a tile would be padding. */
    if (side <= GS_THIN_WIDTH || entries <= 400 || depth == 0)
        return GS_THIN_PATH;
    if (is_open(w, GS_TENSOR_PATH, p))
        return GS_TENSOR_PATH;
    /* CLBlast copies its operands, cannot split the depth, and has no safe symmetric product. */
    bool fills_device = entries / 128 / 128 >= 3 * w->device->compute_units / 2;
    bool is_general = side >= 1024 && depth >= 1024 && fills_device && p->part == GS_WHOLE;
    if (is_general && is_open(w, GS_CLBLAST_PATH, p))
        return GS_CLBLAST_PATH;
    return GS_TILED_PATH;
}

void gs_cl_multiply(gs_workspace *w, const gs_product *product) {
    gs_path path = w->forced_path ? w->forced_path : gs_choose_path(w, product);
    if (w->forced_path && !is_open(w, path, product))
        GS_STOP(w, GS_ERROR_DEVICE, "the %s path cannot take this product on %s",
                gs_path_names[path], w->device->spec);
    gs_cl_multiply_by(w, product->left.columns > 0 ? path : GS_THIN_PATH, product);
}
