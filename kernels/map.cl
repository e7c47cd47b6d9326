/* An elementwise operation. Each work-item takes four elements of one line: as a vector where the
 * layout allows, and otherwise so spaced that neighbouring work-items read neighbouring elements.
 * The target may be one of the inputs. */
#include "kernels/elements.h"
#include "kernels/math/evaluate.h"

#define DTYPE(array) GS_READ_TRAIT(job, GS_TRAIT_MAP_DTYPES + (array))

GS_KERNEL void map(gs_map_job job, global void *target, global const void *x, global const void *y,
                   global const void *z, global const void *w) {
    ulong item = item_number(), woven = item >> job.weave_bits;
    ulong band = job.walk.axes > 1 ? woven / job.quads : 0, quad = woven - band * job.quads;
    ulong line = (band << job.weave_bits) + (item - (woven << job.weave_bits));
    if (line >= job.lines || quad >= job.quads)
        return;
    long start[GS_WALK_ARRAYS], length = job.walk.extent[0];
    gs_walk_to_line(&job.walk, line, GS_WALK_ARRAYS, start);
    long first = job.consecutive ? GS_QUAD * quad : quad, step = job.consecutive ? 1 : job.quads;
    bool whole = first + (GS_QUAD - 1) * step < length;

    global const void *inputs[GS_MOST_INPUTS] = {x, y, z, w};
    number values[GS_MOST_INPUTS][GS_QUAD];
    GS_UNROLL for (int k = 0; k < GS_MOST_INPUTS; k++)
        GS_UNROLL for (int i = 0; i < GS_QUAD; i++)
            values[k][i] = gs_number_from_word(job.constants[k]);
    if (whole && job.inputs_aligned) {
        GS_UNROLL for (int k = 0; k < GS_MOST_INPUTS; k++)
            if (DTYPE(1 + k) != GS_NO_DTYPE)
                load_quad(DTYPE(1 + k), inputs[k], start[1 + k] + first, values[k]);
    } else {
        /* Past the end, the first element is read again: a branch would make each load wait. */
        GS_UNROLL_VARIANT for (int i = 0; i < GS_QUAD; i++) {
            long place = first + i * step < length ? first + i * step : first;
            GS_UNROLL for (int k = 0; k < GS_MOST_INPUTS; k++)
                if (DTYPE(1 + k) != GS_NO_DTYPE)
                    values[k][i] = load(DTYPE(1 + k), inputs[k], start[1 + k] + place * job.walk.stride[1 + k][0]);
        }
    }

    number results[GS_QUAD];
    GS_UNROLL_VARIANT for (int i = 0; i < GS_QUAD; i++)
        results[i] = gs_evaluate(GS_READ_TRAIT(job, GS_TRAIT_OPERATION), values[0][i], values[1][i],
                                 values[2][i], values[3][i]);

    if (whole && job.target_aligned) {
        store_quad(DTYPE(0), target, start[0] + first, results);
    } else {
        GS_UNROLL_VARIANT for (int i = 0; i < GS_QUAD; i++)
            if (first + i * step < length)
                store(DTYPE(0), target, start[0] + (first + i * step) * job.walk.stride[0][0], results[i]);
    }
}
