/* A table of BLAS and LAPACK routines, supplied at run time by the program that embeds the core. */
#ifndef GS_BACKEND_CPU_LAPACK_H
#define GS_BACKEND_CPU_LAPACK_H

#include <stddef.h>
#include <stdint.h>

#include "base/call.h"

/* ENTRY(name without the s or d prefix, number of arguments). The last argument of a LAPACK routine
 * is `info`. */
/* clang-format off */
#define GS_BLAS_ROUTINES(ENTRY) \
    ENTRY(gemm, 13) ENTRY(gemv, 11) ENTRY(syrk, 10) ENTRY(trmm, 11) ENTRY(trsm, 11) \
    ENTRY(trsv, 8) ENTRY(dot, 5)
#define GS_LAPACK_ROUTINES(ENTRY) \
    ENTRY(potrf, 5) ENTRY(potri, 5) ENTRY(getrf, 6) ENTRY(getri, 7) ENTRY(geqrf, 8) \
    ENTRY(geqp3, 9) ENTRY(orgqr, 9) ENTRY(gelsd, 14) ENTRY(syevd, 11) ENTRY(gesdd, 14) \
    ENTRY(stedc, 11) ENTRY(bdsdc, 14) ENTRY(lasdq, 16)
/* clang-format on */

#define GS_ROUTINE_ENUMERATOR(name, arguments) GS_##name,
typedef enum {
    GS_BLAS_ROUTINES(GS_ROUTINE_ENUMERATOR) GS_LAPACK_ROUTINES(GS_ROUTINE_ENUMERATOR)
        GS_ROUTINE_COUNT
} gs_routine;

/* gs_lapack_load fills the table by calling `find`, and returns false if a routine is missing.
 * `find` returns the address of the named routine, or NULL if there is none with that number of
 * arguments. gs_lapack_load must not run on two threads at once. */
typedef void *gs_routine_finder(void *context, const char *name, bool is_blas, int arguments);
bool gs_lapack_load(gs_routine_finder *find, void *context);
bool gs_lapack_is_loaded(void);

/* LAPACK may use 32-bit or 64-bit integers. A scalar is passed as a pointer to 64 bits, which is
 * valid for either width on a little-endian machine. An integer array must have room for 64 bits an
 * element, and is read and written with the two functions below. */
#define GS_INT(value) (&(int64_t){(int64_t)(value)})
int64_t gs_lapack_integer(const void *integers, size_t index);
void gs_lapack_set_integer(void *integers, size_t index, int64_t value);

/* Fails if a workspace of `count` elements is too long for the library's integer type. */
gs_status gs_lapack_check_scratch(double count, gs_call *call);

/* Pass GS_WORK for the arguments (work, lwork), and GS_IWORK for (iwork, liwork). gs_lapack_run
 * then makes LAPACK's workspace query and allocates the arrays. */
extern const char gs_real_scratch, gs_integer_scratch;
#define GS_WORK &gs_real_scratch, NULL
#define GS_IWORK &gs_integer_scratch, NULL

enum { GS_MAX_ARGUMENTS = 16 };
typedef struct {
    const void *at[GS_MAX_ARGUMENTS];
} gs_lapack_arguments;

/* Calls a routine's float32 version if `single`, and otherwise its float64 one. `arguments` leaves
 * out LAPACK's `info`. A negative `*info` is an error, and the caller interprets any other. */
gs_status gs_lapack_run(gs_routine routine, bool single, gs_lapack_arguments arguments,
                        int64_t *info, gs_call *call);

/* Calls sdot or ddot, the only routines with a return value. The table must be loaded. */
double gs_blas_dot(bool single, size_t length, const void *x, ptrdiff_t x_step, const void *y,
                   ptrdiff_t y_step);

#endif
