/* Declarations shared by the files of the extension module. Include this header first.
 * "The core" is the rest of csrc/, which knows nothing of Python. */
#ifndef GS_PYTHON_BINDING_H
#define GS_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gs_numpy_api
#ifndef GS_PY_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "array/array.h"
#include "base/arena.h"

typedef struct {
    PyTypeObject *device_type, *array_type, *glm_type, *sampler_type, *car_type;
    PyObject *device_error, *linalg_error;
    PyObject *devices; /* a dict from a name such as "gpu:0" to that device's only object */
    PyObject *methods; /* gpustat._api.methods, imported on first use */
} gs_py_state;

/* The types cannot be subclassed, so an object's type always belongs to this module. */
static inline gs_py_state *gs_py_state_of(PyObject *object) {
    return PyType_GetModuleState(Py_TYPE(object));
}

#define GS_PY_TYPE_FLAGS                                                                           \
    (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

#define GS_PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* The last step of every tp_dealloc. */
void gs_py_free(PyObject *object);

/* Returns a borrowed reference, or NULL. An exception is set unless the name is merely absent.
 * PyDict_GetItemString would mistake a MemoryError for absence. */
PyObject *gs_py_look_up(PyObject *dict, const char *name);

/* Puts a new reference in a dict, and returns it as a borrowed one. NULL passes through. */
static inline PyObject *gs_py_put(PyObject *dict, const char *key, PyObject *value) {
    bool is_stored = value && PyDict_SetItemString(dict, key, value) == 0;
    Py_XDECREF(value);
    return is_stored ? value : NULL;
}

/* Reads a dict's items as PyArg_ParseTupleAndKeywords reads named arguments. */
bool gs_py_parse_dict(PyObject *dict, const char *format, char **names, ...);

/* --- call.c: running the core without the GIL --- */

typedef struct {
    gs_call core;
    PyThreadState *thread;
} gs_py_call;

/* Releases the GIL. Whenever the core polls for an interrupt, it reacquires the GIL briefly to run
 * signal handlers. */
gs_call *gs_py_begin(gs_py_call *call);

/* Reacquires the GIL. Returns false, with an exception set, unless the status is GS_OK. */
bool gs_py_end(gs_py_call *call, gs_status status, const gs_py_state *state);

/* Like gs_py_end. Returns `result` on success. On failure, releases it and returns NULL. */
PyObject *gs_py_result(gs_py_call *call, gs_status status, const gs_py_state *state,
                       PyObject *result);

/* --- numpy.c: views of NumPy arrays. False or NULL means that an exception is set. --- */

/* `object` must be an ndarray, and must outlive the view. `name` is used in messages. */
bool gs_py_host_array(PyObject *object, const char *name, gs_host_array *view);

/* Like gs_py_host_array, for a 1-D ndarray of exactly `length` elements. A gs_run is a strided 1-D
 * view. */
bool gs_py_run(PyObject *object, const char *name, size_t length, gs_run *run);

/* Returns the data of an ndarray, which must have `count` elements of `dtype`, aligned and in C
 * order. */
const void *gs_py_packed(PyObject *object, const char *name, gs_dtype dtype, size_t count);

/* Like gs_py_packed, but copies the data into an arena. Use it for data that is validated once and
 * then trusted. Python code can modify an ndarray whenever the GIL is released, and from any
 * callback. */
const void *gs_py_packed_copy(PyObject *object, const char *name, gs_dtype dtype, size_t count,
                              gs_arena *arena);

/* The length of an ndarray's first axis, or 0 for any other object. It avoids len(), which a
 * subclass can override. */
size_t gs_py_row_count(PyObject *object);

/* Returns false, without an exception, for a dtype that the core cannot read. */
bool gs_py_find_dtype(PyArray_Descr *description, gs_dtype *dtype);

/* PyArg_ParseTuple converters to a gs_dtype. They accept anything that numpy.dtype does, if it
 * names a type that an Array can hold. The optional one also converts None to GS_NO_DTYPE. */
int gs_py_to_dtype(PyObject *object, void *dtype);
int gs_py_to_optional_dtype(PyObject *object, void *dtype);

PyObject *gs_py_numpy_dtype(gs_dtype dtype);
PyObject *gs_py_new_ndarray(gs_dtype dtype, const gs_shape *shape);

/* Returns a dict that maps each of `count` names to the corresponding row of an ndarray. */
PyObject *gs_py_rows_to_dict(PyObject *ndarray, const char *const *names, int count);

static inline void *gs_py_data(PyObject *ndarray) {
    return PyArray_DATA((PyArrayObject *)ndarray);
}

/* --- device.c --- */

typedef struct {
    PyObject_HEAD
    gs_device *device;
} gs_py_device;

extern PyType_Spec gs_py_device_spec;
PyObject *gs_py_wrap_device(const gs_py_state *state, gs_device *device);
PyObject *gs_py_cpu_device(PyObject *module, PyObject *unused);
PyObject *gs_py_opencl_devices(PyObject *module, PyObject *unused);
PyObject *gs_py_bar_opencl_in_children(PyObject *module, PyObject *unused);
PyObject *gs_py_is_opencl_barred(PyObject *module, PyObject *unused);

/* --- diagnostics.c --- */

PyObject *gs_py_diagnose(PyObject *module, PyObject *draws);

/* --- ids.c --- */

extern PyMethodDef gs_py_id_functions[];

/* --- sparse.c --- */

extern PyMethodDef gs_py_sparse_functions[];

#endif
