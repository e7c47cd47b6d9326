/* The inverse W of a Cholesky factor on an OpenCL device, and products with it. They work on one
 * matrix, in panels of gs_cl_root_panel(order) rows or columns, and so skip most of the zeros above
 * the diagonal. Those in the panels' diagonal blocks must be stored. The rest are never read. */
#ifndef GS_LINALG_OPENCL_INVERSE_H
#define GS_LINALG_OPENCL_INVERSE_H

#include "linalg/workspace.h"

size_t gs_cl_root_panel(size_t order);

/* Replaces L by W. Its temporaries have two panels' worth of entries. */
void gs_cl_invert_root(gs_workspace *w, gs_matrix root);

/* target = W b, or W' b. */
void gs_cl_multiply_root(gs_workspace *w, gs_matrix target, gs_matrix root, bool is_transposed,
                         gs_matrix b);

/* Sets the upper triangle of `target` to that of W' W + left right, where the last two may have no
 * inner dimension. Below the diagonal, it writes only to the panels' diagonal blocks. So `target`
 * may be the same matrix as W, shifted right by a panel. */
void gs_cl_root_gram(gs_workspace *w, gs_matrix target, gs_matrix root, gs_matrix left,
                     gs_matrix right);

#endif
