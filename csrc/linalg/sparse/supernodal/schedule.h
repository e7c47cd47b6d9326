/* Divides the assembly tree into tasks. The division does not depend on the number of threads, so
 * neither does the order of any sum. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_SCHEDULE_H
#define GS_LINALG_SPARSE_SUPERNODAL_SCHEDULE_H

#include "linalg/sparse/supernodal/amalgamation.h"
#include "linalg/sparse/supernodal/tree.h"

/* Creates the tree's tasks, its supernodes with their columns and links, and its order of columns.
 * `order` is that of the elimination. Temporaries go in `scratch`. */
gs_status gs_schedule(gs_supernodes *tree, const gs_partition *partition, const uint32_t *order,
                      gs_arena *scratch, gs_call *call);

#endif
