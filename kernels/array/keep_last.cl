/* Strikes out each position that occurs again later, so that a scatter has no races and the last
 * value wins. It takes three launches. `latest` has an entry for each possible position, and needs
 * no clearing beforehand. With no `latest`, the last launch alone compares every pair. */
#include "kernels/common/elements.h"

GS_KERNEL void keep_last(uint phase, global const long *positions, ulong offset, uint count,
                         global uint *latest, ulong position_count, global long *kept) {
    ulong item = item_number();
    if (item >= count)
        return;
    ulong position = positions[offset + item];
    bool is_inside = position < position_count;
    if (phase == 0 && is_inside)
        atomic_xchg(latest + position, 0);
    if (phase == 1 && is_inside)
        atomic_max(latest + position, (uint)item);
    if (phase < 2)
        return;
    bool is_last = is_inside && (!latest || latest[position] == item);
    for (uint later = item + 1; !latest && later < count; later++)
        is_last &= positions[offset + later] != position;
    kept[item] = is_last ? (long)position : -1;
}
