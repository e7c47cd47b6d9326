/* Relaxed supernodes: sets of columns that are stored and eliminated as one dense panel. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_AMALGAMATION_H
#define GS_LINALG_SPARSE_SUPERNODAL_AMALGAMATION_H

#include "linalg/sparse/supernodal/elimination.h"

/* A parent comes after its children, and the last supernode is the border's (tree.h). */
typedef struct {
    size_t count;
    uint32_t *owners; /* the supernode of each column of the elimination */
    uint32_t *parents, *widths;
    uint32_t *below; /* an upper bound on the rows below the columns */
} gs_partition;

/* A rough time for one thread to assemble, factor and use a supernode. */
double gs_supernode_nanoseconds(size_t width, size_t below);

gs_status gs_amalgamate(gs_partition *partition, const gs_elimination_tree *elimination,
                        size_t order, size_t border, gs_arena *arena, gs_call *call);

#endif
