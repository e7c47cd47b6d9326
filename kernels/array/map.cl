/* An elementwise operation. Each work-item takes a few elements of one line: as vectors where the
 * layout allows, and otherwise so spaced that neighbouring work-items read neighbouring elements.
 * The target may be one of the inputs. */
#include "kernels/common/elements.h"
#include "kernels/math/evaluate.h"

#define DTYPE(array) GS_READ_TRAIT(job, GS_TRAIT_MAP_DTYPES + (array))
#define SHARE GS_MAP_SHARE(GS_SINGLE || GS_INTEGER)

/* Where in the line a work-item has its element i. */
#define PLACE(i) (first + (i) % GS_QUAD * step + (i) / GS_QUAD * GS_QUAD * (long)job.items)

GS_KERNEL void map(gs_map_job job, global void *target, global const void *x, global const void *y,
                   global const void *z, global const void *w) {
    ulong woven = item_number() >> job.weave_bits;
    ulong band = job.walk.axes > 1 ? woven / job.items : 0, item = woven - band * job.items;
    ulong line = (band << job.weave_bits) + (item_number() - (woven << job.weave_bits));
    if (line >= job.lines || item >= job.items)
        return;
    long start[GS_WALK_ARRAYS], length = job.walk.extent[0];
    gs_walk_to_line(&job.walk, line, GS_WALK_ARRAYS, start);
    long first = job.consecutive ? GS_QUAD * item : item, step = job.consecutive ? 1 : job.items;
    bool whole = PLACE(SHARE - 1) < length;

    global const void *inputs[GS_MAX_INPUTS] = {x, y, z, w};
    number values[GS_MAX_INPUTS][SHARE];
    GS_UNROLL
    for (int k = 0; k < GS_MAX_INPUTS; k++)
        GS_UNROLL_VARIANT
    for (int i = 0; i < SHARE; i++)
        values[k][i] = gs_number_from_word(job.constants[k]);
    if (whole && job.inputs_aligned) {
        GS_UNROLL_VARIANT
        for (int i = 0; i < SHARE; i += GS_QUAD)
            GS_UNROLL
        for (int k = 0; k < GS_MAX_INPUTS; k++)
            if (DTYPE(1 + k) != GS_NO_DTYPE)
                load_quad(DTYPE(1 + k), inputs[k], start[1 + k] + PLACE(i), values[k] + i);
    } else {
        /* Past the end, the first element is read again: a branch would make each load wait. */
        GS_UNROLL_VARIANT
        for (int i = 0; i < SHARE; i++) {
            long place = PLACE(i) < length ? PLACE(i) : first;
            GS_UNROLL
            for (int k = 0; k < GS_MAX_INPUTS; k++)
                if (DTYPE(1 + k) != GS_NO_DTYPE)
                    values[k][i] = load(DTYPE(1 + k), inputs[k],
                                        start[1 + k] + place * job.walk.stride[1 + k][0]);
        }
    }

    number results[SHARE];
    GS_UNROLL_VARIANT
    for (int i = 0; i < SHARE; i++)
        results[i] = gs_evaluate(GS_READ_TRAIT(job, GS_TRAIT_OPERATION), values[0][i], values[1][i],
                                 values[2][i], values[3][i]);

    if (whole && job.target_aligned) {
        GS_UNROLL_VARIANT
        for (int i = 0; i < SHARE; i += GS_QUAD)
            store_quad(DTYPE(0), target, start[0] + PLACE(i), results + i);
    } else {
        GS_UNROLL_VARIANT
        for (int i = 0; i < SHARE; i++)
            if (PLACE(i) < length)
                store(DTYPE(0), target, start[0] + PLACE(i) * job.walk.stride[0][0], results[i]);
    }
}
