/* Calling BLAS and LAPACK on matrices that are on the CPU. */
#ifndef GS_LINALG_LAPACK_H
#define GS_LINALG_LAPACK_H

#include "backend/cpu/lapack.h"
#include "linalg/workspace.h"

static inline int64_t gs_call_lapack(gs_workspace *w, gs_routine routine, gs_dtype dtype,
                                     const gs_lapack_arguments *arguments) {
    int64_t info = 0;
    w->status = gs_lapack_run(routine, dtype == GS_FLOAT32, *arguments, &info, w->call);
    return info;
}

/* Calls a routine, and returns LAPACK's INFO. If the workspace has failed, the arguments are not
 * evaluated. */
#define GS_LAPACK(w, routine, dtype, ...)                                                          \
    (gs_workspace_ok(w) ? gs_call_lapack(w, routine, dtype, &(gs_lapack_arguments){{__VA_ARGS__}}) \
                        : 0)

/* Expands to two arguments: the address of one column-major matrix of a stack, and its leading
 * dimension. */
#define GS_MATRIX(a, matrix)                                                                       \
    gs_address(a, matrix),                                                                         \
        GS_INT((a).columns > 1 && (a).rows > 0 ? (size_t)(a).column_stride : gs_max((a).rows, 1))

/* A scalar argument, in either precision. */
typedef union {
    float as_float;
    double as_double;
} gs_lapack_real;

static inline gs_lapack_real gs_real_of(gs_dtype dtype, double value) {
    return dtype == GS_FLOAT32 ? (gs_lapack_real){.as_float = (float)value}
                               : (gs_lapack_real){.as_double = value};
}

static inline void gs_check_lapack_converged(gs_workspace *w, int64_t info, const char *values) {
    if (info > 0)
        GS_STOP(w, GS_ERROR_LINALG, "the %s did not converge", values);
}

#endif
