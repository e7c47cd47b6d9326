/* Computes the products of one term's levels with the earlier levels, as gs_cross_term in
 * csrc/design/term_sums.h describes.
 *
 * A piece is some of the rows of one level, and has its own row of `width` partial sums. Its
 * `lanes` work-items go through those rows in order. Each adds to the sums of different factors, or
 * of different sparse entries, so no two write to one place at once.
 *
 * `boundaries` has the `pieces` + 1 boundaries of the pieces, and then each piece's level.
 *
 * Options: GS_SINGLE, and GS_SPARSE if the term is the sparse one. */
#include "kernels/common/launch.h"
#include "kernels/design/term_rows.h"
#include "kernels/math/total.h"

GS_INLINE void add_to(global total *sum, real term) {
    *sum = add_real(*sum, term);
}

GS_KERNEL void cross_term(GS_TERM_PARAMETERS, global const uint *restrict sorted_rows,
                          global const real *restrict sorted_values, uint first_valued,
                          global const real *restrict weights, uint term,
                          global const uint *restrict boundaries, uint pieces, uint lanes,
                          uint width, global total *partials) {
    gs_term_rows z = GS_TERM_ROWS;
    uint group_pieces = GS_GROUP_SIZE / lanes, first_piece = get_group_id(0) * group_pieces;
    uint piece = first_piece + get_local_id(0) / lanes, lane = get_local_id(0) % lanes;
    uint first = boundaries[min(piece, pieces)], end = boundaries[min(piece + 1, pieces)];
    global total *sums = partials + (ulong)min(piece, pieces - 1) * width;

    uint end_piece = min(first_piece + group_pieces, pieces);
    for (ulong at = (ulong)first_piece * width + get_local_id(0); at < (ulong)end_piece * width;
         at += GS_GROUP_SIZE)
        partials[at] = to_total(0);
    barrier(CLK_GLOBAL_MEM_FENCE);

    /* Two sparse rows may give one sum to different work-items, so a barrier separates the rows.
     * All the work-group's pieces must then take as many steps as its longest. */
    uint level = boundaries[pieces + 1 + min(piece, pieces - 1)];
    uint steps = GS_SPARSE ? 0 : end - first;
    for (uint other = first_piece; GS_SPARSE && other < end_piece; other++)
        steps = max(steps, boundaries[other + 1] - boundaries[other]);

    total diagonal = to_total(0);
    for (uint step = 0; step < steps; step++) {
        uint entry = first + step;
        if (entry < end) {
            ulong row = sorted_rows[entry];
            real value = term < plain_count ? 1 : sorted_values[entry - first_valued];
            real product = weights[row] * value;
            diagonal = add_real(diagonal, product * value);
            for (uint factor = lane; factor < term; factor += lanes)
                add_to(sums + codes[gs_code_index(z, row, factor)],
                       product * gs_factor_value(z, row, factor));
#if GS_SPARSE
            for (uint k = row_starts[row] + lane; k < row_starts[row + 1] && indices[k] <= level;
                 k += lanes)
                add_to(sums + indices[k], product * sparse_values[k]);
#endif
        }
#if GS_SPARSE
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    }
    if (!GS_SPARSE && piece < pieces && lane == 0)
        sums[width - 1] = diagonal;
}
