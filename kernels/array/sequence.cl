/* Fills an array with evenly spaced values or random variates. Each work-item writes four
 * elements. */
#include "kernels/common/elements.h"
#include "kernels/math/sequence.h"

/* Rounds after the product and after the sum, as numpy.arange does. */
GS_INLINE number scale_and_shift(number x, number scale, number shift) {
#pragma OPENCL FP_CONTRACT OFF
#if GS_INTEGER
    return gs_add(shift, gs_multiply(scale, x));
#else
    return shift + scale * x;
#endif
}

GS_KERNEL void sequence(gs_sequence_job job, global void *target) {
    ulong first = GS_QUAD * item_number();
    uint dtype = GS_READ_TRAIT(job, GS_TRAIT_DTYPE);
    number values[GS_QUAD];
    GS_UNROLL
    for (int i = 0; i < GS_QUAD; i += 2)
        gs_sequence_pair(GS_READ_TRAIT(job, GS_TRAIT_KIND), job.seed,
                         GS_READ_TRAIT(job, GS_TRAIT_FRACTION_BITS), (first + i) / 2, values + i);
    GS_UNROLL
    for (int i = 0; i < GS_QUAD; i++)
        values[i] = scale_and_shift(values[i], gs_number_from_word(job.scale),
                                    gs_number_from_word(job.shift));
    if (first + GS_QUAD <= job.count) {
        store_quad(dtype, target, first, values);
    } else {
        GS_UNROLL
        for (int i = 0; i < GS_QUAD; i++)
            if (first + i < job.count)
                store(dtype, target, first + i, values[i]);
    }
}
