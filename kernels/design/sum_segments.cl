/* One stage of the sums of csrc/design/segments.h. A work-item sums one column of one piece, so
 * neighbouring work-items read neighbouring values of a row. The first stage reads values of the
 * type `real`. A later stage reads the totals of the stage before.
 *
 * Options: GS_SINGLE. */
#include "kernels/common/launch.h"
#include "kernels/math/total.h"

#define AT_ONCE 8 /* loads that are issued together */

GS_KERNEL void sum_segments(global const real *restrict source, uint has_totals, uint width,
                            global const uint *restrict indices,
                            global const real *restrict factors, uint first_factor,
                            uint squares_factors, global const uint *restrict starts, ulong pieces,
                            global total *restrict sums, ulong first_sum) {
    ulong piece = get_global_id(0) / width;
    uint column = get_global_id(0) - piece * width;
    if (piece >= pieces)
        return;

    uint first = starts[piece], end = starts[piece + 1];
    bool has_factors = factors && first >= first_factor;
    total sum = to_total(0);
    for (uint start = first; !has_totals && start < end; start += AT_ONCE) {
        real terms[AT_ONCE];
        GS_UNROLL
        for (uint i = 0; i < AT_ONCE; i++) {
            uint entry = min(start + i, end - 1);
            real factor = has_factors ? factors[entry - first_factor] : 1;
            terms[i] = source[(ulong)(indices ? indices[entry] : entry) * width + column] * factor *
                       (squares_factors ? factor : 1);
        }
        GS_UNROLL
        for (uint i = 0; i < AT_ONCE; i++)
            sum = add_real(sum, start + i < end ? terms[i] : 0);
    }
    for (uint entry = first; has_totals && entry < end; entry++)
        sum = add_totals(sum, ((global const total *)source)[(ulong)entry * width + column]);
    sums[first_sum * width + get_global_id(0)] = sum;
}
