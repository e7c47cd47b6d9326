/* BLAS and LAPACK, which the program that embeds the core supplies. */
#ifndef GS_BACKEND_CPU_LAPACK_H
#define GS_BACKEND_CPU_LAPACK_H

#include <stddef.h>
#include <stdint.h>

#include "base/call.h"

/* ENTRY(name without its letter for the type, arguments). LAPACK's last is `info`. */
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

/* `find` gives the address of a routine that takes that many arguments, or NULL. Loading must not
 * run on two threads at once. */
typedef void *gs_routine_finder(void *context, const char *name, bool is_blas, int arguments);
bool gs_lapack_load(gs_routine_finder *find, void *context);
bool gs_lapack_is_loaded(void);

/* The library's integers have 32 bits or 64. One that is passed alone has 64, which on a
 * little-endian machine serves for both, and arrays of them are given room for 64. */
#define GS_INT(value) (&(int64_t){(int64_t)(value)})
int64_t gs_lapack_integer(const void *integers, size_t place);
void gs_lapack_set_integer(void *integers, size_t place, int64_t value);

/* Fails if the library's integers cannot count this much scratch. */
gs_status gs_lapack_check_scratch(double count, gs_call *call);

/* These stand for an array of scratch and its length, which are then asked for and allocated. */
extern const char gs_real_scratch, gs_integer_scratch;
#define GS_WORK &gs_real_scratch, NULL
#define GS_IWORK &gs_integer_scratch, NULL

enum { GS_MAX_ARGUMENTS = 16 };
typedef struct {
    const void *at[GS_MAX_ARGUMENTS];
} gs_lapack_arguments;

/* The arguments leave `info` out. It is not negative if the call succeeds. */
gs_status gs_lapack_run(gs_routine routine, bool single, gs_lapack_arguments arguments,
                        int64_t *info, gs_call *call);

/* The one routine that returns its result. The routines must be loaded. */
double gs_blas_dot(bool single, size_t length, const void *x, ptrdiff_t x_step, const void *y,
                   ptrdiff_t y_step);

#endif
