/* Adds the `parts` rows of a matrix of totals, in a fixed order. A work-group takes `width`
 * neighbouring columns, a power of two, and splits their rows among its work-items. */
#include "kernels/common/shape.h"
#include "kernels/math/total.h"

GS_KERNEL void sum_partials(global const total *restrict partials, uint parts, ulong count,
                            uint width, global total *restrict sums) {
    local total shares[GS_GROUP_SIZE];
    uint item = get_local_id(0), ways = GS_GROUP_SIZE / width;
    ulong column = get_group_id(0) * (ulong)width + item % width;

    total sum = to_total(0);
    if (column < count)
        for (uint part = item / width; part < parts; part += ways)
            sum = add_totals(sum, partials[part * count + column]);
    shares[item] = sum;
    for (uint span = GS_GROUP_SIZE / 2; span >= width; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < span)
            shares[item] = add_totals(shares[item], shares[item + span]);
    }
    if (item < width && column < count)
        sums[column] = shares[item];
}
