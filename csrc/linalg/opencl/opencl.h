/* Declarations shared by the OpenCL implementation of linear algebra. */
#ifndef GS_LINALG_OPENCL_OPENCL_H
#define GS_LINALG_OPENCL_OPENCL_H

#include "array/variant.h"
#include "linalg/linalg.h"
#include "linalg/ops.h"

/* --- ops.c --- */

typedef struct {
    const char *name;
    gs_dtype dtype; /* the compute type */
    uint64_t traits;
    const char *options; /* or NULL */
} gs_program;

/* Launches a kernel whose arguments are a job (a struct from kernels/linalg/jobs.h), and then the
 * storage of each matrix. */
void gs_cl_run(gs_workspace *w, gs_program program, size_t groups, gs_cl_argument job,
               const gs_matrix *matrices, size_t count);

#define GS_CL_RUN(w, program, groups, job, ...)                                                    \
    gs_cl_run(w, program, groups, GS_CL_STRUCT(job), (const gs_matrix[]){__VA_ARGS__},             \
              GS_COUNT(((const gs_matrix[]){__VA_ARGS__})))

static inline gs_program gs_program_for(const gs_workspace *w, const char *name) {
    return (gs_program){name, w->dtype, 0, NULL};
}

/* Like gs_cl_run, with a gs_step_job that holds each matrix's layout. */
void gs_cl_step(gs_workspace *w, const char *name, size_t groups, const gs_matrix *matrices,
                size_t count);

#define GS_CL_STEP(w, name, groups, ...)                                                           \
    gs_cl_step(w, name, groups, (const gs_matrix[]){__VA_ARGS__},                                  \
               GS_COUNT(((const gs_matrix[]){__VA_ARGS__})))

/* Divides the rows of a panel, a strip of at most GS_PANEL columns, among work-groups. One group
 * takes up to `max_single_group_rows`. A taller panel gets about one group per `rows_per_group`,
 * but fewer if the whole stack would then have more than two groups per compute unit. */
gs_panel_job gs_cl_plan_panel(const gs_workspace *w, gs_matrix panel, size_t max_single_group_rows,
                              size_t rows_per_group);

/* Sets the steps of a job's next launch. Call it before every launch, including the first. Returns
 * false when no steps remain, or the workspace has failed. */
bool gs_cl_next_steps(gs_workspace *w, gs_panel_job *job);

/* Where a recursion splits `size`: near the middle, at a multiple of `unit`. `size` must exceed
 * `unit`. */
static inline size_t gs_split_point(size_t size, size_t unit) {
    return gs_round_up(size / 2, unit);
}

/* --- slices.c, gemm_dispatch.c, product.c --- */

/* Each of these three leads to the next. The first slices a huge broadcast product, the second
 * chooses a kernel, and the third launches that kernel. */
void gs_cl_multiply_in_slices(gs_workspace *w, const gs_product *product);
void gs_cl_multiply(gs_workspace *w, const gs_product *product);
void gs_cl_multiply_with(gs_workspace *w, gs_gemm_kernel gemm_kernel, const gs_product *product);
bool gs_fits_clblast(const gs_product *product);

/* --- triangular.c --- */

void gs_cl_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix rhs);
void gs_cl_multiply_triangle(gs_workspace *w, gs_matrix target, gs_triangle triangle, gs_matrix b);
void gs_cl_cholesky(gs_workspace *w, gs_matrix a);

/* --- inverse.c --- */

void gs_cl_invert_cholesky(gs_workspace *w, gs_matrix factor);

/* --- lu.c --- */

void gs_cl_lu(gs_workspace *w, gs_lu_factors lu);
gs_matrix gs_cl_invert_lu(gs_workspace *w, gs_matrix factors);

/* --- qr.c ---
 *
 * `reflectors` holds Householder vectors v as the columns of a lower trapezoid, with zeros above
 * it. It represents Q, the product of the reflections I - v v' from first to last.
 */

/* Householder QR. Returns the reflectors, and leaves R in the upper triangle of `a`. */
gs_matrix gs_cl_triangularise(gs_workspace *w, gs_matrix a);

void gs_cl_apply_q(gs_workspace *w, gs_matrix reflectors, gs_matrix target);
void gs_cl_apply_q_transposed(gs_workspace *w, gs_matrix reflectors, gs_matrix target);

/* Returns the first `columns` columns of Q diag(corner, I). An empty `corner` gives Q's own
 * columns. `corner` may be overwritten. */
gs_matrix gs_cl_form_q(gs_workspace *w, gs_matrix reflectors, gs_matrix corner, size_t columns);

gs_qr_factors gs_cl_qr(gs_workspace *w, gs_matrix a, size_t q_columns, const gs_matrix *order);

/* --- band_reduction.c --- */

/* a = Q B P', where B is tridiagonal or upper bidiagonal, and `left` and `right` are the reflectors
 * of Q and P. If the reflectors have one row fewer than their Q or P, they act on all its rows but
 * the first. */
typedef struct {
    gs_matrix band; /* two columns: the diagonal and the off-diagonal */
    gs_matrix left, right;
} gs_band_reduction;

/* Tridiagonalisation reads the lower triangle, and has Q = P. Bidiagonalisation needs at least as
 * many rows as columns. */
gs_band_reduction gs_cl_tridiagonalise(gs_workspace *w, gs_matrix a);
gs_band_reduction gs_cl_bidiagonalise(gs_workspace *w, gs_matrix a);

/* --- band.c --- */

/* The eigendecomposition or the SVD of B, given as the `band` of a gs_band_reduction. */
gs_spectrum gs_cl_solve_band(gs_workspace *w, gs_matrix band, bool is_symmetric,
                             bool wants_vectors);

/* --- spectral.c --- */

gs_spectrum gs_cl_eigh(gs_workspace *w, gs_matrix a, bool wants_vectors);
gs_spectrum gs_cl_svd(gs_workspace *w, gs_matrix a, size_t left_columns);
gs_least_squares gs_cl_lstsq(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff);

#endif
