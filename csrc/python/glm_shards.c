/* Models whose rows are in parts: the whole's side and a part's. Python carries the questions and
 * the answers between them. */
#include "python/glm.h"

#include <string.h>

#include "linalg/host/tall.h"
#include "models/glm/shards/join.h"
#include "models/glm/shards/message.h"
#include "python/threads.h"

bool gs_py_has_rows(const gs_glm *model) {
    if (model->parts.ask)
        PyErr_SetString(PyExc_ValueError, "this model's rows are with its parts");
    return !model->parts.ask;
}

/* All the elements of a float64 ndarray. */
static const double *read_numbers(PyObject *object, const char *name, size_t *size) {
    *size = PyArray_Check(object) ? (size_t)PyArray_SIZE((PyArrayObject *)object) : 0;
    return gs_py_packed(object, name, GS_FLOAT64, *size);
}

static PyObject *put_question(PyObject *ask, const double *question, size_t size,
                              size_t answer_size) {
    PyObject *numbers = gs_py_zeros(size, 0, 1);
    if (!numbers)
        return NULL;
    memcpy(gs_py_data(numbers), question, size * sizeof *question);
    PyObject *answers = PyObject_CallFunction(ask, "Nn", numbers, (Py_ssize_t)answer_size);
    PyObject *iterator = answers ? PyObject_GetIter(answers) : NULL;
    Py_XDECREF(answers);
    return iterator;
}

/* Runs on the thread that began the call, and takes the GIL back meanwhile. An exception ends the
 * call as a signal handler's does. */
static gs_status ask_python(void *context, const double *question, size_t size, size_t answer_size,
                            gs_receiver *receive, void *sink, gs_call *core) {
    gs_py_call *call = core->context;
    gs_py_leave_core(call->thread);
    PyObject *answers = put_question(context, question, size, answer_size), *answer;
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

gs_parts gs_py_parts(PyObject *ask) {
    return (gs_parts){ask_python, ask};
}

static PyObject *join(const gs_py_state *state, gs_glm_input *input, PyObject *given, PyObject *ask,
                      gs_arena *arena) {
    size_t count = (size_t)PyTuple_Size(given);
    gs_sketch *sketches = gs_arena_take(arena, count, sizeof *sketches);
    if (!sketches)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        sketches[i].numbers =
            read_numbers(PyTuple_GetItem(given, (Py_ssize_t)i), "a sketch", &sketches[i].size);
        if (!sketches[i].numbers)
            return NULL;
    }
    PyObject *self = PyType_GenericAlloc(state->glm_type, 0);
    if (!self)
        return NULL;
    /* Python frees nested tuples in stages, so a chain of models cannot overflow the stack. */
    ((gs_py_glm *)self)->held = PyTuple_Pack(1, ask);
    if (!((gs_py_glm *)self)->held) {
        Py_DECREF(self);
        return NULL;
    }
    gs_py_call call;
    gs_status status = gs_cpu_device(&input->device, gs_py_begin(&call));
    if (status == GS_OK)
        status =
            gs_glm_join(gs_py_model(self), input, sketches, count, gs_py_parts(ask), &call.core);
    return gs_py_result(&call, status, state, self);
}

PyObject *gs_py_join_glm(PyObject *module, PyObject *arguments) {
    PyObject *sketches, *ask;
    Py_ssize_t columns;
    gs_glm_input input = {0};
    if (!PyArg_ParseTuple(arguments, "O!nO&O", &PyTuple_Type, &sketches, &columns, gs_py_to_kind,
                          &input, &ask))
        return NULL;
    input.x.columns = (size_t)columns;
    gs_arena arena = {0};
    PyObject *self = join(PyModule_GetState(module), &input, sketches, ask, &arena);
    gs_arena_free(&arena);
    return self;
}

PyObject *gs_py_glm_sketch(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const gs_glm *part = gs_py_model(self);
    PyObject *sketch = gs_py_has_rows(part) ? gs_py_zeros(gs_sketch_size(part), 0, 1) : NULL;
    if (sketch)
        gs_sketch_write(part, gs_py_data(sketch));
    return sketch;
}

PyObject *gs_py_glm_frame(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyObject *frame = gs_py_zeros(gs_frame_size(&gs_py_model(self)->design), 0, 1);
    if (frame)
        gs_frame_write(gs_py_model(self), gs_py_data(frame));
    return frame;
}

static PyObject *answer_question(PyObject *self, PyObject *arguments, gs_arena *arena) {
    const gs_glm *part = gs_py_model(self);
    PyObject *given, *given_groups = NULL;
    if (!PyArg_ParseTuple(arguments, "O|O", &given, &given_groups) || !gs_py_has_rows(part))
        return NULL;
    size_t size, count = 0;
    const double *numbers = read_numbers(given, "a question", &size);
    const int64_t *groups =
        numbers && given_groups ? gs_py_groups(part, given_groups, &count, arena) : NULL;
    if (!numbers || (given_groups && !groups))
        return NULL;
    gs_question question;
    gs_py_call call;
    gs_status status = gs_question_read(part, numbers, size, &question, gs_py_begin(&call));
    if (!gs_py_end(&call, status, gs_py_state_of(self)))
        return NULL;
    PyObject *answer = groups ? gs_py_zeros(count, gs_glm_stored_size(&part->design), 2)
                              : gs_py_zeros(gs_answer_size(&part->design, &question.query), 0, 1);
    if (!answer)
        return NULL;
    double *out = gs_py_data(answer);
    gs_py_begin(&call);
    status = groups ? gs_part_clusters(part, &question, groups, count, out, &call.core)
                    : gs_part_answer(part, &question, out, &call.core);
    return gs_py_result(&call, status, gs_py_state_of(self), answer);
}

PyObject *gs_py_glm_answer(PyObject *self, PyObject *arguments) {
    gs_arena arena = {0};
    PyObject *answer = answer_question(self, arguments, &arena);
    gs_arena_free(&arena);
    return answer;
}

PyObject *gs_py_glm_own_hat(PyObject *self, PyObject *arguments) {
    const gs_glm *part = gs_py_model(self);
    PyObject *given_frame, *given_hat;
    if (!PyArg_ParseTuple(arguments, "OO", &given_frame, &given_hat))
        return NULL;
    size_t count = gs_glm_size(part), side = part->design.columns + 1;
    const double *frame =
        gs_py_packed(given_frame, "frame", GS_FLOAT64, gs_frame_size(&part->design));
    const double *hat = frame ? gs_py_packed(given_hat, "hat", GS_FLOAT64, count * side) : NULL;
    PyObject *own = hat ? gs_py_zeros(count, side, 2) : NULL;
    if (!own)
        return NULL;
    gs_py_call call;
    gs_status status =
        gs_part_hat(part, frame, (gs_hat){count, hat}, gs_py_data(own), gs_py_begin(&call));
    return gs_py_result(&call, status, gs_py_state_of(self), own);
}

static gs_status find_triangle(const double *rows, size_t count, size_t n, double *r,
                               gs_call *call) {
    gs_arena arena = {0};
    gs_tall tall = gs_tall_take(&arena, n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_tall_add_rows(&tall, rows, count, call);
    if (status == GS_OK) {
        gs_tall_flush(&tall);
        memcpy(r, tall.r, n * n * sizeof *r);
    }
    gs_arena_free(&arena);
    return status;
}

PyObject *gs_py_triangle(PyObject *module, PyObject *arguments) {
    PyObject *given;
    if (!PyArg_ParseTuple(arguments, "O!", &PyArray_Type, &given))
        return NULL;
    if (PyArray_NDIM((PyArrayObject *)given) != 2)
        return PyErr_Format(PyExc_ValueError, "rows must be a matrix");
    size_t size, n = (size_t)PyArray_DIM((PyArrayObject *)given, 1);
    const double *rows = read_numbers(given, "rows", &size);
    PyObject *r = rows ? gs_py_zeros(n, n, 2) : NULL;
    if (!r)
        return NULL;
    gs_py_call call;
    gs_status status = find_triangle(rows, n ? size / n : 0, n, gs_py_data(r), gs_py_begin(&call));
    return gs_py_result(&call, status, PyModule_GetState(module), r);
}
