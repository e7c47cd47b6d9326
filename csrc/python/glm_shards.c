/* Models whose rows are in shards: the functions for the whole model, and the methods for a shard.
 * Python carries the messages and the answers between them. */
#include "python/glm.h"

#include <string.h>

#include "linalg/host/tsqr.h"
#include "models/glm/ask.h"
#include "models/glm/shards/join.h"
#include "python/threads.h"

bool gs_py_has_rows(const gs_glm *model) {
    if (model->shards.ask)
        PyErr_SetString(PyExc_ValueError, "this model's rows are in its shards");
    return !model->shards.ask;
}

/* All the elements of a float64 ndarray. */
static const double *read_numbers(PyObject *object, const char *name, size_t *size) {
    *size = PyArray_Check(object) ? (size_t)PyArray_SIZE((PyArrayObject *)object) : 0;
    return gs_py_packed(object, name, GS_FLOAT64, *size);
}

static PyObject *send_message(PyObject *ask, const double *message, size_t size,
                              size_t answer_size) {
    PyObject *numbers = gs_py_zeros(size, 0, 1);
    if (!numbers)
        return NULL;
    memcpy(gs_py_data(numbers), message, size * sizeof *message);
    PyObject *answers = PyObject_CallFunction(ask, "Nn", numbers, (Py_ssize_t)answer_size);
    PyObject *iterator = answers ? PyObject_GetIter(answers) : NULL;
    Py_XDECREF(answers);
    return iterator;
}

/* Sends a message through the Python function `context`, and passes each shard's answer to
 * `receive`. It runs on the thread that called the core, and holds the GIL only for Python code. An
 * exception ends the call into the core, just as one from a signal handler does. */
static gs_status ask_python(void *context, const double *message, size_t size, size_t answer_size,
                            gs_receiver *receive, void *sink, gs_call *core) {
    gs_py_call *call = core->context;
    gs_py_leave_core(call->thread);
    PyObject *answers = send_message(context, message, size, answer_size), *answer;
    gs_status status = GS_OK;
    while (answers && status == GS_OK && PyErr_CheckSignals() == 0 &&
           (answer = PyIter_Next(answers))) {
        PyObject *aligned = PyArray_FROM_OTF(answer, NPY_FLOAT64, NPY_ARRAY_IN_ARRAY);
        const double *numbers =
            aligned ? gs_py_packed(aligned, "an answer", GS_FLOAT64, answer_size) : NULL;
        call->thread = gs_py_enter_core();
        status = numbers ? receive(sink, numbers, core) : GS_INTERRUPTED;
        gs_py_leave_core(call->thread);
        Py_XDECREF(aligned);
        Py_DECREF(answer);
    }
    Py_XDECREF(answers);
    status = PyErr_Occurred() ? GS_INTERRUPTED : status;
    call->thread = gs_py_enter_core();
    return status;
}

gs_shards gs_py_shards(PyObject *ask) {
    return (gs_shards){ask_python, ask};
}

static PyObject *join(const gs_py_state *state, gs_glm_input *input, PyObject *argument,
                      PyObject *ask, gs_arena *arena) {
    size_t count = (size_t)PyTuple_Size(argument);
    gs_shard_summary *summaries = gs_arena_alloc(arena, count, sizeof *summaries);
    if (!summaries)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        summaries[i].numbers =
            read_numbers(PyTuple_GetItem(argument, (Py_ssize_t)i), "a summary", &summaries[i].size);
        if (!summaries[i].numbers)
            return NULL;
    }
    PyObject *self = PyType_GenericAlloc(state->glm_type, 0);
    if (!self)
        return NULL;
    /* `ask` may refer to another model, and so on. Python frees nested tuples without deep
     * recursion, so holding `ask` in a tuple keeps such a chain from overflowing the stack. */
    ((gs_py_glm *)self)->held = PyTuple_Pack(1, ask);
    if (!((gs_py_glm *)self)->held) {
        Py_DECREF(self);
        return NULL;
    }
    gs_py_call call;
    gs_status status = gs_cpu_device(&input->device, gs_py_begin(&call));
    if (status == GS_OK)
        status =
            gs_glm_join(gs_py_model(self), input, summaries, count, gs_py_shards(ask), &call.core);
    return gs_py_result(&call, status, state, self);
}

PyObject *gs_py_join_glm(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"summaries", "columns", "spec", "ask", NULL};
    PyObject *summaries, *ask;
    Py_ssize_t columns;
    gs_glm_input input = {0};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!nO&O", names, &PyTuple_Type,
                                     &summaries, &columns, gs_py_to_model_spec, &input, &ask))
        return NULL;
    input.x.columns = (size_t)columns;
    gs_arena arena = {0};
    PyObject *self = join(PyModule_GetState(module), &input, summaries, ask, &arena);
    gs_arena_free(&arena);
    return self;
}

PyObject *gs_py_glm_shard_summary(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const gs_glm *shard = gs_py_model(self);
    PyObject *summary =
        gs_py_has_rows(shard) ? gs_py_zeros(gs_shard_summary_size(shard), 0, 1) : NULL;
    if (summary)
        gs_shard_summary_write(shard, gs_py_data(summary));
    return summary;
}

PyObject *gs_py_glm_standardization(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyObject *standardization =
        gs_py_zeros(gs_standardization_size(&gs_py_model(self)->design), 0, 1);
    if (standardization)
        gs_standardization_write(gs_py_model(self), gs_py_data(standardization));
    return standardization;
}

static PyObject *answer_message(PyObject *self, PyObject *arguments, gs_arena *arena) {
    const gs_glm *shard = gs_py_model(self);
    PyObject *argument, *group_array = NULL;
    if (!PyArg_ParseTuple(arguments, "O|O", &argument, &group_array) || !gs_py_has_rows(shard))
        return NULL;
    size_t size, count = 0;
    const double *numbers = read_numbers(argument, "a message", &size);
    const int64_t *groups =
        numbers && group_array ? gs_py_groups(shard, group_array, &count, arena) : NULL;
    if (!numbers || (group_array && !groups))
        return NULL;
    gs_message message;
    gs_py_call call;
    gs_status status = gs_message_read(shard, numbers, size, &message, gs_py_begin(&call));
    if (!gs_py_end(&call, status, gs_py_state_of(self)))
        return NULL;
    PyObject *answer = groups ? gs_py_zeros(count, gs_glm_standardized_size(&shard->design), 2)
                              : gs_py_zeros(gs_answer_size(&shard->design, &message.query), 0, 1);
    if (!answer)
        return NULL;
    double *out = gs_py_data(answer);
    gs_py_begin(&call);
    status = groups ? gs_shard_clusters(shard, &message, groups, count, out, &call.core)
                    : gs_shard_answer(shard, &message, out, &call.core);
    return gs_py_result(&call, status, gs_py_state_of(self), answer);
}

PyObject *gs_py_glm_answer(PyObject *self, PyObject *arguments) {
    gs_arena arena = {0};
    PyObject *answer = answer_message(self, arguments, &arena);
    gs_arena_free(&arena);
    return answer;
}

PyObject *gs_py_glm_shard_hat(PyObject *self, PyObject *arguments) {
    const gs_glm *shard = gs_py_model(self);
    PyObject *standardization_array, *hat_array;
    if (!PyArg_ParseTuple(arguments, "OO", &standardization_array, &hat_array))
        return NULL;
    size_t count = gs_py_row_count(hat_array), dim = shard->design.columns + 1;
    const double *standardization =
        gs_py_packed(standardization_array, "standardization", GS_FLOAT64,
                     gs_standardization_size(&shard->design));
    const double *hat =
        standardization ? gs_py_packed(hat_array, "hat", GS_FLOAT64, count * dim) : NULL;
    PyObject *shard_hat = hat ? gs_py_zeros(count, dim, 2) : NULL;
    if (!shard_hat)
        return NULL;
    gs_py_call call;
    gs_status status = gs_shard_hat(shard, standardization, (gs_hat){count, hat},
                                    gs_py_data(shard_hat), gs_py_begin(&call));
    return gs_py_result(&call, status, gs_py_state_of(self), shard_hat);
}

static gs_status find_r_factor(const double *rows, size_t count, size_t n, double *r,
                               gs_call *call) {
    gs_arena arena = {0};
    gs_tsqr qr = gs_tsqr_alloc(&arena, n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_tsqr_add_rows(&qr, rows, count, call);
    if (status == GS_OK) {
        gs_tsqr_flush(&qr);
        memcpy(r, qr.r, n * n * sizeof *r);
    }
    gs_arena_free(&arena);
    return status;
}

/* The R of a matrix's QR factorisation, for merging the shards' cluster scores. */
PyObject *gs_py_r_factor(PyObject *module, PyObject *arguments) {
    PyObject *argument;
    if (!PyArg_ParseTuple(arguments, "O!", &PyArray_Type, &argument))
        return NULL;
    if (PyArray_NDIM((PyArrayObject *)argument) != 2)
        return PyErr_Format(PyExc_ValueError, "rows must be a matrix");
    size_t size, n = (size_t)PyArray_DIM((PyArrayObject *)argument, 1);
    const double *rows = read_numbers(argument, "rows", &size);
    PyObject *r = rows ? gs_py_zeros(n, n, 2) : NULL;
    if (!r)
        return NULL;
    gs_py_call call;
    gs_status status = find_r_factor(rows, n ? size / n : 0, n, gs_py_data(r), gs_py_begin(&call));
    return gs_py_result(&call, status, PyModule_GetState(module), r);
}
