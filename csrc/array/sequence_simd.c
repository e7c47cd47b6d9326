/* The CPU's SIMD loops for evenly spaced values and random variates. */
#include "array/sequence.h"

#include "base/size.h"
#include "kernels/math/sequence.h"

enum { BLOCK = 512 };

GS_INLINE void fill_pairs(gs_sequence_kind kind, gs_sequence_job job, size_t first, size_t count,
                          number *values) {
    int fraction_bits = (int)GS_READ_TRAIT(job, GS_TRAIT_FRACTION_BITS);
    for (size_t pair = 0; pair < gs_divide_up(count, 2); pair++)
        gs_sequence_pair(kind, job.seed, fraction_bits, first / 2 + pair, values + 2 * pair);
}

static void fill(void *context, size_t task, size_t worker) {
    (void)worker;
    const gs_sequence_work *work = context;
    const gs_sequence_job job = work->job;
    gs_sequence_kind kind = GS_READ_TRAIT(job, GS_TRAIT_KIND);
    size_t end = gs_min((task + 1) * GS_SEQUENCE_TASK, job.count);
    number values[BLOCK] = {0};
    for (size_t first = task * GS_SEQUENCE_TASK; first < end; first += BLOCK) {
        size_t count = gs_min(BLOCK, end - first);
        if (kind == GS_ARANGE)
            fill_pairs(GS_ARANGE, job, first, count, values);
        else if (kind == GS_UNIFORM)
            fill_pairs(GS_UNIFORM, job, first, count, values);
        else
            fill_pairs(GS_NORMAL, job, first, count, values);
        /* Two loops prevent a fused multiply-add, which would round differently from
         * numpy.arange. */
        for (size_t i = 0; i < count; i++)
            values[i] = gs_multiply(gs_number_from_word(job.scale), values[i]);
        for (size_t i = 0; i < count; i++)
            values[i] = gs_add(gs_number_from_word(job.shift), values[i]);
        gs_convert(gs_packed_run(values, GS_NUMBER_DTYPE), count, work->target->dtype,
                   gs_array_address(work->target, (ptrdiff_t)first));
    }
}

const gs_sequence_loops GS_SIMD_SYMBOL(gs_sequence_variants) = {fill};
