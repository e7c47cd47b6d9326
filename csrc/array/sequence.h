/* Arrays whose elements follow from their places in C order: ramps and random variates. */
#ifndef GS_ARRAY_SEQUENCE_H
#define GS_ARRAY_SEQUENCE_H

#include "array/array.h"
#include "backend/cpu/threads.h"
#include "kernels/array/jobs.h"

/* Each element is shift + scale * its place, or its standard variate. */
typedef struct {
    gs_sequence_kind kind;
    uint64_t seed;
    gs_run shift, scale;
} gs_sequence;

/* `target` is a whole new array in C order. It is floating, unless it takes a ramp. */
gs_status gs_fill_sequence(const gs_array *target, const gs_sequence *sequence, gs_call *call);

/* --- The CPU's form --- */

enum { GS_SEQUENCE_TASK = 16 << 10 };

typedef struct {
    const gs_array *target;
    gs_sequence_job job;
} gs_sequence_work;

typedef struct {
    gs_task *fill;
} gs_sequence_loops;

#endif
