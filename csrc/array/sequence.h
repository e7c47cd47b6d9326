/* Fills arrays with evenly spaced values or random variates. Each element is a function of its flat
 * index in C order. */
#ifndef GS_ARRAY_SEQUENCE_H
#define GS_ARRAY_SEQUENCE_H

#include "array/array.h"
#include "backend/cpu/threads.h"
#include "kernels/array/jobs.h"

/* Each element is shift + scale * x, where x is its index or a standard uniform or normal
 * variate. */
typedef struct {
    gs_sequence_kind kind;
    uint64_t seed;
    gs_run shift, scale;
} gs_sequence;

/* `target` must be newly created in C order, and not a view of part of an array. It must be
 * floating, unless the kind is GS_ARANGE. */
gs_status gs_fill_sequence(const gs_array *target, const gs_sequence *sequence, gs_call *call);

/* --- The CPU's implementation --- */

enum { GS_SEQUENCE_TASK = 16 << 10 };

typedef struct {
    const gs_array *target;
    gs_sequence_job job;
} gs_sequence_work;

typedef struct {
    gs_task *fill;
} gs_sequence_loops;

#endif
