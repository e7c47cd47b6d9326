/* Z'WZ for one set of weights, and products with its blocks. With the major levels first,
 *
 *     Z'WZ = | D   N |
 *            | N'  M |
 *
 * where D is diagonal. Eliminating the major levels leaves S = M - N' inverse(D) N. */
#ifndef GS_DESIGN_LEVELS_WEIGHTING_H
#define GS_DESIGN_LEVELS_WEIGHTING_H

#include "design/levels/crossing.h"

/* Zero it, set `crossing`, and call gs_set_weights. The buffers are empty for weights of 1. */
typedef struct {
    const gs_crossing *crossing;
    gs_buffer weights;                  /* for each row; not owned */
    gs_buffer block_weights[GS_BLOCKS]; /* for each entry */
    double *diagonal;                   /* a table */
    double *inverse_diagonal;           /* with 0 for a level that has no weight */
    gs_buffer major_scales;             /* the major part of that, on the device */
    gs_buffer gathered[GS_BLOCKS];      /* the memory of `block_weights`, which is reused */
    gs_store store, scales_store;
} gs_weighting;

/* `weights` is empty, or must stay unchanged until the next call. Release the weighting even if
 * this fails. */
gs_status gs_set_weights(gs_weighting *weighting, const gs_buffer *weights, gs_call *call);

static inline void gs_weighting_release(gs_weighting *weighting) {
    gs_store_release(&weighting->store);
    gs_store_release(&weighting->scales_store);
}

/* Computes Z'WX. Its major part, times inverse(D), goes to the first rows of `table`, on the
 * device. Its minor part goes to the host. `totals` is as in gs_multiply_schur. */
gs_status gs_weighted_sums(const gs_weighting *weighting, const gs_row_matrix *x, gs_buffer totals,
                           gs_buffer table, double *minor_sums, gs_call *call);

/* The remaining functions take matrices with `width` columns, and a row for each level. */

/* Multiplies `x`, on the device, by N', by N, or by M without its diagonal. The block must have
 * entries. */
gs_status gs_multiply_block(const gs_weighting *weighting, gs_block_name name, size_t width,
                            gs_buffer x, double *product, gs_call *call);

/* Subtracts inverse(D) N x from the first rows of `table`. */
gs_status gs_subtract_major_means(const gs_weighting *weighting, size_t width, const double *x,
                                  gs_buffer totals, gs_buffer table, gs_call *call);

/* Multiplies by S. There must be a minor factor. `totals` is scratch on the device, with a row of
 * totals for each major level. */
gs_status gs_multiply_schur(const gs_weighting *weighting, size_t width, const double *x,
                            gs_buffer totals, double *product, gs_call *call);

/* Multiplies a table of one column by Z'WZ. */
gs_status gs_multiply_levels(const gs_weighting *weighting, const double *x, double *product,
                             gs_call *call);

#endif
