/* Builds the job (the kernel's parameters) for a sequence, and runs it on either back end. */
#include "array/sequence.h"

#include "array/map.h"
#include "array/variant.h"
#include "base/size.h"

GS_SIMD_NUMBER_VARIANTS(gs_sequence_loops, gs_sequence_variants);

gs_status gs_fill_sequence(const gs_array *target, const gs_sequence *sequence, gs_call *call) {
    static const int fraction_bits[GS_DTYPE_COUNT] = {
        [GS_FLOAT16] = 10, [GS_FLOAT32] = 23, [GS_FLOAT64] = 52};
    gs_device *device = gs_array_device(target);
    gs_dtype compute = gs_compute_dtype(target->dtype);
    if (sequence->kind == GS_ARANGE && compute == GS_FLOAT32 && device->has_float64)
        compute = GS_FLOAT64; /* float32 cannot count past 2^24 */
    gs_sequence_work work = {
        target,
        {GS_TRAIT(sequence->kind, GS_TRAIT_KIND) | GS_TRAIT(target->dtype, GS_TRAIT_DTYPE) |
             GS_TRAIT(fraction_bits[target->dtype], GS_TRAIT_FRACTION_BITS),
         gs_array_size(target), sequence->seed, gs_constant(sequence->shift, compute),
         gs_constant(sequence->scale, compute)}};
    size_t count = work.job.count;
    if (!device->opencl || count == 0)
        return gs_parallel(gs_divide_up(count, GS_SEQUENCE_TASK),
                           GS_SIMD_CHOOSE(gs_sequence_variants, gs_compute_of(compute))->fill,
                           &work, call);

    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_variant(device, "sequence", compute, work.job.traits, "", &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&work.job), gs_cl_array(target)};
    return gs_cl_launch(kernel, gs_divide_up(count, (size_t)GS_QUAD * GS_GROUP_SIZE), arguments,
                        GS_COUNT(arguments), call);
}
