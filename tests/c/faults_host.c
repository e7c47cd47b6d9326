/* The host's sites: the core's allocations, threads and polls, and the binding's Python objects. */
#include <Python.h>

#include <execinfo.h>

#include "base/call.h"
#include "faults.h"

fault_plan faults;

/* The globals of the Python code from which this thread called the extension, or NULL. */
static _Thread_local PyObject *callers_globals;

static uint64_t hash_callers(void) {
    void *callers[MAX_CALLERS];
    uint64_t hash = 0;
    for (int i = backtrace(callers, MAX_CALLERS); i-- > 0;)
        hash = hash * 0x9E3779B97F4A7C15U + (uintptr_t)callers[i];
    return hash;
}

bool fails(const char *site) {
    int64_t number = ++faults.reached;
    if (number <= faults.path_capacity)
        faults.paths[number - 1] = hash_callers();
    if (number == faults.first) {
        faults.site = site;
        faults.callers[backtrace(faults.callers, MAX_CALLERS - 1)] = NULL;
    }
    return faults.first <= number && number <= faults.last;
}

static bool allocation_fails(void) {
    return fails("host memory");
}

static void *counted(void *memory) {
    faults.alive[BLOCKS] += memory != NULL;
    return memory;
}

WRAP(void *, malloc, size_t bytes) {
    return allocation_fails() ? NULL : counted(__real_malloc(bytes));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return allocation_fails() ? NULL : counted(__real_calloc(count, size));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t bytes) {
    int code = allocation_fails() ? ENOMEM : __real_posix_memalign(memory, alignment, bytes);
    faults.alive[BLOCKS] += code == 0;
    return code;
}

WRAP(void, free, void *memory) {
    faults.alive[BLOCKS] -= memory != NULL;
    __real_free(memory);
}

WRAP(bool, gs_thread_start, void *(*run)(void *), void *argument) {
    return !fails("a thread") && __real_gs_thread_start(run, argument);
}

/* Any poll might be the one that detects Ctrl-C. */
WRAP(gs_status, gs_poll, gs_call *call) {
    bool sees_signals = call->should_stop && PyGILState_GetThisThreadState();
    if (sees_signals && fails("Ctrl-C")) {
        PyErr_SetInterrupt();
        call->next_poll = -1;
    }
    return __real_gs_poll(call);
}

static bool object_fails(void) {
    return callers_globals && callers_globals == PyEval_GetGlobals() && fails("a Python object");
}

static void *allocate(void *context, size_t bytes) {
    const PyMemAllocatorEx *real = context;
    return object_fails() ? NULL : real->malloc(real->ctx, bytes);
}

static void *allocate_zeros(void *context, size_t count, size_t size) {
    const PyMemAllocatorEx *real = context;
    return object_fails() ? NULL : real->calloc(real->ctx, count, size);
}

static void *reallocate(void *context, void *memory, size_t bytes) {
    const PyMemAllocatorEx *real = context;
    return object_fails() ? NULL : real->realloc(real->ctx, memory, bytes);
}

static void release(void *context, void *memory) {
    const PyMemAllocatorEx *real = context;
    real->free(real->ctx, memory);
}

static bool is_ours(PyObject *function) {
    /* The linker puts these at the two ends of this library's code. */
    extern __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];
    uintptr_t code =
        PyCFunction_Check(function) ? (uintptr_t)PyCFunction_GET_FUNCTION(function) : 0;
    return (uintptr_t)__ehdr_start < code && code < (uintptr_t)__etext;
}

static int follow(PyObject *unused, PyFrameObject *frame, int event, PyObject *function) {
    (void)unused, (void)frame;
    callers_globals = event == PyTrace_C_CALL && is_ours(function) ? PyEval_GetGlobals() : NULL;
    return 0;
}

void faults_watch_python(void) {
    static PyMemAllocatorEx real[2];
    const PyMemAllocatorDomain domains[] = {PYMEM_DOMAIN_MEM, PYMEM_DOMAIN_OBJ};
    for (size_t i = 0; i < 2; i++) {
        PyMem_GetAllocator(domains[i], &real[i]);
        PyMem_SetAllocator(domains[i], &(PyMemAllocatorEx){&real[i], allocate, allocate_zeros,
                                                           reallocate, release});
    }
    PyEval_SetProfile(follow, NULL);
}
