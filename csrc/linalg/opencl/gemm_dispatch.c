/* Chooses the kernel for each matrix product, and checks vendor-specific kernels on first use. */
#include "linalg/opencl/gemm_dispatch.h"

#include <math.h>
#include <stdio.h>

#include "backend/opencl/clblast.h"
#include "backend/opencl/context.h"
#include "linalg/opencl/opencl.h"

const char *const gs_gemm_kernel_names[] = {[GS_GEMM_AUTO] = "any",
                                            [GS_GEMM_THIN] = "thin",
                                            [GS_GEMM_TILED] = "tiled",
                                            [GS_GEMM_TENSOR] = "tensor",
                                            [GS_GEMM_CLBLAST] = "clblast"};

/* The shape of the test product: larger than a kernel's tile in each dimension, and not a multiple
 * of the tile's size. */
enum { ROWS = 300, COLUMNS = 200, DEPTH = 70 };

/* Small integers, whose products are exact in every dtype. */
static double *make_entries(gs_workspace *w, size_t count, size_t stride) {
    double *entries = gs_new_doubles(w, count, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++)
        entries[i] = (double)(i * stride % 1009 % 7) - 3;
    return entries;
}

/* The target starts as NaN, to check that a product with beta = 0 does not read it. */
static void check_known_product(gs_workspace *w, gs_gemm_kernel gemm_kernel, gs_dtype dtype) {
    if (gemm_kernel == GS_GEMM_CLBLAST)
        GS_DO(w, gs_clblast_tune(w->device, dtype == GS_FLOAT32, w->call));
    const double *a = make_entries(w, (size_t)ROWS * DEPTH, 31);
    const double *b = make_entries(w, (size_t)DEPTH * COLUMNS, 57);
    gs_matrix target = gs_new_typed(w, dtype, 1, ROWS, COLUMNS);
    gs_copy(w, target, gs_new_from_host(w, &(double){NAN}, dtype, 1, 1, 1));
    gs_cl_multiply_with(w, gemm_kernel,
                        &(gs_product){target, gs_new_from_host(w, a, dtype, 1, ROWS, DEPTH),
                                      gs_new_from_host(w, b, dtype, 1, DEPTH, COLUMNS), 1, 0,
                                      GS_FULL});
    const double *computed = gs_download(w, target);
    for (size_t i = 0; gs_workspace_ok(w) && i < (size_t)ROWS * COLUMNS; i++) {
        double sum = 0;
        for (size_t k = 0; k < DEPTH; k++)
            sum += a[i % ROWS + k * ROWS] * b[k + i / ROWS * DEPTH];
        if (computed[i] != sum)
            GS_STOP(w, GS_ERROR_DEVICE, "it gave %g instead of %g", computed[i], sum);
    }
}

static gs_status try_kernel(const gs_workspace *w, gs_gemm_kernel gemm_kernel, gs_dtype dtype) {
    gs_workspace trial = {w->device, dtype, .call = w->call};
    check_known_product(&trial, gemm_kernel, dtype);
    return gs_workspace_end(&trial);
}

/* Kernels that depend on the vendor or on CLBlast's tuning must compute one test product correctly
 * before they are used. */
static bool passes_check(gs_workspace *w, gs_gemm_kernel gemm_kernel, gs_dtype dtype) {
    enum { UNTRIED, PASSED, FAILED };
    atomic_int *check_result =
        &w->device->opencl->gemm_check_results[gemm_kernel == GS_GEMM_CLBLAST][dtype];
    GS_DO(w, gs_cl_ready(w->device->opencl, w->call));
    if (*check_result != UNTRIED || !gs_workspace_ok(w))
        return *check_result == PASSED;
    gs_status status = try_kernel(w, gemm_kernel, dtype);
    if (status == GS_ERROR_DEVICE) {
        /* Blame the kernel only if the portable one works and the failure repeats. */
        GS_DO(w, try_kernel(w, GS_GEMM_TILED, dtype));
        if (!gs_workspace_ok(w))
            return false;
        status = try_kernel(w, gemm_kernel, dtype);
    }
    if (status == GS_OK || status == GS_ERROR_DEVICE)
        *check_result = status == GS_OK ? PASSED : FAILED;
    else
        w->status = status;
    if (status == GS_ERROR_DEVICE)
        snprintf(w->notice, sizeof w->notice,
                 "%s failed the check of a %s product on %s, so gpustat's portable kernel takes "
                 "over: %.300s",
                 gemm_kernel == GS_GEMM_CLBLAST ? "CLBlast" : "the tensor-core kernel",
                 gs_dtypes[dtype].name, w->device->spec, w->call->message);
    return status == GS_OK;
}

/* NVIDIA's tensor cores are fast in float64 only at compute capabilities 8.0, 9.0 and 10.0. */
static bool has_tensor_cores(const gs_cl_device *device, gs_dtype dtype) {
    uint32_t capability = device->is_nvidia ? device->capability : 0;
    return dtype == GS_FLOAT16
               ? capability >= 80
               : dtype == GS_FLOAT64 && (capability == 80 || capability == 90 || capability == 100);
}

static bool is_available(gs_workspace *w, gs_gemm_kernel gemm_kernel, const gs_product *p) {
    gs_dtype dtype = p->left.dtype;
    const char *version;
    if (gemm_kernel == GS_GEMM_TENSOR)
        return has_tensor_cores(w->device->opencl, dtype) && passes_check(w, gemm_kernel, dtype);
    if (gemm_kernel != GS_GEMM_CLBLAST)
        return true;
    /* In a forked child, gs_cl_ready fails before CLBlast is touched. The child could otherwise
     * hang on a lock held by a thread that was loading CLBlast. */
    GS_DO(w, gs_cl_ready(w->device->opencl, w->call));
    return gs_workspace_ok(w) && gs_fits_clblast(p) && gs_clblast_find(&version) &&
           passes_check(w, gemm_kernel, dtype);
}

gs_gemm_kernel gs_choose_gemm_kernel(gs_workspace *w, const gs_product *p) {
    size_t dim = gs_min_dim(p->target), depth = p->left.columns;
    size_t entries = p->target.rows * p->target.columns;
    /* For a small or narrow target, most of a tile would be padding. */
    if (dim <= GS_THIN_WIDTH || entries <= 400 || depth == 0)
        return GS_GEMM_THIN;
    if (is_available(w, GS_GEMM_TENSOR, p))
        return GS_GEMM_TENSOR;
    /* CLBlast suits only large general products. It copies its operands, cannot split the inner
     * dimension, and has no safe symmetric product. */
    bool fills_device = entries / 128 / 128 >= 3 * w->device->compute_units / 2;
    bool suits_clblast = dim >= 1024 && depth >= 1024 && fills_device && p->uplo == GS_FULL;
    if (suits_clblast && is_available(w, GS_GEMM_CLBLAST, p))
        return GS_GEMM_CLBLAST;
    return GS_GEMM_TILED;
}

void gs_cl_multiply(gs_workspace *w, const gs_product *product) {
    gs_gemm_kernel gemm_kernel =
        w->forced_gemm_kernel ? w->forced_gemm_kernel : gs_choose_gemm_kernel(w, product);
    if (w->forced_gemm_kernel && !is_available(w, gemm_kernel, product))
        GS_STOP(w, GS_ERROR_DEVICE, "the %s kernel cannot compute this product on %s",
                gs_gemm_kernel_names[gemm_kernel], w->device->spec);
    gs_cl_multiply_with(w, product->left.columns > 0 ? gemm_kernel : GS_GEMM_THIN, product);
}
