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
    int result_axis; /* the number of other axes that are moved ahead of the positions' axes */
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

/* Copies contiguous positions, with -1 in place of each that occurs again later. There must be
 * fewer than 2^32 of them. */
gs_status gs_keep_last_on_opencl(gs_array *deduplicated, const gs_array *positions,
                                 size_t position_count, gs_call *call);

/* Each of these is called twice with a contiguous mask. If `positions` is NULL, it counts the true
 * elements in each run of the mask. Given the cumulative sum of those counts, it writes the
 * positions. */
enum { GS_CPU_MASK_RUN = 32 << 10 };
gs_status gs_find_true_on_cpu(const gs_array *mask, const gs_array *counts,
                              const gs_array *positions, gs_call *call);
gs_status gs_find_true_on_opencl(const gs_array *mask, const gs_array *counts,
                                 const gs_array *positions, gs_call *call);

#endif
