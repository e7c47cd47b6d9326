/* The private types behind gpustat.GLM. */
#ifndef GS_PYTHON_GLM_H
#define GS_PYTHON_GLM_H

#include "python/binding.h"

#include "models/glm/aliases.h"

typedef struct {
    PyObject_HEAD
    gs_glm model;
    PyObject *held; /* owned, or NULL: the Python objects that the model points into */
} gs_py_glm;

static inline gs_glm *gs_py_model(PyObject *self) {
    return &((gs_py_glm *)self)->model;
}

extern PyType_Spec gs_py_glm_spec, gs_py_sampler_spec;

/* A zeroed int32 array to receive one gs_coef_status for each parameter. */
static inline PyObject *gs_py_new_coef_status(const gs_glm *model) {
    _Static_assert(sizeof(gs_coef_status) == sizeof(int32_t), "statuses are exported as int32");
    return PyArray_ZEROS(1, &(npy_intp){(npy_intp)gs_glm_size(model)}, NPY_INT32, 0);
}

/* --- glm_input.c --- */
PyObject *gs_py_make_glm(PyObject *module, PyObject *arguments, PyObject *keywords);
PyObject *gs_py_glm_row_data(PyObject *self, PyObject *name);
PyObject *gs_py_glm_columns(PyObject *self, PyObject *arguments);
PyObject *gs_py_glm_facts(PyObject *self, PyObject *unused);

/* A PyArg_ParseTuple converter. It reads a dict with the keys of ModelSpec in gpustat/_core.pyi,
 * and sets the matching fields of a gs_glm_input. */
int gs_py_to_model_spec(PyObject *object, void *input);

/* --- glm_terms.c --- */

/* Reads a tuple of dicts, or NULL for no terms. Returns an object that keeps their arrays alive. */
PyObject *gs_py_read_terms(PyObject *argument, size_t rows, gs_terms_input *input, gs_arena *arena);
PyObject *gs_py_glm_terms(PyObject *self, PyObject *unused);

/* --- glm_shards.c --- */

PyObject *gs_py_join_glm(PyObject *module, PyObject *arguments, PyObject *keywords);
PyObject *gs_py_r_factor(PyObject *module, PyObject *arguments);
PyObject *gs_py_glm_shard_summary(PyObject *self, PyObject *unused);
PyObject *gs_py_glm_answer(PyObject *self, PyObject *arguments);
PyObject *gs_py_glm_standardization(PyObject *self, PyObject *unused);
PyObject *gs_py_glm_shard_hat(PyObject *self, PyObject *arguments);

/* Wraps `ask`, a Python function that sends a message to every shard and returns their answers.
 * The reference is borrowed, so `ask` must outlive the result. */
gs_shards gs_py_shards(PyObject *ask);

/* Returns false, with an exception set, if the model's rows are in shards. */
bool gs_py_has_rows(const gs_glm *model);

/* --- glm_family.c --- */
PyObject *gs_py_families(PyObject *module, PyObject *unused);
PyObject *gs_py_means(PyObject *module, PyObject *arguments, PyObject *keywords);

/* A PyArg_ParseTuple converter from an index into gs_families to a pointer to that family. */
int gs_py_to_family(PyObject *object, void *family);

/* --- glm_fit.c --- */
PyObject *gs_py_glm_fit(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *gs_py_glm_leverage(PyObject *self, PyObject *arguments);
PyObject *gs_py_glm_pearson(PyObject *self, PyObject *parameters);
PyObject *gs_py_glm_probe(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *gs_py_covariance(PyObject *module, PyObject *root);

/* Loads BLAS if matrices of this order need it (linalg/host/blas.h). Returns false with an
 * exception set on failure. */
bool gs_py_prepare_blas(size_t order);

/* Copies each row's cluster number, and counts the clusters. Returns NULL with an exception set on
 * failure. */
const int64_t *gs_py_groups(const gs_glm *model, PyObject *groups, size_t *count, gs_arena *arena);

/* A float64 ndarray of zeros, of shape (rows,) if `dimensions` is 1, or (rows, columns) if it is
 * 2. */
PyObject *gs_py_zeros(size_t rows, size_t columns, int dimensions);

/* --- glm_predict.c, glm_absorb.c, glm_lasso.c and glm_clusters.c --- */

extern PyMethodDef gs_py_predict_functions[], gs_py_absorb_functions[], gs_py_lasso_functions[],
    gs_py_cluster_functions[];

/* --- priors.c and sampler.c --- */
PyObject *gs_py_default_priors(PyObject *self, PyObject *arguments);
PyObject *gs_py_start_sampler(PyObject *self, PyObject *arguments, PyObject *keywords);

#endif
