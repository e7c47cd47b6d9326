/* Copies the positions (indices) of a scatter, with -1 in place of each that occurs again later, so
 * that the scatter has no races and the last value wins.
 *
 * `latest` is uninitialised scratch with an entry for each possible position. Phase 0 clears the
 * entries that are needed, phase 1 records the last occurrence of each position, and phase 2 writes
 * `deduplicated`. If `latest` is null, only phase 2 is launched, and it compares all pairs.
 */
#include "kernels/common/elements.h"

GS_KERNEL void keep_last(uint phase, global const long *positions, ulong offset, uint count,
                         global uint *latest, ulong position_count, global long *deduplicated) {
    ulong item = item_number();
    if (item >= count)
        return;
    ulong position = positions[offset + item];
    bool is_in_range = position < position_count;
    if (phase == 0 && is_in_range)
        atomic_xchg(latest + position, 0);
    if (phase == 1 && is_in_range)
        atomic_max(latest + position, (uint)item);
    if (phase < 2)
        return;
    bool is_last = is_in_range && (!latest || latest[position] == item);
    for (uint later = item + 1; !latest && later < count; later++)
        is_last &= positions[offset + later] != position;
    deduplicated[item] = is_last ? (long)position : -1;
}
