/* Finding BLAS and LAPACK in the capsules that SciPy exports for Cython. */
#include "python/linalg.h"

#include "backend/cpu/lapack.h"

/* A capsule's name is its function's signature. Every argument is a pointer, so counting the
 * asterisks counts the arguments. */
static void *find(void *context, const char *name, bool is_blas, int arguments) {
    PyObject *const *tables = context;
    PyObject *capsule = gs_py_look_up(tables[is_blas], name);
    if (PyErr_Occurred())
        return NULL;
    const char *signature =
        capsule && PyCapsule_CheckExact(capsule) ? PyCapsule_GetName(capsule) : NULL;
    int pointers = 0;
    for (const char *letter = signature; letter && *letter; letter++)
        pointers += *letter == '*';
    if (pointers == arguments)
        return PyCapsule_GetPointer(capsule, signature);
    PyErr_Format(PyExc_ImportError, "this SciPy does not export %s with %d arguments", name,
                 arguments);
    return NULL;
}

static PyObject *import_table(const char *name) {
    PyObject *module = PyImport_ImportModule(name);
    PyObject *table = module ? PyObject_GetAttrString(module, "__pyx_capi__") : NULL;
    Py_XDECREF(module);
    return table;
}

bool gs_py_load_lapack(void) {
    if (gs_lapack_is_loaded())
        return true;
    /* Import scipy.linalg itself first. Starting from a submodule would take Python's import locks
     * in the opposite order to a thread that imports scipy.linalg, and deadlock. */
    PyObject *package = PyImport_ImportModule("scipy.linalg");
    if (!package)
        return false;
    Py_DECREF(package);
    PyObject *tables[2] = {import_table("scipy.linalg.cython_lapack"), NULL};
    tables[1] = tables[0] ? import_table("scipy.linalg.cython_blas") : NULL;
    /* Check again, because another thread may have loaded LAPACK during the imports. */
    bool is_loaded = tables[1] && (gs_lapack_is_loaded() || gs_lapack_load(find, tables));
    Py_XDECREF(tables[0]);
    Py_XDECREF(tables[1]);
    return is_loaded;
}
