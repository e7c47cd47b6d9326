/* One call into the core: where its error goes, and how it is asked to stop.
 *
 * A function that can fail returns a status and takes the caller's record last. The message is
 * written once, where the cause is known. The core never prints or aborts. */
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
    GS_ERROR_LINALG, /* a matrix is not what the routine needs */
    GS_INTERRUPTED,
} gs_status;

typedef struct {
    /* Optional. Runs on the calling thread, with no lock held, so it may call into the core. */
    bool (*should_stop)(void *context);
    void *context;
    double next_poll;
    char message[1024];
} gs_call;

/* To MinGW's gcc, plain "printf" means Microsoft's old one, which has no %zu and is not used. */
#if defined(_WIN32) && !defined(__clang__)
#define GS_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define GS_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif

void gs_describe(gs_call *call, const char *format, ...) GS_PRINTF(2, 3);

/* Records a printf-style message and evaluates to `status`. */
#define GS_FAIL(call, status, ...) (gs_describe((call), __VA_ARGS__), (status))

/* Returns from the enclosing function if `expression` fails. */
#define GS_TRY(expression)                                                                         \
    do {                                                                                           \
        gs_status tried = (expression);                                                            \
        if (tried != GS_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* Long work calls this between slices. It costs a clock read, and asks `should_stop` at most
 * twenty times a second. */
gs_status gs_poll(gs_call *call);

#endif
