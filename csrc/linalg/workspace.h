/* The workspace of one linear algebra routine: its device, its temporaries and its first failure.
 *
 * Functions that take a workspace return no status. After one has failed, the others do nothing,
 * and return matrices that have a shape but no storage. An algorithm can therefore read like its
 * formulas, and needs to check gs_workspace_ok only before it accesses host memory.
 */
#ifndef GS_LINALG_WORKSPACE_H
#define GS_LINALG_WORKSPACE_H

#include "base/arena.h"
#include "linalg/matrix.h"

/* The kernels for a matrix product on an OpenCL device. */
typedef enum {
    GS_GEMM_AUTO,
    GS_GEMM_THIN,
    GS_GEMM_TILED,
    GS_GEMM_TENSOR,
    GS_GEMM_CLBLAST,
    GS_GEMM_KERNEL_COUNT
} gs_gemm_kernel;

typedef struct {
    gs_device *device;
    /* The working type, which new matrices have. It is float32 or float64, except in gs_gemm. */
    gs_dtype dtype;
    gs_call *call;
    gs_status status;
    /* If set, CPU products avoid BLAS and sum in a fixed order. Each operand must then be one
     * float64 matrix, not a stack. */
    bool is_repeatable;
    gs_gemm_kernel forced_gemm_kernel; /* for tests */
    char notice[512];                  /* a warning for the user, or empty */
    gs_arena arena;
    struct gs_held *held;
} gs_workspace;

static inline bool gs_workspace_ok(const gs_workspace *w) {
    return w->status == GS_OK;
}

/* GS_DO evaluates an expression and records the status that it returns. GS_STOP records a failure
 * with a printf-style message. Neither does anything if the workspace has already failed. */
#define GS_DO(w, expression) ((void)(gs_workspace_ok(w) && ((w)->status = (expression))))
#define GS_STOP(w, status, ...) GS_DO(w, GS_FAIL((w)->call, status, __VA_ARGS__))

/* Frees all temporaries, and returns the status. */
gs_status gs_workspace_end(gs_workspace *w);

/* A nested workspace for one iteration of a long loop. Ending it frees its host memory, which
 * gs_rewind does not do. */
gs_workspace gs_begin_inner(const gs_workspace *w);
void gs_end_inner(gs_workspace *w, gs_workspace *inner);

/* Takes ownership of the caller's reference to an array with three axes, and returns it as a stack.
 * If the workspace has failed, the array is released. */
gs_matrix gs_adopt(gs_workspace *w, gs_array *array);

/* gs_rewind frees the matrices that were created since the mark was taken. */
typedef const struct gs_held *gs_mark;

static inline gs_mark gs_mark_of(const gs_workspace *w) {
    return w->held;
}

void gs_rewind(gs_workspace *w, gs_mark mark);

/* New matrices are column-major, and their entries are uninitialised. */
gs_matrix gs_new_on(gs_workspace *w, gs_device *device, gs_dtype dtype, size_t count, size_t rows,
                    size_t columns);

static inline gs_matrix gs_new_typed(gs_workspace *w, gs_dtype dtype, size_t count, size_t rows,
                                     size_t columns) {
    return gs_new_on(w, w->device, dtype, count, rows, columns);
}

static inline gs_matrix gs_new(gs_workspace *w, size_t count, size_t rows, size_t columns) {
    return gs_new_typed(w, w->dtype, count, rows, columns);
}

/* Creates matrices of the shape of `like`, which are row-major if `like` is. */
gs_matrix gs_new_like(gs_workspace *w, gs_matrix like, gs_dtype dtype, size_t count);

/* Allocates zeroed host memory, which lasts until the workspace ends. */
void *gs_new_host(gs_workspace *w, size_t count, size_t size);

/* Like gs_new_host, but copies the first `used` items of `old` to the start. */
void *gs_new_grown(gs_workspace *w, const void *old, size_t used, size_t count, size_t size);

/* Allocates `per_matrix` doubles for each of `count` matrices. */
static inline double *gs_new_doubles(gs_workspace *w, size_t count, size_t per_matrix) {
    return gs_new_host(w, gs_size_product(count, per_matrix), sizeof(double));
}

static inline size_t *gs_new_sizes(gs_workspace *w, size_t count) {
    return gs_new_host(w, count, sizeof(size_t));
}

/* The machine epsilon of the working type. */
static inline double gs_epsilon(const gs_workspace *w) {
    return w->dtype == GS_FLOAT64 ? 0x1p-52 : 0x1p-23;
}

#endif
