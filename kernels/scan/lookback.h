/* The decoupled look-back of a one-pass scan: how work-groups pass on the totals of their chunks.
 *
 * Each work-group scans one chunk of one line. `tile` numbers the chunks of all the lines, and
 * `chunk` those of one line. A group takes its tile from an atomic ticket counter, so it waits only
 * for groups that have already started. It publishes its chunk's total in a table in global memory.
 * Every GS_GROUP_SIZE-th chunk is a checkpoint, and publishes the total from the start of the line
 * instead. A group merges the totals back to the last checkpoint in a fixed tree, so the result
 * does not depend on timing.
 *
 * The table starts as zeros. Each 64-bit word holds 32 bits of data and its own valid flag, so no
 * memory fence is needed. A wait that times out sets TIMED_OUT and continues, and the repair launch
 * then redoes the scan.
 */
#ifndef GS_KERNELS_SCAN_LOOKBACK_H
#define GS_KERNELS_SCAN_LOOKBACK_H

#include "kernels/scan/common.h"

#define TICKET(table) ((volatile global uint *)(table))
#define TIMED_OUT(table) ((volatile global uint *)(table) + 1)
#define VALID ((ulong)1 << 32)

GS_INLINE void publish(const gs_scan_job *job, volatile global ulong *table, ulong tile,
                       gs_fold_state state) {
    packed_state packed = pack(job, state);
    GS_UNROLL
    for (int i = 0; i < GS_LOOKBACK_WORDS; i++)
        if (i < WORDS)
            table[GS_LOOKBACK_HEADER_WORDS + tile * WORDS + i] = VALID | packed.word[i];
}

/* Polls until the tile's total has been published, or the wait times out. */
GS_INLINE gs_fold_state wait_for_total(const gs_scan_job *job, volatile global ulong *table,
                                       ulong tile) {
    packed_state packed = {{0, 0, 0, 0}};
    uint polls = job->phase == GS_SCAN_REPAIR ? 1 : job->max_polls;
    for (uint poll = 0; poll < polls; poll++) {
        ulong valid = VALID;
        GS_UNROLL
        for (int i = 0; i < GS_LOOKBACK_WORDS; i++)
            if (i < WORDS) {
                ulong word = table[GS_LOOKBACK_HEADER_WORDS + tile * WORDS + i];
                packed.word[i] = (uint)word;
                valid &= word;
            }
        if (valid)
            return unpack(job, packed);
    }
    *TIMED_OUT(table) = 1;
    return gs_empty_state(FOLD);
}

/* Returns the total of the earlier chunks of the line. Every work-item of the group must call it.
 * Only the last work-item's `own_total`, the total of this chunk, is used. */
GS_INLINE gs_fold_state look_back(const gs_scan_job *job, volatile global ulong *table, ulong tile,
                                  ulong chunk, gs_fold_state own_total,
                                  local subgroup_memory *memory) {
    uint item = get_local_id(0), earlier = chunk % GS_GROUP_SIZE;
    bool is_last_item = item == GS_GROUP_SIZE - 1, is_checkpoint = earlier == GS_GROUP_SIZE - 1;
    if (is_last_item && !is_checkpoint)
        publish(job, table, tile, own_total);
    gs_fold_state published = gs_empty_state(FOLD);
    if (item <= earlier && (item > 0 || chunk >= GS_GROUP_SIZE))
        published = wait_for_total(job, table, tile - earlier - 1 + item);
    gs_fold_state prefix = scan_subgroup(job, published, GS_GROUP_SIZE, &memory[0]);
    if (is_last_item) {
        prefix = gs_merge_states(FOLD, prefix, published);
        if (is_checkpoint)
            publish(job, table, tile, gs_merge_states(FOLD, prefix, own_total));
        store_shared(job, &memory[1], 0, prefix);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return load_shared(job, &memory[1], 0);
}

#endif
