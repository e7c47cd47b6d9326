/* One routine of linear algebra at work: its device, its temporaries and its first failure.
 *
 * Functions that take a workspace return no status. Once one has failed the rest do nothing, and
 * give matrices that have a shape but no storage. So an algorithm reads like its formulas, and asks
 * gs_workspace_ok only before it touches host memory. */
#ifndef GS_LINALG_WORKSPACE_H
#define GS_LINALG_WORKSPACE_H

#include "base/arena.h"
#include "linalg/matrix.h"

/* The ways to multiply on an OpenCL device. */
typedef enum {
    GS_ANY_PATH,
    GS_THIN_PATH,
    GS_TILED_PATH,
    GS_TENSOR_PATH,
    GS_CLBLAST_PATH,
    GS_PATH_COUNT
} gs_path;

typedef struct {
    gs_device *device;
    gs_dtype dtype; /* of new matrices: float32 or float64, except in a product */
    gs_call *call;
    gs_status status;
    bool is_repeatable;  /* the CPU's products leave BLAS alone; for float64, and no stacks */
    gs_path forced_path; /* for tests */
    char notice[512];    /* a warning for the user, or empty */
    gs_arena arena;
    struct gs_held *held;
} gs_workspace;

static inline bool gs_workspace_ok(const gs_workspace *w) {
    return w->status == GS_OK;
}

/* Evaluates an expression that gives a status, unless the work has failed. */
#define GS_DO(w, expression) ((void)(gs_workspace_ok(w) && ((w)->status = (expression))))
#define GS_STOP(w, status, ...) GS_DO(w, GS_FAIL((w)->call, status, __VA_ARGS__))

/* Frees everything, and gives the status. */
gs_status gs_workspace_end(gs_workspace *w);

/* For one step of a long loop: rewinding frees no host memory, but ending this does. */
gs_workspace gs_begin_inner(const gs_workspace *w);
void gs_end_inner(gs_workspace *w, gs_workspace *inner);

/* Takes over the caller's reference to an array of three axes, if the work is going. */
gs_matrix gs_hold(gs_workspace *w, gs_array *array);

/* Rewinding frees the matrices that were made since the mark. */
typedef const struct gs_held *gs_mark;

static inline gs_mark gs_mark_of(const gs_workspace *w) {
    return w->held;
}

void gs_rewind(gs_workspace *w, gs_mark mark);

/* New matrices have contiguous columns, and entries that are not set. */
gs_matrix gs_new_on(gs_workspace *w, gs_device *device, gs_dtype dtype, size_t count, size_t rows,
                    size_t columns);

static inline gs_matrix gs_new_typed(gs_workspace *w, gs_dtype dtype, size_t count, size_t rows,
                                     size_t columns) {
    return gs_new_on(w, w->device, dtype, count, rows, columns);
}

static inline gs_matrix gs_new(gs_workspace *w, size_t count, size_t rows, size_t columns) {
    return gs_new_typed(w, w->dtype, count, rows, columns);
}

/* This one lies by rows if `like` does. */
gs_matrix gs_new_like(gs_workspace *w, gs_matrix like, gs_dtype dtype, size_t count);

/* Zeroed host memory. */
void *gs_new_host(gs_workspace *w, size_t count, size_t size);

/* The same, but that it starts with the first `used` items of `old`. */
void *gs_new_longer(gs_workspace *w, const void *old, size_t used, size_t count, size_t size);

/* For `each` doubles to each of `count` matrices. */
static inline double *gs_new_doubles(gs_workspace *w, size_t count, size_t each) {
    return gs_new_host(w, gs_size_product(count, each), sizeof(double));
}

static inline size_t *gs_new_sizes(gs_workspace *w, size_t count) {
    return gs_new_host(w, count, sizeof(size_t));
}

/* The gap between 1 and the next number of the working type. */
static inline double gs_epsilon(const gs_workspace *w) {
    return w->dtype == GS_FLOAT64 ? 0x1p-52 : 0x1p-23;
}

#endif
