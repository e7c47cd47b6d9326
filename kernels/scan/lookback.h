/* How the work-groups of a one-pass scan tell each other their totals.
 *
 * Parts are handed out by ticket, so a group waits only for groups that have started. Each part
 * posts its own total on the board, except that every GS_GROUP_SIZE-th posts the total from the
 * line's start. A part joins the posts back to the last such one, in a fixed tree, so the bits do
 * not depend on timing.
 *
 * The board starts as zeros. Each 64-bit word carries 32 bits and its own mark, so no fence is
 * needed. A wait that runs out raises the alarm and goes on; the repair launch then does it over.
 */
#ifndef GS_KERNELS_SCAN_LOOKBACK_H
#define GS_KERNELS_SCAN_LOOKBACK_H

#include "kernels/scan/common.h"

#define TICKET(board) ((volatile global uint *)(board))
#define ALARM(board) ((volatile global uint *)(board) + 1)
#define MARK ((ulong)1 << 32)

GS_INLINE void post(const gs_scan_job *job, volatile global ulong *board, ulong tile,
                    gs_state state) {
    packed_state packed = pack(job, state);
    GS_UNROLL
    for (int i = 0; i < GS_BOARD_WORDS; i++)
        if (i < WORDS)
            board[GS_BOARD_HEADER + tile * WORDS + i] = MARK | packed.word[i];
}

GS_INLINE gs_state await(const gs_scan_job *job, volatile global ulong *board, ulong tile) {
    packed_state packed = {{0, 0, 0, 0}};
    uint polls = job->phase == GS_SCAN_REPAIR ? 1 : job->patience;
    for (uint poll = 0; poll < polls; poll++) {
        ulong marks = MARK;
        GS_UNROLL
        for (int i = 0; i < GS_BOARD_WORDS; i++)
            if (i < WORDS) {
                ulong word = board[GS_BOARD_HEADER + tile * WORDS + i];
                packed.word[i] = (uint)word;
                marks &= word;
            }
        if (marks)
            return unpack(job, packed);
    }
    *ALARM(board) = 1;
    return gs_empty_state(FOLD);
}

/* The total of the line's earlier parts. The whole group calls this; its last work-item brings the
 * part's own total. */
GS_INLINE gs_state look_back(const gs_scan_job *job, volatile global ulong *board, ulong tile,
                             ulong part, gs_state own, local team_memory *memory) {
    uint item = get_local_id(0), earlier = part % GS_GROUP_SIZE;
    bool is_last_item = item == GS_GROUP_SIZE - 1, closes_block = earlier == GS_GROUP_SIZE - 1;
    if (is_last_item && !closes_block)
        post(job, board, tile, own);
    gs_state seen = gs_empty_state(FOLD);
    if (item <= earlier && (item > 0 || part >= GS_GROUP_SIZE))
        seen = await(job, board, tile - earlier - 1 + item);
    gs_state before = scan_team(job, seen, GS_GROUP_SIZE, &memory[0]);
    if (is_last_item) {
        before = gs_join(FOLD, before, seen);
        if (closes_block)
            post(job, board, tile, gs_join(FOLD, before, own));
        share(job, &memory[1], 0, before);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared_state(job, &memory[1], 0);
}

#endif
