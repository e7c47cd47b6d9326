/* Sums each column of a `rows` by `count` matrix of the type `total` (kernels/math/total.h), in a
 * fixed order.
 *
 * A work-group takes `width` adjacent columns, where `width` is a power of two, and divides their
 * rows among its work-items.
 */
#include "kernels/common/launch.h"
#include "kernels/math/total.h"

GS_KERNEL void sum_partials(global const total *restrict partials, uint rows, ulong count,
                            uint width, global total *restrict sums) {
    local total item_sums[GS_GROUP_SIZE];
    uint item = get_local_id(0), items_per_column = GS_GROUP_SIZE / width;
    ulong column = get_group_id(0) * (ulong)width + item % width;

    total sum = to_total(0);
    if (column < count)
        for (uint row = item / width; row < rows; row += items_per_column)
            sum = add_totals(sum, partials[row * count + column]);
    item_sums[item] = sum;
    for (uint offset = GS_GROUP_SIZE / 2; offset >= width; offset /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < offset)
            item_sums[item] = add_totals(item_sums[item], item_sums[item + offset]);
    }
    if (item < width && column < count)
        sums[column] = item_sums[item];
}
