/* Lists where a mask is true. With no `positions`, each work-item counts its run of the mask. Once
 * the counts have been summed up, it writes its run's positions, which end at its sum. */
#include "kernels/elements.h"

GS_KERNEL void find_true(global const uchar *restrict mask, ulong offset, ulong count,
                         global long *restrict counts, global long *restrict positions) {
    ulong run = item_number(), first = run * GS_MASK_RUN;
    if (first >= count)
        return;
    uint bits = 0;
    GS_UNROLL for (uint i = 0; i < GS_MASK_RUN; i++)
        bits |= (uint)(mask[offset + min(first + i, count - 1)] & (first + i < count)) << i;
    if (!positions) {
        counts[run] = popcount(bits);
        return;
    }
    /* The bound holds even if another thread has changed the mask since it was counted. */
    for (long at = run ? counts[run - 1] : 0, end = counts[run]; bits && at < end; bits &= bits - 1)
        positions[at++] = first + popcount(~bits & (bits - 1));
}
