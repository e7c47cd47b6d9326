/* Scans lines that lie side by side. Each work-item goes down one part of one line, and
 * neighbouring work-items take neighbouring lines.
 *
 * Options: GS_SHORT_LINES, if no line is longer than GS_QUAD. */
#include "kernels/scan/common.h"

#ifdef GS_SHORT_LINES
#undef BATCH
#define BATCH GS_QUAD
#endif

GS_KERNEL void scan_columns(gs_scan_job argument, global const void *restrict source,
                            global void *restrict target, global gs_state *restrict totals) {
    const gs_scan_job *job = &argument;
    ulong item = item_number(), inner = job->source.inner, row = item / inner;
    ulong outer = row / job->parts, part = row - outer * job->parts;
    if (outer >= job->source.outer)
        return;
    ulong line = outer * inner + (item - row * inner), first = part * job->part_length;
    long stride = job->source.stride, left = min(job->part_length, job->source.length - first);
    long from = gs_line_start(&job->source, line) + first * stride;
    long start = gs_line_start(&job->target, line), to = start + first * job->target.stride;

    global gs_state *carry = totals + line * job->parts + part;
    gs_state state = job->phase == GS_SCAN_PARTS ? *carry : gs_empty_state(FOLD);
    for (; left > 0; left -= BATCH, from += BATCH * stride) {
        number x[BATCH];
        int count = min(left, (long)BATCH);
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++)
            x[i] = load(SOURCE, source, i < count ? from + i * stride : from);
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++, to += job->target.stride) {
            if (i >= count)
                break;
            if (job->phase == GS_SCAN_TOTALS)
                state = extend(job, state, x[i]);
            else
                store(TARGET, target, to, scan_step(job, &state, x[i]));
        }
    }
    if (job->phase == GS_SCAN_TOTALS)
        *carry = state;
    else if (job->exclusive && part == 0)
        store(TARGET, target, start, gs_number_from_word(job->first));
}
