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

/* Gives `info`. The arguments are not evaluated once the work has failed. */
#define GS_LAPACK(w, routine, dtype, ...)                                                          \
    (gs_workspace_ok(w) ? gs_call_lapack(w, routine, dtype, &(gs_lapack_arguments){{__VA_ARGS__}}) \
                        : 0)

/* Two arguments: one matrix of a stack whose columns are contiguous, and their spacing. */
#define GS_MATRIX(a, matrix)                                                                       \
    gs_address(a, matrix),                                                                         \
        GS_INT((a).columns > 1 && (a).rows > 0 ? (size_t)(a).column_step : gs_max((a).rows, 1))

/* A number in either type. */
typedef union {
    float narrow;
    double wide;
} gs_lapack_real;

static inline gs_lapack_real gs_real_of(gs_dtype dtype, double value) {
    return dtype == GS_FLOAT32 ? (gs_lapack_real){.narrow = (float)value}
                               : (gs_lapack_real){.wide = value};
}

static inline void gs_check_convergence(gs_workspace *w, int64_t info, const char *values) {
    if (info > 0)
        GS_STOP(w, GS_ERROR_LINALG, "the %s did not converge", values);
}

#endif
