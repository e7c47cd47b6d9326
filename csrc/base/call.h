/* Error reporting and interruption for one call into the core.
 *
 * A function that can fail returns a gs_status and takes the caller's gs_call as its last argument.
 * The function that knows the cause writes the message. The core never prints or aborts.
 */
#ifndef GS_BASE_CALL_H
#define GS_BASE_CALL_H

#include <stdbool.h>

typedef enum {
    GS_OK,
    GS_ERROR_VALUE,
    GS_ERROR_TYPE,
    GS_ERROR_OVERFLOW,
    GS_ERROR_MEMORY,
    GS_ERROR_DEVICE,
    GS_ERROR_LINALG, /* a matrix is singular, not positive definite, or the like */
    GS_INTERRUPTED,
} gs_status;

typedef struct {
    /* Optional. Returns whether to interrupt. It runs on the calling thread with no lock held, so
     * it may call into the core. */
    bool (*should_stop)(void *context);
    void *context;
    double next_poll;
    char message[1024];
    /* Optional. Loads BLAS and LAPACK (backend/cpu/lapack.h), and returns whether it could. It runs
     * as `should_stop` does, and a failure ends the call as an interrupt does. */
    bool (*load_lapack)(void *context);
} gs_call;

/* For MinGW's gcc, the format "printf" means Microsoft's old printf, which has no %zu. The printf
 * that the core calls does have %zu, so its formats are checked as "gnu_printf". */
#if defined(_WIN32) && !defined(__clang__)
#define GS_PRINTF(format_index, first_argument)                                                    \
    __attribute__((format(gnu_printf, format_index, first_argument)))
#else
#define GS_PRINTF(format_index, first_argument)                                                    \
    __attribute__((format(printf, format_index, first_argument)))
#endif

void gs_set_message(gs_call *call, const char *format, ...) GS_PRINTF(2, 3);

/* Records a printf-style message and evaluates to `status`. */
#define GS_FAIL(call, status, ...) (gs_set_message((call), __VA_ARGS__), (status))

/* Returns from the enclosing function if `expression` fails. */
#define GS_TRY(expression)                                                                         \
    do {                                                                                           \
        gs_status try_status = (expression);                                                       \
        if (try_status != GS_OK)                                                                   \
            return try_status;                                                                     \
    } while (0)

/* Checks for an interrupt such as Ctrl-C. Long computations call it regularly. It costs one clock
 * read, and calls `should_stop` at most twenty times a second. */
gs_status gs_poll(gs_call *call);

#endif
