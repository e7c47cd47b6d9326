/* Factorisations and solves. Each function gives a tuple of Arrays. */
#include "python/linalg.h"

#include "linalg/linalg.h"

enum { SCALAR = GS_NO_ROWS | GS_NO_COLUMNS };

/* The arguments of every routine here: one Array or two, and then its options. */
typedef struct {
    gs_py_routine routine;
    gs_workspace *w;
    gs_matrix a, b;
    int b_dropped; /* the axis that a solution lacks, if b is a vector */
    int options[4];
    double number; /* the last argument, if it is a real one */
} request;

static void give(request *r, gs_matrix result, int dropped) {
    gs_py_routine_give(&r->routine, result, dropped);
}

static void check_sides(request *r) {
    gs_stacks_check_fit(&r->routine.stacks, r->a.rows, r->b.rows);
}

/* Options: lower, transposed, on the right, with a unit diagonal. A vector on the left is a row. */
static gs_matrix apply_triangle(request *r, gs_matrix (*apply)(gs_workspace *, gs_triangle,
                                                               gs_position, gs_matrix)) {
    gs_triangle t = {r->a, r->options[0] ? GS_LOWER : GS_UPPER,
                     r->options[3] ? GS_UNIT : GS_AS_STORED};
    gs_position position = {r->options[1], r->options[2]};
    bool is_row = position.is_on_right && r->b_dropped;
    gs_matrix b = gs_turned(r->b, is_row);
    gs_stacks_check_fit(&r->routine.stacks, r->a.rows, position.is_on_right ? b.columns : b.rows);
    return gs_turned(apply(r->w, t, position, b), is_row);
}

static void solve_triangular(request *r) {
    give(r, apply_triangle(r, gs_solve_triangular), r->b_dropped);
}

static void multiply_triangular(request *r) {
    gs_matrix x = apply_triangle(r, gs_multiply_triangular);
    if (r->number != 1)
        gs_combine(r->w, x, x, GS_OP_multiply, gs_send(r->w, &r->number, x.dtype, 1, 1, 1));
    gs_py_routine_give_as(&r->routine, x, r->routine.stacks.result, r->b_dropped);
}

/* The option of these three: upper. */
static void cholesky(request *r) {
    give(r, gs_cholesky_factor(r->w, r->a, r->options[0] ? GS_UPPER : GS_LOWER), 0);
}

static void cho_solve(request *r) {
    check_sides(r);
    give(r, gs_solve_cholesky(r->w, r->a, r->options[0] ? GS_UPPER : GS_LOWER, r->b), r->b_dropped);
}

static void cho_inverse(request *r) {
    give(r, gs_invert_cholesky(r->w, r->a, r->options[0] ? GS_UPPER : GS_LOWER), 0);
}

/* Options: P as indices, P multiplied into L. */
static void lu(request *r) {
    gs_workspace *w = r->w;
    gs_lu_factors f = gs_lu(w, r->a);
    size_t steps = gs_shorter_side(r->a), rows = r->a.rows;
    gs_matrix places = gs_inverse_order(w, f.order);
    gs_matrix l =
        gs_arranged(w, gs_columns(f.factors, 0, steps), (gs_arrangement){GS_LOWER, .unit = true});
    gs_arrangement by_places = {.order = &places};
    if (r->options[1])
        l = gs_arranged(w, l, by_places);
    else if (r->options[0])
        gs_py_routine_give_as(&r->routine, places, GS_INT32, GS_NO_COLUMNS);
    else
        give(r, gs_arranged(w, gs_identity(w, r->a.count, rows, rows), by_places), 0);
    give(r, l, 0);
    give(r, gs_part_of(w, gs_rows(f.factors, 0, steps), GS_UPPER), 0);
}

static void solve(request *r) {
    check_sides(r);
    give(r, gs_solve_system(r->w, r->a, r->b), r->b_dropped);
}

/* It gives nothing if refinement stalls. */
static void solve_refined(request *r) {
    check_sides(r);
    gs_matrix x;
    if (r->w->dtype == GS_FLOAT64 && gs_solve_refined(r->w, r->a, r->b, &x))
        give(r, x, r->b_dropped);
}

static void inv(request *r) {
    give(r, gs_inverse(r->w, r->a), 0);
}

/* A determinant that overflows is infinite, as in NumPy. */
static void determinants(request *r) {
    gs_matrix all = gs_determinants(r->w, r->a);
    for (size_t i = 0; i < 3; i++)
        gs_py_routine_give_as(&r->routine, gs_part_of(r->w, gs_rows(all, i, 1), GS_WHOLE),
                              r->routine.stacks.result, SCALAR);
}

static void rcond(request *r) {
    give(r, gs_reciprocal_condition(r->w, r->a), SCALAR);
}

static size_t columns_for(gs_matrix a, int vectors) {
    return vectors == GS_FULL_VECTORS ? a.rows : vectors == GS_NO_VECTORS ? 0 : gs_shorter_side(a);
}

/* Options: a gs_vectors for Q, pivoting. */
static void qr(request *r) {
    gs_matrix order = {0};
    gs_qr_factors f =
        gs_qr(r->w, r->a, columns_for(r->a, r->options[0]), r->options[1] ? &order : NULL);
    give(r, f.q, 0);
    give(r, f.r, 0);
    if (r->options[1])
        gs_py_routine_give_as(&r->routine, order, GS_INT32, GS_NO_COLUMNS);
}

/* Options: vectors, upper. */
static void eigh(request *r) {
    gs_spectrum s = gs_eigh(r->w, r->a, r->options[1] ? GS_UPPER : GS_LOWER, r->options[0]);
    give(r, s.values, GS_NO_COLUMNS);
    if (r->options[0])
        give(r, s.left, 0);
}

/* The option: a gs_vectors. */
static void svd(request *r) {
    gs_spectrum s = gs_svd(r->w, r->a, (gs_vectors)r->options[0]);
    give(r, s.values, GS_NO_COLUMNS);
    if (r->options[0] == GS_NO_VECTORS)
        return;
    give(r, s.left, 0);
    give(r, gs_transposed(s.right), 0);
}

static void lstsq(request *r) {
    const gs_stacks *s = &r->routine.stacks;
    if (s->stack.dimensions > 0)
        GS_STOP(r->w, GS_ERROR_LINALG, "lstsq takes no stacks, but the shapes are %s and %s",
                gs_shape_describe(&s->a->shape).text, gs_shape_describe(&s->b->shape).text);
    check_sides(r);
    gs_least_squares fit = gs_lstsq(r->w, r->a, r->b, r->number);
    give(r, fit.x, r->b_dropped);
    give(r, fit.singular_values, GS_NO_COLUMNS);
    gs_py_routine_give_as(&r->routine,
                          gs_send(r->w, &(double){(double)fit.rank}, GS_INT32, 1, 1, 1), GS_INT32,
                          SCALAR);
}

/* Each is a flag or a gs_vectors. */
static int read_option(PyObject *item) {
    long option = PyLong_AsLong(item);
    if (option >= 0 && option <= GS_FULL_VECTORS)
        return (int)option;
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "there is no option %ld", option);
    return 0;
}

static bool read_arguments(PyObject *arguments, int arrays, const gs_array **operands, request *r) {
    Py_ssize_t count = PyTuple_Size(arguments);
    if (count < arrays || count > arrays + (int)GS_COUNT(r->options) + 1) {
        PyErr_Format(PyExc_TypeError, "expected %d Arrays and their options", arrays);
        return false;
    }
    for (int i = 0; i < count && !PyErr_Occurred(); i++) {
        PyObject *item = PyTuple_GetItem(arguments, i);
        if (i < arrays)
            operands[i] = gs_py_elements(item);
        else if (PyFloat_Check(item) || i - arrays == GS_COUNT(r->options))
            r->number = PyFloat_AsDouble(item);
        else
            r->options[i - arrays] = read_option(item);
    }
    return !PyErr_Occurred();
}

static PyObject *serve(PyObject *module, PyObject *arguments, void (*routine)(request *),
                       gs_needs needs, int arrays, bool is_spectral) {
    request r = {.number = 0};
    const gs_array *operands[2] = {NULL, NULL};
    bool parsed = read_arguments(arguments, arrays, operands, &r);
    const gs_array *a = operands[0], *b = operands[1];
    r.w = parsed && a ? gs_py_routine_begin(&r.routine, module, a, b, needs, is_spectral) : NULL;
    if (!r.w)
        return NULL;
    r.a = gs_stacks_take(&r.routine.stacks, a);
    if (b) {
        r.b = gs_stacks_take(&r.routine.stacks, b);
        r.b_dropped = b->shape.dimensions == 1 ? GS_NO_COLUMNS : 0;
    }
    if (gs_workspace_ok(r.w))
        routine(&r);
    return gs_py_routine_end(&r.routine);
}

/* ENTRY(routine, what a must be, Arrays, whether a device needs LAPACK) */
#define ROUTINES(ENTRY)                                                                            \
    ENTRY(solve_triangular, GS_SQUARE_MATRICES, 2, false)                                          \
    ENTRY(multiply_triangular, GS_SQUARE_MATRICES, 2, false)                                       \
    ENTRY(cholesky, GS_SQUARE_MATRICES, 1, false)                                                  \
    ENTRY(cho_solve, GS_SQUARE_MATRICES, 2, false)                                                 \
    ENTRY(cho_inverse, GS_SQUARE_MATRICES, 1, false)                                               \
    ENTRY(lu, GS_MATRICES, 1, false)                                                               \
    ENTRY(solve, GS_SQUARE_MATRICES, 2, false)                                                     \
    ENTRY(solve_refined, GS_SQUARE_MATRICES, 2, false)                                             \
    ENTRY(inv, GS_SQUARE_MATRICES, 1, false)                                                       \
    ENTRY(determinants, GS_SQUARE_MATRICES, 1, false)                                              \
    ENTRY(rcond, GS_SQUARE_MATRICES, 1, false)                                                     \
    ENTRY(qr, GS_MATRICES, 1, false)                                                               \
    ENTRY(eigh, GS_SQUARE_MATRICES, 1, true)                                                       \
    ENTRY(svd, GS_MATRICES, 1, true)                                                               \
    ENTRY(lstsq, GS_MATRICES, 2, true)

#define DEFINE(routine, needs, arrays, is_spectral)                                                \
    static PyObject *serve_##routine(PyObject *module, PyObject *arguments) {                      \
        return serve(module, arguments, routine, needs, arrays, is_spectral);                      \
    }
ROUTINES(DEFINE)

/* Lets Python refuse a matrix before it is copied to the device. */
static PyObject *check_vectors(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    gs_py_device *device;
    Py_ssize_t side;
    int is_singular;
    if (!PyArg_ParseTuple(arguments, "O!np", state->device_type, &device, &side, &is_singular) ||
        !gs_py_load_lapack())
        return NULL;
    gs_py_call call;
    gs_status status =
        gs_check_vectors(device->device, (size_t)side, is_singular, gs_py_begin(&call));
    return gs_py_end(&call, status, state) ? Py_NewRef(Py_None) : NULL;
}

#define LIST(routine, needs, arrays, is_spectral) {#routine, serve_##routine, METH_VARARGS, NULL},
PyMethodDef gs_py_factor_functions[] = {{"check_vectors", check_vectors, METH_VARARGS, NULL},
                                        ROUTINES(LIST){0}};
