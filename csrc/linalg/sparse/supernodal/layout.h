/* Plans where each panel and front lies, so that a factorisation allocates nothing. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_LAYOUT_H
#define GS_LINALG_SPARSE_SUPERNODAL_LAYOUT_H

#include "linalg/sparse/supernodal/tree.h"

/* Sets the supernodes' offsets and the tree's sizes. The selected inverse takes the steps of the
 * factorisation in reverse, so the same plan serves it. */
gs_status gs_plan_layout(gs_supernodes *tree, gs_arena *scratch, gs_call *call);

#endif
