/* Reading and writing the elements that an array of positions picks out.
 *
 * The first `axes` axes of an array are indexed, and a position counts through them in C order.
 * Positions are int64, on the array's device, and in range. The elements picked have the shape of
 * the positions followed by the array's other axes. */
#ifndef GS_ARRAY_INDEXED_H
#define GS_ARRAY_INDEXED_H

#include "array/nditer.h"
#include "array/operand.h"
#include "kernels/array/jobs.h"

typedef struct {
    const gs_array *positions;
    int axes;
    int place;   /* how many of the other axes come before the positions' after all */
    bool unique; /* no position occurs twice */
} gs_picking;

gs_status gs_take(gs_array *result, const gs_array *source, const gs_picking *picking,
                  gs_call *call);

/* Where a position occurs twice, the last value wins. */
gs_status gs_put(const gs_array *target, const gs_picking *picking, const gs_operand *values,
                 gs_call *call);

/* The positions of a bool array's true elements, in order. */
gs_status gs_find_true(gs_array *positions, const gs_array *mask, gs_call *call);

/* --- The forms --- */

typedef struct {
    const gs_array
        *arrays[GS_WALK_ARRAYS]; /* GS_INDEXED, GS_DENSE and GS_POSITIONS, of one shape */
    gs_index_job job;            /* but for its walk */
    bool in_order;               /* for the CPU */
} gs_move;

/* Each is a gs_walk_visitor of a gs_move. */
gs_status gs_move_on_cpu(void *context, const gs_walk *walk, gs_call *call);
gs_status gs_move_on_opencl(void *context, const gs_walk *walk, gs_call *call);

/* A copy of packed positions, with -1 for each that occurs again later. It counts in 32 bits. */
gs_status gs_keep_last_on_opencl(gs_array *kept, const gs_array *positions, size_t position_count,
                                 gs_call *call);

/* With no positions, counts each run of a packed mask. Given the running sum of those counts,
 * writes the positions. */
enum { GS_CPU_MASK_RUN = 32 << 10 };
gs_status gs_find_true_on_cpu(const gs_array *mask, const gs_array *counts,
                              const gs_array *positions, gs_call *call);
gs_status gs_find_true_on_opencl(const gs_array *mask, const gs_array *counts,
                                 const gs_array *positions, gs_call *call);

#endif
