/* Scans lines that are interleaved in memory, such as the columns of a row-major matrix. Each
 * work-item scans one chunk of one line, and adjacent work-items take adjacent lines.
 *
 * Define GS_SHORT_LINES if no line is longer than GS_QUAD.
 */
#include "kernels/scan/common.h"

#ifdef GS_SHORT_LINES
#undef BATCH
#define BATCH GS_QUAD
#endif

GS_KERNEL void scan_columns(gs_scan_job argument, global const void *restrict source,
                            global void *restrict target, global gs_fold_state *restrict totals) {
    const gs_scan_job *job = &argument;
    ulong item = item_number(), inner = job->source.inner, row = item / inner;
    ulong outer = row / job->chunks, chunk = row - outer * job->chunks;
    if (outer >= job->source.outer)
        return;
    ulong line = outer * inner + (item - row * inner), first = chunk * job->chunk_length;
    long stride = job->source.stride,
         remaining = min(job->chunk_length, job->source.length - first);
    long from = gs_line_start(&job->source, line) + first * stride;
    long start = gs_line_start(&job->target, line), to = start + first * job->target.stride;

    global gs_fold_state *carry = totals + line * job->chunks + chunk;
    gs_fold_state state = job->phase == GS_SCAN_CHUNKS ? *carry : gs_empty_state(FOLD);
    for (; remaining > 0; remaining -= BATCH, from += BATCH * stride) {
        number x[BATCH];
        int count = min(remaining, (long)BATCH);
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++)
            x[i] = load(SOURCE, source, i < count ? from + i * stride : from);
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++, to += job->target.stride) {
            if (i >= count)
                break;
            if (job->phase == GS_SCAN_TOTALS)
                state = accumulate(job, state, x[i]);
            else
                store(TARGET, target, to, scan_step(job, &state, x[i]));
        }
    }
    if (job->phase == GS_SCAN_TOTALS)
        *carry = state;
    else if (job->exclusive && chunk == 0)
        store(TARGET, target, start, gs_number_from_word(job->first));
}
