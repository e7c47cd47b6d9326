/* Applies an elementwise operation. The target may be one of the inputs.
 *
 * Each work-item handles a few elements of one line, a 1-D slice along the innermost axis. If the
 * arrays are aligned, it loads quads of four consecutive elements. It also takes quads if an input
 * is transposed. Otherwise its elements are spaced so that adjacent work-items read adjacent
 * elements. A band is a set of 2^interleave_bits lines that adjacent work-items alternate among.
 */
#include "kernels/common/elements.h"
#include "kernels/math/evaluate.h"

#define DTYPE(array) GS_READ_TRAIT(job, GS_TRAIT_MAP_DTYPES + (array))
#define PER_ITEM GS_MAP_ELEMENTS_PER_ITEM(GS_SINGLE || GS_INTEGER)

/* The index, within the line, of this work-item's element i. */
#define INDEX(i) (first + (i) % GS_QUAD * step + (i) / GS_QUAD * GS_QUAD * (long)job.items)

GS_KERNEL void map(gs_map_job job, global void *target, global const void *x, global const void *y,
                   global const void *z, global const void *w) {
    ulong item_in_bands = item_number() >> job.interleave_bits;
    ulong band = job.iter.axes > 1 ? item_in_bands / job.items : 0,
          item = item_in_bands - band * job.items;
    ulong line =
        (band << job.interleave_bits) + (item_number() - (item_in_bands << job.interleave_bits));
    if (line >= job.lines || item >= job.items)
        return;
    long start[GS_NDITER_ARRAYS], length = job.iter.extent[0];
    gs_nditer_line_offsets(&job.iter, line, GS_NDITER_ARRAYS, start);
    long first = job.consecutive ? GS_QUAD * item : item, step = job.consecutive ? 1 : job.items;
    bool is_full = INDEX(PER_ITEM - 1) < length;

    global const void *inputs[GS_MAX_INPUTS] = {x, y, z, w};
    number values[GS_MAX_INPUTS][PER_ITEM];
    GS_UNROLL
    for (int k = 0; k < GS_MAX_INPUTS; k++)
        GS_UNROLL_VARIANT
    for (int i = 0; i < PER_ITEM; i++)
        values[k][i] = gs_number_from_word(job.constants[k]);
    if (is_full && job.inputs_aligned) {
        GS_UNROLL_VARIANT
        for (int i = 0; i < PER_ITEM; i += GS_QUAD)
            GS_UNROLL
        for (int k = 0; k < GS_MAX_INPUTS; k++)
            if (DTYPE(1 + k) != GS_NO_DTYPE)
                load_quad(DTYPE(1 + k), inputs[k], start[1 + k] + INDEX(i), values[k] + i);
    } else {
        /* Past the end of the line, reread this work-item's first element. A branch would serialise
         * the loads. */
        GS_UNROLL_VARIANT
        for (int i = 0; i < PER_ITEM; i++) {
            long index = INDEX(i) < length ? INDEX(i) : first;
            GS_UNROLL
            for (int k = 0; k < GS_MAX_INPUTS; k++)
                if (DTYPE(1 + k) != GS_NO_DTYPE)
                    values[k][i] = load(DTYPE(1 + k), inputs[k],
                                        start[1 + k] + index * job.iter.stride[1 + k][0]);
        }
    }

    number results[PER_ITEM];
    GS_UNROLL_VARIANT
    for (int i = 0; i < PER_ITEM; i++)
        results[i] = gs_evaluate(GS_READ_TRAIT(job, GS_TRAIT_OPERATION), values[0][i], values[1][i],
                                 values[2][i], values[3][i]);

    if (is_full && job.target_aligned) {
        GS_UNROLL_VARIANT
        for (int i = 0; i < PER_ITEM; i += GS_QUAD)
            store_quad(DTYPE(0), target, start[0] + INDEX(i), results + i);
    } else {
        GS_UNROLL_VARIANT
        for (int i = 0; i < PER_ITEM; i++)
            if (INDEX(i) < length)
                store(DTYPE(0), target, start[0] + INDEX(i) * job.iter.stride[0][0], results[i]);
    }
}
