/* Bindings of the factorisations and solves. Each routine returns a tuple of Arrays. */
#include "python/linalg.h"

#include "linalg/linalg.h"

/* The axes to drop from a result that has one number for each matrix. */
enum { SCALAR = GS_DROP_ROW_AXIS | GS_DROP_COLUMN_AXIS };

/* The arguments of a routine: one or two Arrays, and options by name. _core.pyi says which options
 * each routine reads. */
typedef struct {
    gs_py_routine routine;
    gs_workspace *w;
    gs_matrix a, b;
    int b_dropped; /* the axis to drop from the solution if b is a vector */
    int upper, transposed, on_right, unit_diagonal, p_indices, permute_l, pivoting;
    int vectors; /* a gs_vector_mode: which eigenvectors, singular vectors or columns of Q */
    double alpha, rcond;
} request;

static void add_result(request *r, gs_matrix result, int dropped) {
    gs_py_routine_add_result(&r->routine, result, dropped);
}

static gs_uplo uplo(const request *r) {
    return r->upper ? GS_UPPER : GS_LOWER;
}

static void check_rhs(request *r) {
    gs_stacks_check_dims(&r->routine.stacks, r->a.rows, r->b.rows);
}

/* Solves with or multiplies by the triangular matrix a. If a is on the right, a vector b counts as
 * a row. */
static gs_matrix apply_triangle(request *r, gs_matrix (*apply)(gs_workspace *, gs_triangle,
                                                               gs_triangle_side, gs_matrix)) {
    gs_triangle t = {r->a, uplo(r), r->unit_diagonal ? GS_UNIT : GS_NON_UNIT};
    gs_triangle_side side = {r->transposed, r->on_right};
    bool is_row = side.is_on_right && r->b_dropped;
    gs_matrix b = gs_transposed_if(r->b, is_row);
    gs_stacks_check_dims(&r->routine.stacks, r->a.rows, side.is_on_right ? b.columns : b.rows);
    return gs_transposed_if(apply(r->w, t, side, b), is_row);
}

static void solve_triangular(request *r) {
    add_result(r, apply_triangle(r, gs_solve_triangular), r->b_dropped);
}

static void multiply_triangular(request *r) {
    gs_matrix x = apply_triangle(r, gs_multiply_triangular);
    if (r->alpha != 1)
        gs_elementwise(r->w, x, x, GS_OP_multiply,
                       gs_new_from_host(r->w, &r->alpha, x.dtype, 1, 1, 1));
    gs_py_routine_add_result_as(&r->routine, x, r->routine.stacks.result, r->b_dropped);
}

static void cholesky(request *r) {
    add_result(r, gs_cholesky_factor(r->w, r->a, uplo(r)), 0);
}

static void cho_solve(request *r) {
    check_rhs(r);
    add_result(r, gs_solve_cholesky(r->w, r->a, uplo(r), r->b), r->b_dropped);
}

static void cho_inverse(request *r) {
    add_result(r, gs_invert_cholesky(r->w, r->a, uplo(r)), 0);
}

static void lu(request *r) {
    gs_workspace *w = r->w;
    gs_lu_factors f = gs_lu(w, r->a);
    size_t steps = gs_min_dim(r->a), rows = r->a.rows;
    gs_matrix inverse_order = gs_inverse_permutation(w, f.order);
    gs_matrix l =
        gs_arranged(w, gs_columns(f.factors, 0, steps), (gs_arrangement){GS_LOWER, .unit = true});
    gs_arrangement unpermute = {.order = &inverse_order};
    if (r->permute_l)
        l = gs_arranged(w, l, unpermute);
    else if (r->p_indices)
        gs_py_routine_add_result_as(&r->routine, inverse_order, GS_INT32, GS_DROP_COLUMN_AXIS);
    else
        add_result(r, gs_arranged(w, gs_identity(w, r->a.count, rows, rows), unpermute), 0);
    add_result(r, l, 0);
    add_result(r, gs_new_copy(w, gs_rows(f.factors, 0, steps), GS_UPPER), 0);
}

static void solve(request *r) {
    check_rhs(r);
    add_result(r, gs_solve_system(r->w, r->a, r->b), r->b_dropped);
}

/* Returns an empty tuple if the refinement stalls. */
static void solve_refined(request *r) {
    check_rhs(r);
    gs_matrix x;
    if (r->w->dtype == GS_FLOAT64 && gs_solve_refined(r->w, r->a, r->b, &x))
        add_result(r, x, r->b_dropped);
}

static void inv(request *r) {
    add_result(r, gs_inverse(r->w, r->a), 0);
}

/* Returns the determinant, its sign and the log of its absolute value. A determinant that overflows
 * is infinite, as in NumPy. */
static void determinants(request *r) {
    gs_matrix results = gs_determinants(r->w, r->a);
    for (size_t i = 0; i < 3; i++)
        gs_py_routine_add_result_as(&r->routine, gs_new_copy(r->w, gs_rows(results, i, 1), GS_FULL),
                                    r->routine.stacks.result, SCALAR);
}

static void rcond(request *r) {
    add_result(r, gs_reciprocal_condition(r->w, r->a), SCALAR);
}

static size_t columns_for(gs_matrix a, int vectors) {
    return vectors == GS_FULL_VECTORS ? a.rows : vectors == GS_NO_VECTORS ? 0 : gs_min_dim(a);
}

static void qr(request *r) {
    gs_matrix order = {0};
    gs_qr_factors f = gs_qr(r->w, r->a, columns_for(r->a, r->vectors), r->pivoting ? &order : NULL);
    add_result(r, f.q, 0);
    add_result(r, f.r, 0);
    if (r->pivoting)
        gs_py_routine_add_result_as(&r->routine, order, GS_INT32, GS_DROP_COLUMN_AXIS);
}

static void eigh(request *r) {
    gs_spectrum s = gs_eigh(r->w, r->a, uplo(r), r->vectors);
    add_result(r, s.values, GS_DROP_COLUMN_AXIS);
    if (r->vectors)
        add_result(r, s.left, 0);
}

static void svd(request *r) {
    gs_spectrum s = gs_svd(r->w, r->a, (gs_vector_mode)r->vectors);
    add_result(r, s.values, GS_DROP_COLUMN_AXIS);
    if (r->vectors == GS_NO_VECTORS)
        return;
    add_result(r, s.left, 0);
    add_result(r, gs_transposed(s.right), 0);
}

static void lstsq(request *r) {
    const gs_stacks *s = &r->routine.stacks;
    if (s->stack.dimensions > 0)
        GS_STOP(r->w, GS_ERROR_LINALG, "lstsq takes no stacks, but the shapes are %s and %s",
                gs_shape_describe(&s->a->shape).text, gs_shape_describe(&s->b->shape).text);
    check_rhs(r);
    gs_least_squares fit = gs_lstsq(r->w, r->a, r->b, r->rcond);
    add_result(r, fit.x, r->b_dropped);
    add_result(r, fit.singular_values, GS_DROP_COLUMN_AXIS);
    gs_py_routine_add_result_as(
        &r->routine, gs_new_from_host(r->w, &(double){(double)fit.rank}, GS_INT32, 1, 1, 1),
        GS_INT32, SCALAR);
}

static bool read_arguments(PyObject *arguments, PyObject *keywords, int arrays,
                           const gs_array **operands, request *r) {
    static char *names[] = {
        "",          "",          "upper",    "vectors", "transposed", "on_right", "unit_diagonal",
        "p_indices", "permute_l", "pivoting", "alpha",   "rcond",      NULL};
    if (PyTuple_Size(arguments) != arrays)
        return PyErr_Format(PyExc_TypeError, "expected %d Arrays, and options by name", arrays);
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "O&|O&$pippppppdd", names, gs_py_to_elements, &operands[0],
            gs_py_to_elements, &operands[1], &r->upper, &r->vectors, &r->transposed, &r->on_right,
            &r->unit_diagonal, &r->p_indices, &r->permute_l, &r->pivoting, &r->alpha, &r->rcond))
        return false;
    if (r->vectors < 0 || r->vectors > GS_FULL_VECTORS)
        return PyErr_Format(PyExc_ValueError, "there is no vector mode %d", r->vectors);
    return true;
}

/* Parses the arguments, runs `routine` without the GIL, and returns its results as a tuple. */
static PyObject *serve(PyObject *module, PyObject *arguments, PyObject *keywords,
                       void (*routine)(request *), gs_shape_requirement requirement, int arrays,
                       bool device_needs_lapack) {
    request r = {.alpha = 1};
    const gs_array *operands[2] = {NULL, NULL};
    bool parsed = read_arguments(arguments, keywords, arrays, operands, &r);
    const gs_array *a = operands[0], *b = operands[1];
    r.w = parsed && a
              ? gs_py_routine_begin(&r.routine, module, a, b, requirement, device_needs_lapack)
              : NULL;
    if (!r.w)
        return NULL;
    r.a = gs_stacks_operand(&r.routine.stacks, a);
    if (b) {
        r.b = gs_stacks_operand(&r.routine.stacks, b);
        r.b_dropped = b->shape.dimensions == 1 ? GS_DROP_COLUMN_AXIS : 0;
    }
    if (gs_workspace_ok(r.w))
        routine(&r);
    return gs_py_routine_end(&r.routine);
}

/* ENTRY(routine, required shape of a, number of Arrays, whether an OpenCL device needs LAPACK) */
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

#define DEFINE(routine, requirement, arrays, device_needs_lapack)                                  \
    static PyObject *serve_##routine(PyObject *module, PyObject *arguments, PyObject *keywords) {  \
        return serve(module, arguments, keywords, routine, requirement, arrays,                    \
                     device_needs_lapack);                                                         \
    }
ROUTINES(DEFINE)

/* Raises if a matrix is too large for its eigenvectors or singular vectors to be computed. Python
 * calls this before it copies the matrix to the device. */
static PyObject *check_vectors(PyObject *module, PyObject *arguments) {
    const gs_py_state *state = PyModule_GetState(module);
    gs_py_device *device;
    Py_ssize_t dim;
    int is_svd;
    if (!PyArg_ParseTuple(arguments, "O!np", state->device_type, &device, &dim, &is_svd) ||
        !gs_py_load_lapack())
        return NULL;
    gs_py_call call;
    gs_status status =
        gs_check_vector_workspace(device->device, (size_t)dim, is_svd, gs_py_begin(&call));
    return gs_py_end(&call, status, state) ? Py_NewRef(Py_None) : NULL;
}

#define LIST(routine, requirement, arrays, device_needs_lapack)                                    \
    {#routine, GS_PY_METHOD(serve_##routine), METH_VARARGS | METH_KEYWORDS, NULL},
PyMethodDef gs_py_factor_functions[] = {{"check_vectors", check_vectors, METH_VARARGS, NULL},
                                        ROUTINES(LIST){0}};
