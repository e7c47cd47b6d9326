/* One pass of a stable radix sort, by the digit of the keys from bit `shift` on. A key above
 * `max_key` counts as that. A work-item takes a run of consecutive keys.
 *
 * It is launched twice. With no `next_keys`, it counts each work-group's keys of each digit, into
 * places[digit, group]. The host turns those counts into the first place of each. The second launch
 * then moves the keys there, with their `order`, or with their positions if that is null. */
#include "kernels/absorb/index_map.h"

#define PADDED_GROUP (GS_GROUP_SIZE + 2) /* so that the digits' counts lie in different banks */

GS_KERNEL void sort_digit(global const uint *restrict keys, global const uint *restrict order,
                          uint count, uint max_key, uint shift, global uint *restrict places,
                          global uint *restrict next_keys, global uint *restrict next_order) {
    local ushort counts[GS_DIGITS][PADDED_GROUP];
    uint item = get_local_id(0), group = get_group_id(0), groups = get_num_groups(0);
    ulong first = (ulong)get_global_id(0) * GS_SORTED_RUN;
    ulong end = min(first + GS_SORTED_RUN, (ulong)count);
    for (uint digit = 0; digit < GS_DIGITS; digit++)
        counts[digit][item] = 0;
    for (ulong i = first; i < end; i++)
        counts[(min(keys[i], max_key) >> shift) % GS_DIGITS][item]++;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item < GS_DIGITS) {
        uint before = 0;
        for (uint other = 0; other < GS_GROUP_SIZE; other++) {
            uint own = counts[item][other];
            counts[item][other] = before;
            before += own;
        }
        if (!next_keys)
            places[item * groups + group] = before;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (ulong i = first; next_keys && i < end; i++) {
        uint key = min(keys[i], max_key), digit = (key >> shift) % GS_DIGITS;
        uint place = places[digit * groups + group] + counts[digit][item]++;
        next_keys[place] = key;
        next_order[place] = order ? order[i] : i;
    }
}
