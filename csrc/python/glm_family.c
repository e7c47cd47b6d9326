/* What Python needs of the families without a model. */
#include "python/glm.h"

PyObject *gs_py_families(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *families = PyList_New((Py_ssize_t)gs_family_count);
    for (size_t i = 0; families && i < gs_family_count; i++) {
        const gs_family *family = &gs_families[i];
        PyObject *pair = Py_BuildValue("ss", gs_family_name(family), gs_link_name(family));
        if (!pair || PyList_SetItem(families, (Py_ssize_t)i, pair) < 0)
            Py_CLEAR(families);
    }
    return families;
}

int gs_py_to_family(PyObject *object, void *family) {
    size_t number = PyLong_AsSize_t(object);
    if (number >= gs_family_count) {
        PyErr_Clear();
        PyErr_Format(PyExc_ValueError, "there is no family number %R", object);
        return false;
    }
    *(const gs_family **)family = &gs_families[number];
    return true;
}

PyObject *gs_py_means(PyObject *module, PyObject *arguments) {
    gs_means_query query;
    PyObject *eta, *cuts;
    Py_ssize_t sets, rows, classes;
    if (!PyArg_ParseTuple(arguments, "O&nnnOO", gs_py_to_family, &query.family, &sets, &rows,
                          &classes, &eta, &cuts))
        return NULL;
    if (sets < 0 || rows < 0 ||
        (gs_has_classes(query.family) && (classes < 2 || classes > GS_GLM_MAX_CLASSES)))
        return PyErr_Format(PyExc_ValueError, "sets, rows or classes is out of range");
    gs_distribution distribution = query.family->distribution;
    query.sets = (size_t)sets;
    query.rows = (size_t)rows;
    query.classes = gs_has_classes(query.family) ? (size_t)classes : 1;
    size_t predictors = distribution == GS_MULTINOMIAL ? query.classes - 1 : 1;
    size_t cases = gs_size_product(query.sets, query.rows);
    query.eta = gs_py_packed(eta, "eta", GS_FLOAT64, gs_size_product(cases, predictors));
    size_t cut_count =
        distribution == GS_ORDINAL ? gs_size_product(query.sets, query.classes - 1) : 0;
    query.cuts = query.eta ? gs_py_packed(cuts, "cuts", GS_FLOAT64, cut_count) : NULL;
    gs_shape shape = {gs_has_classes(query.family) ? 3 : 2,
                      {query.sets, query.rows, query.classes}};
    PyObject *means = query.cuts ? gs_py_new_ndarray(GS_FLOAT64, &shape) : NULL;
    if (!means)
        return NULL;
    query.means = gs_py_data(means);
    gs_py_call call;
    gs_status status = gs_find_means(&query, gs_py_begin(&call));
    return gs_py_result(&call, status, PyModule_GetState(module), means);
}
