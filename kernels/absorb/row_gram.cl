/* Computes partial sums of X'WX for a row-major X, over the rows from `first` up to `end`. A
 * work-group takes one square of the result, and one slab: every so many steps of rows. A work-item
 * takes one entry. Squares above the diagonal are left at 0. Unless `first` is 0, the sums are
 * added to those in `partials`.
 *
 * Options: GS_SINGLE. */
#include "kernels/absorb/jobs.h"
#include "kernels/math/total.h"

GS_KERNEL void row_gram(global const real *restrict x, global const real *restrict weights,
                        ulong first, ulong end, uint width, global total *restrict partials) {
    local real weighted[GS_GRAM_STEP][GS_GRAM_EDGE], plain[GS_GRAM_STEP][GS_GRAM_EDGE];
    uint across = (width + GS_GRAM_EDGE - 1) / GS_GRAM_EDGE, squares = across * across;
    uint slab = get_group_id(0) / squares, slabs = get_num_groups(0) / squares;
    uint top = get_group_id(0) % squares / across * GS_GRAM_EDGE;
    uint left = get_group_id(0) % across * GS_GRAM_EDGE;
    uint i = get_local_id(0) / GS_GRAM_EDGE, j = get_local_id(0) % GS_GRAM_EDGE;
    ulong last = left <= top ? end : 0;

    total sum = to_total(0);
    for (ulong start = first + slab * GS_GRAM_STEP; start < last; start += slabs * GS_GRAM_STEP) {
        GS_UNROLL
        for (uint k = 0; k < GS_GRAM_STEP; k += GS_GRAM_EDGE) {
            ulong row = min(start + k + i, end - 1);
            real weight = start + k + i >= end ? 0 : weights ? weights[row] : 1;
            weighted[k + i][j] = weight * x[row * width + min(top + j, width - 1)];
            plain[k + i][j] = x[row * width + min(left + j, width - 1)];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        real products = 0;
        for (uint k = 0; k < GS_GRAM_STEP; k++)
            products += weighted[k][i] * plain[k][j];
        sum = add_real(sum, products);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (top + i < width && left + j < width) {
        ulong at = ((ulong)slab * width + top + i) * width + left + j;
        partials[at] = first > 0 ? add_totals(partials[at], sum) : sum;
    }
}
