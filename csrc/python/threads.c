/* Counts the threads inside the core, and waits for them at exit. */
#include "python/threads.h"

#include "base/system.h"

static const double wait_seconds = 1e-3;

static atomic_size_t threads_in_core; /* threads that are in the core without the GIL */
static atomic_size_t polling;         /* polls that hold the GIL or may ask for it */
static atomic_bool is_exiting, has_finalised;
static _Thread_local size_t this_thread_polls;
static _Thread_local bool is_exiting_thread;

PyThreadState *gs_py_enter_core(void) {
    threads_in_core++;
    return PyEval_SaveThread();
}

void gs_py_leave_core(PyThreadState *thread) {
    threads_in_core--;
    PyEval_RestoreThread(thread);
}

bool gs_py_must_stop(PyThreadState *thread) {
    bool must_stop = has_finalised;
    polling++;
    this_thread_polls++;
    if (!is_exiting || is_exiting_thread) {
        gs_py_leave_core(thread);
        must_stop = PyErr_CheckSignals() != 0;
        gs_py_enter_core();
    }
    this_thread_polls--;
    polling--;
    return must_stop;
}

/* The atexit handler. Other threads keep working for now, because a later atexit handler may wait
 * for one of them. */
static PyObject *begin_exit(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused)) {
    is_exiting = is_exiting_thread = true;
    PyThreadState *thread = gs_py_enter_core();
    while (polling > this_thread_polls)
        gs_sleep(wait_seconds);
    gs_py_leave_core(thread);
    return Py_NewRef(Py_None);
}

/* Runs after Python has finalised. */
static void finish_exit(void) {
    has_finalised = true;
    while (threads_in_core)
        gs_sleep(wait_seconds);
    gs_drain_opencl_devices();
}

/* Runs in a forked child, where only the forking thread exists. */
static void forget_other_threads(void) {
    threads_in_core = 0;
    polling = this_thread_polls;
    is_exiting = is_exiting_thread;
}

static bool register_with_atexit(PyMethodDef *method) {
    PyObject *module = PyImport_ImportModule("atexit");
    PyObject *handler = module ? PyCFunction_New(method, NULL) : NULL;
    PyObject *result = handler ? PyObject_CallMethod(module, "register", "O", handler) : NULL;
    Py_XDECREF(module);
    Py_XDECREF(handler);
    Py_XDECREF(result);
    return result != NULL;
}

bool gs_py_watch_exit(void) {
    static PyMethodDef method = {"begin_exit", begin_exit, METH_NOARGS, NULL};
    static bool is_watching;
    if (is_watching)
        return true;
    if (!register_with_atexit(&method))
        return false;
    if (Py_AtExit(finish_exit) < 0) {
        PyErr_SetString(PyExc_ImportError, "Python has no room for gpustat's exit function");
        return false;
    }
    gs_after_fork(forget_other_threads);
    is_watching = true;
    return true;
}
