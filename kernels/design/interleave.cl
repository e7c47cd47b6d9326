/* Writes `count` weighted columns of [1 X] in row-major order, as csrc/design/interleave.h
 * describes. Each work-item writes one of the `size` entries.
 *
 * Options: those of storage.h. */
#include "kernels/common/launch.h"
#include "kernels/glm/storage.h"

GS_KERNEL void interleave(global const stored *restrict x, uint columns,
                          global const real *restrict weights, uint first, uint count,
                          uint is_squared, ulong size, global real *restrict rows) {
    ulong at = get_global_id(0), row = at / count;
    if (at >= size)
        return;
    real entry = design_entry(x + gs_row_start(row, columns), first + (at - row * count), columns);
    rows[at] = (weights ? weights[row] : 1) * entry * (is_squared ? entry : 1);
}
