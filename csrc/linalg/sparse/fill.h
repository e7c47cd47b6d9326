/* A quick estimate of how much the factor of the Schur complement fills in, in the best order. It
 * needs only the links, and not the complement's pattern. */
#ifndef GS_LINALG_SPARSE_FILL_H
#define GS_LINALG_SPARSE_FILL_H

#include "linalg/sparse/structure.h"

typedef struct {
    bool is_plainly_dense;
    size_t dense_order; /* a low estimate of the factor's largest dense part; it may be 0 */
} gs_fill;

/* The order must not be 0. Without `is_thorough`, it sets only `is_plainly_dense`, and seldom reads
 * more than a few of the links. */
gs_status gs_estimate_fill(gs_fill *fill, const gs_structure *s, bool is_thorough, gs_call *call);

#endif
