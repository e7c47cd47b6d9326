/* Calls BLAS and LAPACK through a table of function pointers, with workspace queries and protection
 * against forks. */
#include "backend/cpu/lapack.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/system.h"

/* One function type serves for every routine. All arguments are pointers, and every supported
 * calling convention lets the caller pass more arguments than the function takes. */
typedef const void *pointer;
typedef void routine_function(pointer, pointer, pointer, pointer, pointer, pointer, pointer,
                              pointer, pointer, pointer, pointer, pointer, pointer, pointer,
                              pointer, pointer);

#define BLAS(name, arguments) {#name, arguments, true},
#define LAPACK(name, arguments) {#name, arguments, false},
static const struct {
    const char *name;
    int arguments;
    bool is_blas;
} routines[] = {GS_BLAS_ROUTINES(BLAS) GS_LAPACK_ROUTINES(LAPACK)};

static routine_function *functions[GS_ROUTINE_COUNT][2];
static bool has_64_bit_integers;
static atomic_bool is_loaded;

const char gs_real_scratch = 0, gs_integer_scratch = 0;

/* OpenBLAS stops its threads before a fork. If a routine is using them, either the routine or the
 * fork hangs. A fork therefore waits for running routines, and new routines wait for the fork. */
static atomic_size_t running, forking;
static const double wait_seconds = 1e-4;

static void begin_routine(void) {
    for (running++; forking; running++) {
        running--;
        while (forking)
            gs_sleep(wait_seconds);
    }
}

static void begin_fork(void) {
    forking++;
    while (running)
        gs_sleep(wait_seconds);
}

static void end_fork_in_parent(void) {
    forking--;
}

static void end_fork_in_child(void) {
    running = forking = 0;
}

static int64_t invoke(gs_routine routine, bool single, gs_lapack_arguments arguments) {
    int64_t info = 0;
    pointer *a = arguments.at;
    if (!routines[routine].is_blas)
        a[routines[routine].arguments - 1] = &info;
    begin_routine();
    functions[routine][single](a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                               a[11], a[12], a[13], a[14], a[15]);
    running--;
    return (int32_t)info;
}

double gs_blas_dot(bool single, size_t length, const void *x, ptrdiff_t x_step, const void *y,
                   ptrdiff_t y_step) {
    typedef float sdot_function(pointer, pointer, pointer, pointer, pointer);
    typedef double ddot_function(pointer, pointer, pointer, pointer, pointer);
    void (*dot)(void) = (void (*)(void))functions[GS_dot][single];
    pointer count = GS_INT(length), incx = GS_INT(x_step), incy = GS_INT(y_step);
    begin_routine();
    double sum = single ? ((sdot_function *)dot)(count, x, incx, y, incy)
                        : ((ddot_function *)dot)(count, x, incx, y, incy);
    running--;
    return sum;
}

bool gs_lapack_load(gs_routine_finder *find, void *context) {
    for (gs_routine routine = 0; routine < GS_ROUTINE_COUNT; routine++)
        for (int single = 0; single < 2; single++) {
            char name[16];
            snprintf(name, sizeof name, "%c%s", single ? 's' : 'd', routines[routine].name);
            functions[routine][single] = (routine_function *)find(
                context, name, routines[routine].is_blas, routines[routine].arguments);
            if (!functions[routine][single])
                return false;
        }
    /* Detect the integer width from how many bytes getrf overwrites when it stores a pivot's
     * index. */
    int64_t pivot = -1;
    invoke(GS_getrf, false,
           (gs_lapack_arguments){{GS_INT(1), GS_INT(1), &(double){1}, GS_INT(1), &pivot}});
    has_64_bit_integers = pivot == 1;
    /* Pre-fork handlers run in reverse order of registration, so ours runs before OpenBLAS's. */
    gs_around_fork(begin_fork, end_fork_in_parent, end_fork_in_child);
    is_loaded = true;
    return true;
}

bool gs_lapack_is_loaded(void) {
    return is_loaded;
}

int64_t gs_lapack_integer(const void *integers, size_t index) {
    return has_64_bit_integers ? ((const int64_t *)integers)[index]
                               : ((const int32_t *)integers)[index];
}

void gs_lapack_set_integer(void *integers, size_t index, int64_t value) {
    if (has_64_bit_integers)
        ((int64_t *)integers)[index] = value;
    else
        ((int32_t *)integers)[index] = (int32_t)value;
}

gs_status gs_lapack_check_scratch(double count, gs_call *call) {
    if (has_64_bit_integers || count <= INT32_MAX)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE,
                   "the matrix is too large for SciPy's LAPACK: it needs %.3g numbers of scratch, "
                   "and counts them in 32 bits",
                   count);
}

static pointer *find_argument(gs_lapack_arguments *arguments, pointer placeholder) {
    for (int i = 0; i < GS_MAX_ARGUMENTS; i++)
        if (arguments->at[i] == placeholder)
            return &arguments->at[i];
    return NULL;
}

static gs_status run_with_workspace(gs_routine routine, bool single, gs_lapack_arguments arguments,
                                    int64_t *info, gs_call *call) {
    pointer *reals = find_argument(&arguments, &gs_real_scratch);
    pointer unused[2], *integers = find_argument(&arguments, &gs_integer_scratch);
    integers = integers ? integers : unused;
    union {
        float as_float;
        double as_double;
    } queried_reals = {.as_double = 0};
    int64_t real_count = -1, integer_count = -1, queried_integers = 0;
    reals[0] = &queried_reals, reals[1] = &real_count;
    integers[0] = &queried_integers, integers[1] = &integer_count;
    invoke(routine, single, arguments);

    /* A workspace size that is returned as a float32 may have been rounded down. */
    double count = 1 + (single ? queried_reals.as_float * (1 + 0x1p-22) : queried_reals.as_double);
    GS_TRY(gs_lapack_check_scratch(count, call));
    real_count = (int64_t)count, integer_count = queried_integers;
    gs_arena arena = {0};
    reals[0] = gs_arena_alloc_raw(&arena, (size_t)real_count, single ? 4 : 8);
    integers[0] = gs_arena_alloc_raw(&arena, (size_t)integer_count + 1, sizeof(int64_t));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        *info = invoke(routine, single, arguments);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_lapack_run(gs_routine routine, bool single, gs_lapack_arguments arguments,
                        int64_t *info, gs_call *call) {
    if (!is_loaded)
        return GS_FAIL(call, GS_ERROR_DEVICE, "BLAS and LAPACK have not been loaded");
    GS_TRY(gs_poll(call));
    if (find_argument(&arguments, &gs_real_scratch))
        GS_TRY(run_with_workspace(routine, single, arguments, info, call));
    else
        *info = invoke(routine, single, arguments);
    if (*info >= 0)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_DEVICE, "LAPACK's %s refused its argument %d",
                   routines[routine].name, (int)-*info);
}
