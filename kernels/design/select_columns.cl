/* Copies `count` of a tiled matrix's columns. A tile's column is `words` 32-bit words long, and
 * each work-item copies one of the result's `size` words. */
#include "kernels/common/launch.h"

GS_KERNEL void select_columns(global const uint *restrict x, uint columns, uint words,
                              global const uint *restrict selected, uint count, ulong size,
                              global uint *restrict result) {
    ulong at = get_global_id(0), run = at / words, tile = run / count;
    if (at < size)
        result[at] =
            x[(tile * columns + selected[run - tile * count]) * words + (at - run * words)];
}
