/* The symbolic factorisation: the rows of each supernode, and where each entry goes. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_STRUCTURE_H
#define GS_LINALG_SPARSE_SUPERNODAL_STRUCTURE_H

#include "linalg/sparse/supernodal/tree.h"

/* Gives a scheduled tree its heights, relative rows, targets and entries. */
gs_status gs_find_structure(gs_supernodes *tree, const gs_pattern *pattern, gs_arena *scratch,
                            gs_call *call);

#endif
