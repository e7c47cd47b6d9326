/* Finds the positions where a mask is true, like numpy.flatnonzero, in two launches.
 *
 * Each work-item handles a run of GS_MASK_RUN elements. In the first launch `positions` is null,
 * and each work-item counts the true elements of its run. In the second, `counts` holds the
 * cumulative sum of those counts. A work-group collects its positions in local memory, and writes
 * them out contiguously.
 */
#include "kernels/common/elements.h"

/* Packs one run of the mask into a word, one bit per element. */
GS_INLINE uint read_run(global const uchar *mask, ulong offset, ulong first, ulong count) {
    uint bits = 0;
    if (offset % 16 == 0 && first + GS_MASK_RUN <= count) {
        global const ulong2 *words = (global const ulong2 *)(mask + offset + first);
        /* The multiplication gathers the lowest bit of each byte into the top byte. */
        ulong4 bytes = (ulong4)(words[0], words[1]) * 0x0102040810204080UL >> 56;
        return bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
    }
    for (uint i = 0; i < GS_MASK_RUN && first + i < count; i++)
        bits |= (uint)mask[offset + first + i] << i;
    return bits;
}

GS_KERNEL void find_true(global const uchar *restrict mask, ulong offset, ulong count,
                         global long *restrict counts, global long *restrict positions) {
    local ushort local_positions[GS_MASK_RUN * GS_GROUP_SIZE];
    ulong run = item_number(), runs = (count + GS_MASK_RUN - 1) / GS_MASK_RUN;
    uint item = get_local_id(0), bits = read_run(mask, offset, run * GS_MASK_RUN, count);
    ulong first_run = run - item, start = 0, end = 0;
    if (!positions && run < runs)
        counts[run] = popcount(bits);
    if (positions) {
        start = first_run ? counts[first_run - 1] : 0;
        end = counts[min(first_run + GS_GROUP_SIZE, runs) - 1];
    }
    /* This stays within `local_positions` even if a host thread has changed the mask since the
     * first launch. */
    uint slot = positions && item && bits ? counts[run - 1] - start : 0;
    for (; positions && bits; bits &= bits - 1)
        local_positions[slot++] = item * GS_MASK_RUN + popcount(~bits & (bits - 1));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < end - start; i += GS_GROUP_SIZE)
        positions[start + i] = first_run * GS_MASK_RUN + local_positions[i];
}
