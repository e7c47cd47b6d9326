/* What the files of the OpenCL forms share. */
#ifndef GS_LINALG_OPENCL_OPENCL_H
#define GS_LINALG_OPENCL_OPENCL_H

#include "array/variant.h"
#include "linalg/ops.h"

/* --- forms.c --- */

typedef struct {
    const char *name;
    gs_dtype dtype; /* that it computes in */
    uint64_t traits;
    const char *options; /* or NULL */
} gs_program;

/* Launches a kernel that takes a job, and then the storage of each matrix. */
void gs_cl_run(gs_workspace *w, gs_program program, size_t groups, gs_cl_argument job,
               const gs_matrix *matrices, size_t count);

#define GS_CL_RUN(w, program, groups, job, ...)                                                    \
    gs_cl_run(w, program, groups, GS_CL_STRUCT(job), (const gs_matrix[]){__VA_ARGS__},             \
              GS_COUNT(((const gs_matrix[]){__VA_ARGS__})))

static inline gs_program gs_program_for(const gs_workspace *w, const char *name) {
    return (gs_program){name, w->dtype, 0, NULL};
}

/* The same for a gs_step_job, which has each matrix's layout. */
void gs_cl_step(gs_workspace *w, const char *name, size_t groups, const gs_matrix *matrices,
                size_t count);

#define GS_CL_STEP(w, name, groups, ...)                                                           \
    gs_cl_step(w, name, groups, (const gs_matrix[]){__VA_ARGS__},                                  \
               GS_COUNT(((const gs_matrix[]){__VA_ARGS__})))

/* Shares a panel's rows among work-groups: one if they are at most `alone`, and otherwise about one
 * to `each`. */
gs_panel_job gs_cl_plan_panel(const gs_workspace *w, gs_matrix panel, size_t alone, size_t each);

/* Moves a job to its next launch, and is false after the last. */
bool gs_cl_next_steps(gs_workspace *w, gs_panel_job *job);

/* Where a recursion cuts `size`, which is more than `unit`: near the middle, at a multiple of it.
 */
static inline size_t gs_cut(size_t size, size_t unit) {
    return gs_round_up(size / 2, unit);
}

/* --- slices.c, paths.c, product.c --- */

void gs_cl_multiply_in_slices(gs_workspace *w, const gs_product *product);
void gs_cl_multiply(gs_workspace *w, const gs_product *product);
void gs_cl_multiply_by(gs_workspace *w, gs_path path, const gs_product *product);
bool gs_fits_clblast(const gs_product *product);

/* --- triangular.c --- */

void gs_cl_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix sides);
void gs_cl_multiply_triangle(gs_workspace *w, gs_matrix target, gs_triangle triangle, gs_matrix b);
void gs_cl_cholesky(gs_workspace *w, gs_matrix a);
void gs_cl_invert_cholesky(gs_workspace *w, gs_matrix factor);

/* --- lu.c --- */

void gs_cl_lu(gs_workspace *w, gs_lu_factors lu);
gs_matrix gs_cl_invert_lu(gs_workspace *w, gs_matrix factors);

/* --- qr.c ---
 *
 * Reflectors are the columns v of a lower trapezoid, above which is 0. They stand for Q, the
 * product of the reflections I - v v' from the first to the last. */

/* Gives the reflectors, and leaves R in the upper part of `a`. */
gs_matrix gs_cl_triangularise(gs_workspace *w, gs_matrix a);

void gs_cl_apply_q(gs_workspace *w, gs_matrix reflectors, gs_matrix target);
void gs_cl_apply_q_transposed(gs_workspace *w, gs_matrix reflectors, gs_matrix target);

/* Q times a matrix of `columns` columns, which is the identity but for `corner`, at its top left.
 */
gs_matrix gs_cl_expand(gs_workspace *w, gs_matrix reflectors, gs_matrix corner, size_t columns);

gs_qr_factors gs_cl_qr(gs_workspace *w, gs_matrix a, size_t q_columns, const gs_matrix *order);

/* --- reduction.c --- */

/* a = Q B P', where B is tridiagonal or upper bidiagonal. Reflectors that have one row less than
 * `a` needs leave the first row alone. */
typedef struct {
    gs_matrix band; /* two columns: the diagonal, and what is beside it */
    gs_matrix left, right;
} gs_reduced;

/* The first reads the lower triangle, and has Q = P. The second takes no wide matrix. */
gs_reduced gs_cl_tridiagonalise(gs_workspace *w, gs_matrix a);
gs_reduced gs_cl_bidiagonalise(gs_workspace *w, gs_matrix a);

/* --- band.c --- */

gs_spectrum gs_cl_solve_band(gs_workspace *w, gs_matrix band, bool is_symmetric,
                             bool wants_vectors);

/* --- spectral.c --- */

gs_spectrum gs_cl_eigh(gs_workspace *w, gs_matrix a, bool wants_vectors);
gs_spectrum gs_cl_svd(gs_workspace *w, gs_matrix a, size_t left_columns);
gs_least_squares gs_cl_lstsq(gs_workspace *w, gs_matrix a, gs_matrix b, double cutoff);

#endif
