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

/* Computes the table Z'WX. */
static inline gs_status gs_weighted_sums(const gs_weighting *w, const gs_row_matrix *x,
                                         double *table, gs_call *call) {
    return gs_sum_crossed_rows(w->crossing, x, &w->weights, &w->block_weights[GS_MINOR_BY_MAJOR],
                               table, call);
}

/* The remaining functions take host matrices with `width` columns, and a row for each level. */

/* Multiplies by N, by N', or by M without its diagonal. The block must have entries. */
gs_status gs_multiply_block(const gs_weighting *weighting, gs_block_name name, size_t width,
                            const double *x, double *product, gs_call *call);

/* Multiplies by S. There must be a minor factor. `totals` is scratch on the device, with a row of
 * totals for each major level. */
gs_status gs_multiply_schur(const gs_weighting *weighting, size_t width, const double *x,
                            gs_buffer totals, double *product, gs_call *call);

/* Multiplies a table of one column by Z'WZ. */
gs_status gs_multiply_levels(const gs_weighting *weighting, const double *x, double *product,
                             gs_call *call);

#endif
