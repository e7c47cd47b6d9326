/* Runs a call into the core without the GIL, and turns its status into a Python exception. */
#include "python/linalg.h"
#include "python/threads.h"

static bool should_stop(void *context) {
    const gs_py_call *call = context;
    return gs_py_must_stop(call->thread);
}

static bool load_lapack(void *context) {
    gs_py_call *call = context;
    gs_py_leave_core(call->thread);
    bool is_loaded = gs_py_load_lapack();
    call->thread = gs_py_enter_core();
    return is_loaded;
}

gs_call *gs_py_begin(gs_py_call *call) {
    call->core.should_stop = should_stop;
    call->core.load_lapack = load_lapack;
    call->core.context = call;
    call->core.next_poll = 0;
    call->core.message[0] = '\0';
    call->thread = gs_py_enter_core();
    return &call->core;
}

bool gs_py_end(gs_py_call *call, gs_status status, const gs_py_state *state) {
    gs_py_leave_core(call->thread);
    /* After GS_INTERRUPTED, the signal handler's own exception is already set. */
    PyObject *const exceptions[] = {[GS_ERROR_VALUE] = PyExc_ValueError,
                                    [GS_ERROR_TYPE] = PyExc_TypeError,
                                    [GS_ERROR_OVERFLOW] = PyExc_OverflowError,
                                    [GS_ERROR_MEMORY] = PyExc_MemoryError,
                                    [GS_ERROR_DEVICE] = state->device_error,
                                    [GS_ERROR_LINALG] = state->linalg_error,
                                    [GS_INTERRUPTED] = NULL};
    if (exceptions[status])
        PyErr_Format(exceptions[status], "%s", call->core.message);
    return status == GS_OK;
}

PyObject *gs_py_result(gs_py_call *call, gs_status status, const gs_py_state *state,
                       PyObject *result) {
    if (!gs_py_end(call, status, state))
        Py_CLEAR(result);
    return result;
}
