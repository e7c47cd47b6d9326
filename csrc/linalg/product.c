/* Matrix products: the choice of dtypes and the symmetric case, which both back ends share. */
#include "linalg/linalg.h"
#include "linalg/ops.h"

void gs_run_product(gs_workspace *w, const gs_product *product) {
    GS_DO(w, gs_poll(w->call));
    gs_mark mark = gs_mark_of(w);
    if (gs_has_work(w, product->target))
        gs_ops(w)->multiply(w, product);
    gs_rewind(w, mark);
}

static bool are_transposes(gs_matrix a, gs_matrix b) {
    return a.storage == b.storage && a.offset == b.offset && a.count == b.count &&
           a.stack_stride == b.stack_stride && a.rows == b.columns &&
           a.row_stride == b.column_stride && a.column_stride == b.row_stride;
}

/* The dtype in which the operands are read: the wider of their own and the result's. OpenCL kernels
 * read float16 directly. */
static gs_dtype dtype_to_read(const gs_workspace *w, gs_dtype operand_dtype) {
    if (!gs_is_float(w->dtype))
        return w->device->opencl ? operand_dtype : GS_INT64;
    gs_dtype wider = gs_promote(operand_dtype, w->dtype);
    if (wider == GS_FLOAT64 && !w->device->has_float64)
        wider = GS_FLOAT32;
    if (!w->device->opencl)
        return gs_compute_dtype(wider);
    return operand_dtype == GS_FLOAT16 && wider == GS_FLOAT32 ? GS_FLOAT16 : wider;
}

gs_matrix gs_gemm(gs_workspace *w, double alpha, gs_matrix a, gs_matrix b, double beta,
                  const gs_matrix *c) {
    gs_dtype operand_dtype = gs_promote(a.dtype, b.dtype);
    if (!gs_can_cast(operand_dtype, w->dtype))
        GS_STOP(w, GS_ERROR_TYPE, "a product of %s cannot be given as %s",
                gs_dtypes[operand_dtype].name, gs_dtypes[w->dtype].name);
    gs_dtype read_dtype = dtype_to_read(w, operand_dtype),
             compute_dtype = gs_compute_dtype(read_dtype);
    bool adds = c && beta != 0;
    bool stores_result_dtype = w->device->opencl && gs_compute_dtype(w->dtype) == compute_dtype &&
                               (!adds || c->dtype == w->dtype);
    bool is_symmetric = !adds && gs_is_float(read_dtype) && a.rows > 1 && are_transposes(a, b);

    size_t count = c && c->count != 1 ? c->count : gs_broadcast_count(a, b);
    gs_matrix target = gs_transposed(
        gs_new_typed(w, stores_result_dtype ? w->dtype : compute_dtype, count, b.columns, a.rows));
    if (adds)
        gs_copy(w, target, *c);
    if (alpha == 0) /* as in BLAS, the operands are then not read */
        a = gs_columns(a, 0, 0), b = gs_rows(b, 0, 0);
    a = gs_as_type(w, a, read_dtype);
    b = is_symmetric ? gs_transposed(a) : gs_as_type(w, b, read_dtype);
    gs_uplo uplo = is_symmetric ? GS_LOWER : GS_FULL;
    gs_run_product(w, &(gs_product){target, a, b, alpha, adds ? beta : 0, uplo});
    if (is_symmetric)
        gs_arrange(w, target, target, (gs_arrangement){uplo, .mirrors = true});
    return gs_as_type(w, target, w->dtype);
}
