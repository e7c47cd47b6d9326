/* Copies rows of tiles into a row-major matrix, as gs_scatter_job describes. A work-item takes one
 * value, and neighbouring work-items write neighbouring values. The source's elements are floating
 * point numbers of `size` bytes.
 *
 * Options: GS_SINGLE. */
#include "kernels/absorb/jobs.h"
#include "kernels/design/tiles.h"

GS_KERNEL void scatter_tiles(global const real *restrict source, uint size, uint count,
                             ulong first_row, ulong rows, global const uint *restrict positions,
                             global const uint *restrict columns, global real *restrict target,
                             uint target_rows, uint width) {
    ulong row = get_global_id(0) / count;
    uint column = get_global_id(0) - row * count;
    uint position = row < rows ? positions[first_row + row] : UINT_MAX;
    if (position >= target_rows)
        return;
    ulong at = gs_row_start(row, count) + (ulong)column * GS_TILE_ROWS;
    target[(ulong)position * width + (columns ? columns[column] : column)] =
        size == 2   ? vload_half(at, (global const half *)source)
        : size == 4 ? ((global const float *)source)[at]
                    : source[at];
}
