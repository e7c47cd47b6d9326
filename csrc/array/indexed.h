/* Integer-array indexing: gathering and scattering the elements at given positions.
 *
 * The first `axes` axes of an array are indexed, and a position is a flat C-order index into them.
 * Positions must be int64, on the array's device, and in range. The selected elements have the
 * shape of the positions, followed by the array's other axes.
 */
#ifndef GS_ARRAY_INDEXED_H
#define GS_ARRAY_INDEXED_H

#include "array/nditer.h"
#include "array/operand.h"
#include "kernels/array/jobs.h"

typedef struct {
    const gs_array *positions;
    int axes;
    int result_axis; /* in the selection, how many unindexed axes precede the positions' axes */
    bool unique;     /* no position occurs twice */
} gs_indexer;

gs_status gs_take(gs_array *result, const gs_array *source, const gs_indexer *indexer,
                  gs_call *call);

/* Scatters `values`. If a position occurs more than once, the last value wins. */
gs_status gs_put(const gs_array *target, const gs_indexer *indexer, const gs_operand *values,
                 gs_call *call);

/* The flat positions of a bool array's true elements, in order, like numpy.flatnonzero. */
gs_status gs_find_true(gs_array *positions, const gs_array *mask, gs_call *call);

/* --- Implemented by each back end --- */

typedef struct {
    const gs_array
        *arrays[GS_NDITER_ARRAYS]; /* GS_INDEXED, GS_DENSE and GS_POSITIONS; all of one shape */
    gs_index_job job;              /* complete except for `iter` */
    bool in_order;                 /* the CPU must write sequentially, as positions may repeat */
} gs_move;

/* Each is a gs_nditer_visitor whose context is a gs_move. */
gs_status gs_move_on_cpu(void *context, const gs_nditer *iter, gs_call *call);
gs_status gs_move_on_opencl(void *context, const gs_nditer *iter, gs_call *call);

/* Copies contiguous positions, with -1 in place of each that occurs again later. `positions` must
 * have fewer than 2^32 elements, and `position_count` is the size of the indexed axes. */
gs_status gs_keep_last_on_opencl(gs_array *deduplicated, const gs_array *positions,
                                 size_t position_count, gs_call *call);

/* The contiguous mask is divided into runs of GS_CPU_MASK_RUN elements, or GS_MASK_RUN on OpenCL. A
 * back end's function is called twice. First `positions` is NULL, and it writes the number of true
 * elements in each run to `counts`. Then `counts` holds the cumulative sum of those numbers, and it
 * writes the positions. */
enum { GS_CPU_MASK_RUN = 32 << 10 };
gs_status gs_find_true_on_cpu(const gs_array *mask, const gs_array *counts,
                              const gs_array *positions, gs_call *call);
gs_status gs_find_true_on_opencl(const gs_array *mask, const gs_array *counts,
                                 const gs_array *positions, gs_call *call);

#endif
