/* The Device type. */
#include "python/binding.h"

#include "backend/opencl/context.h"
#include "python/threads.h"

static gs_device *device_of(PyObject *self) {
    return ((gs_py_device *)self)->device;
}

PyObject *gs_py_wrap_device(const gs_py_state *state, gs_device *device) {
    PyObject *existing = gs_py_look_up(state->devices, device->spec);
    if (existing || PyErr_Occurred())
        return Py_XNewRef(existing);
    PyObject *self = PyType_GenericAlloc(state->device_type, 0);
    if (!self)
        return NULL;
    ((gs_py_device *)self)->device = device;
    if (PyDict_SetItemString(state->devices, device->spec, self) < 0)
        Py_CLEAR(self);
    return self;
}

PyObject *gs_py_cpu_device(PyObject *module, PyObject *Py_UNUSED(unused)) {
    const gs_py_state *state = PyModule_GetState(module);
    gs_device *device;
    gs_py_call call;
    gs_status status = gs_cpu_device(&device, gs_py_begin(&call));
    return gs_py_end(&call, status, state) ? gs_py_wrap_device(state, device) : NULL;
}

PyObject *gs_py_opencl_devices(PyObject *module, PyObject *Py_UNUSED(unused)) {
    const gs_py_state *state = PyModule_GetState(module);
    const gs_opencl_devices *listing;
    gs_py_call call;
    gs_status status = gs_find_opencl_devices(&listing, gs_py_begin(&call));
    if (!gs_py_end(&call, status, state))
        return NULL;
    PyObject *devices = PyList_New((Py_ssize_t)listing->count);
    for (size_t i = 0; devices && i < listing->count; i++) {
        PyObject *device = gs_py_wrap_device(state, listing->devices[i]);
        if (!device || PyList_SetItem(devices, (Py_ssize_t)i, device) < 0)
            Py_CLEAR(devices);
    }
    return Py_BuildValue("NN", devices, PyBool_FromLong(listing->has_loader));
}

PyObject *gs_py_bar_opencl_in_children(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    gs_cl_forbid_after_fork();
    return Py_NewRef(Py_None);
}

PyObject *gs_py_is_opencl_barred(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(gs_cl_forked());
}

/* The closure is the string's offset in gs_device. Drivers guarantee no encoding, and "%s" replaces
 * invalid UTF-8. */
static PyObject *get_text(PyObject *self, void *offset) {
    return PyUnicode_FromFormat("%s", (const char *)device_of(self) + (size_t)offset);
}

static PyObject *get_kind(PyObject *self, void *Py_UNUSED(closure)) {
    static const char *const names[] = {
        [GS_KIND_GPU] = "gpu", [GS_KIND_ACCELERATOR] = "accelerator", [GS_KIND_CPU] = "cpu"};
    return PyUnicode_FromString(names[device_of(self)->kind]);
}

static PyObject *get_memory(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromUnsignedLongLong(device_of(self)->memory);
}

static PyObject *get_compute_units(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(device_of(self)->compute_units);
}

static PyObject *get_has_float64(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(device_of(self)->has_float64);
}

static PyObject *synchronize(PyObject *self, PyObject *Py_UNUSED(unused)) {
    gs_py_call call;
    gs_status status = gs_device_synchronize(device_of(self), gs_py_begin(&call));
    return gs_py_end(&call, status, gs_py_state_of(self)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *memory_stats(PyObject *self, PyObject *Py_UNUSED(unused)) {
    gs_device *device = device_of(self);
    return Py_BuildValue("{snsnsn}", "in_use", (Py_ssize_t)device->bytes_in_use, "cached",
                         (Py_ssize_t)device->bytes_cached, "peak",
                         (Py_ssize_t)device->peak_bytes_in_use);
}

static PyObject *trim(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyThreadState *thread = gs_py_enter_core();
    gs_device_trim(device_of(self));
    gs_py_leave_core(thread);
    return Py_NewRef(Py_None);
}

/* A device is pickled and copied as its spec. */
static PyObject *reduce_for_pickle(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyObject *module = PyImport_ImportModule("gpustat");
    PyObject *find = module ? PyObject_GetAttrString(module, "device") : NULL;
    Py_XDECREF(module);
    return Py_BuildValue("N(s)", find, device_of(self)->spec);
}

static PyObject *device_repr(PyObject *self) {
    return PyUnicode_FromFormat("<Device %s: %s>", device_of(self)->spec, device_of(self)->name);
}

static PyObject *device_str(PyObject *self) {
    return PyUnicode_FromFormat("%s (%s)", device_of(self)->spec, device_of(self)->name);
}

static PyGetSetDef attributes[] = {
    {"spec", get_text, NULL, "The text that selects this device.",
     (void *)offsetof(gs_device, spec)},
    {"name", get_text, NULL, "The hardware's name.", (void *)offsetof(gs_device, name)},
    {"driver", get_text, NULL, "The OpenCL platform and version, or the native instruction set.",
     (void *)offsetof(gs_device, driver)},
    {"_address", get_text, NULL, NULL, (void *)offsetof(gs_device, address)},
    {"_unusable_reason", get_text, NULL, NULL, (void *)offsetof(gs_device, unusable_reason)},
    {"kind", get_kind, NULL, "'gpu', 'accelerator' or 'cpu'.", NULL},
    {"memory", get_memory, NULL, "Total memory, in bytes.", NULL},
    {"compute_units", get_compute_units, NULL, "OpenCL compute units, or native threads.", NULL},
    {"has_float64", get_has_float64, NULL, "Whether the device computes in float64.", NULL},
    {0}};

static PyMethodDef methods[] = {
    {"synchronize", synchronize, METH_NOARGS,
     "synchronize($self, /)\n--\n\nWait for all work queued on the device.\n\n"
     "Examples\n--------\n>>> gs.device(\"cpu\").synchronize()"},
    {"memory_stats", memory_stats, METH_NOARGS,
     "memory_stats($self, /)\n--\n\nReport how much of the device's memory gpustat holds.\n\n"
     "Returns\n-------\ndict\n"
     "    The bytes that are 'in_use' or 'cached' for reuse, and the 'peak' of 'in_use'.\n\n"
     "Examples\n--------\n>>> sorted(gs.device(\"cpu\").memory_stats())\n"
     "['cached', 'in_use', 'peak']"},
    {"trim", trim, METH_NOARGS,
     "trim($self, /)\n--\n\nGive back the memory that is cached for reuse.\n\n"
     "Examples\n--------\n>>> gs.device(\"cpu\").trim()"},
    {"__reduce__", reduce_for_pickle, METH_NOARGS, NULL},
    {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Where arrays live and models run. Get one from gpustat.device().\n\n"
                "Examples\n--------\n"
                ">>> gs.device(\"cpu\").kind\n"
                "'cpu'"},
    {Py_tp_dealloc, gs_py_free},
    {Py_tp_repr, device_repr},
    {Py_tp_str, device_str},
    {Py_tp_getset, attributes},
    {Py_tp_methods, methods},
    {0}};

PyType_Spec gs_py_device_spec = {"gpustat.Device", sizeof(gs_py_device), 0, GS_PY_TYPE_FLAGS,
                                 slots};
