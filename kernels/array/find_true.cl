/* Lists where a mask is true. With no `positions`, each work-item counts its run of the mask. Once
 * the counts have been summed up, a work-group gathers its runs' positions in local memory, and
 * writes them side by side. */
#include "kernels/common/elements.h"

/* A bit for each element of a run. */
GS_INLINE uint read_run(global const uchar *mask, ulong offset, ulong first, ulong count) {
    uint bits = 0;
    if (offset % 16 == 0 && first + GS_MASK_RUN <= count) {
        global const ulong2 *words = (global const ulong2 *)(mask + offset + first);
        /* The product moves each byte's lowest bit into the top byte. */
        ulong4 bytes = (ulong4)(words[0], words[1]) * 0x0102040810204080UL >> 56;
        return bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
    }
    for (uint i = 0; i < GS_MASK_RUN && first + i < count; i++)
        bits |= (uint)mask[offset + first + i] << i;
    return bits;
}

GS_KERNEL void find_true(global const uchar *restrict mask, ulong offset, ulong count,
                         global long *restrict counts, global long *restrict positions) {
    local ushort found[GS_MASK_RUN * GS_GROUP_SIZE];
    ulong run = item_number(), runs = (count + GS_MASK_RUN - 1) / GS_MASK_RUN;
    uint item = get_local_id(0), bits = read_run(mask, offset, run * GS_MASK_RUN, count);
    ulong lead = run - item, start = 0, end = 0;
    if (!positions && run < runs)
        counts[run] = popcount(bits);
    if (positions) {
        start = lead ? counts[lead - 1] : 0;
        end = counts[min(lead + GS_GROUP_SIZE, runs) - 1];
    }
    /* No run has more than its own room, even if another thread has changed the mask meanwhile. */
    uint at = positions && item && bits ? counts[run - 1] - start : 0;
    for (; positions && bits; bits &= bits - 1)
        found[at++] = item * GS_MASK_RUN + popcount(~bits & (bits - 1));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < end - start; i += GS_GROUP_SIZE)
        positions[start + i] = lead * GS_MASK_RUN + found[i];
}
