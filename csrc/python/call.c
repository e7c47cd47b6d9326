#include "python/binding.h"

static bool signal_raised(void *context) {
    gs_py_call *call = context;
    PyEval_RestoreThread(call->thread);
    bool raised = PyErr_CheckSignals() != 0;
    call->thread = PyEval_SaveThread();
    return raised;
}

gs_call *gs_py_begin(gs_py_call *call) {
    call->core.should_stop = signal_raised;
    call->core.context = call;
    call->core.next_poll = 0;
    call->core.message[0] = '\0';
    call->thread = PyEval_SaveThread();
    return &call->core;
}

bool gs_py_end(gs_py_call *call, gs_status status, const gs_py_state *state) {
    PyEval_RestoreThread(call->thread);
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
