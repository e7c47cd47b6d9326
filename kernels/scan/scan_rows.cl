/* Scans lines whose elements are close together in memory, such as the rows of a row-major matrix.
 *
 * A work-group takes a tile, which is one chunk of a long line, several short lines, or one chunk
 * of a few interleaved lines. One subgroup scans each line. The tile passes through local memory,
 * so that adjacent work-items load and store adjacent elements, while each work-item scans a run of
 * consecutive elements of its line. See common.h for the other terms.
 */
#include "kernels/scan/lookback.h"

#define RUN GS_SCAN_RUN(NUMBER_BYTES, GS_NVIDIA)
#define TILE (RUN * GS_GROUP_SIZE)

/* The one-pass scan handles only chunks of long lines. Its layout is therefore a compile-time
 * constant, which saves registers. */
#ifdef GS_ONE_PASS
#define SUBGROUP_BITS GS_GROUP_BITS
#define ITEM_RUN RUN
#define INTERLEAVED 1
#define PAD_BITS GS_BANK_BITS(NUMBER_BYTES)
#else
#define SUBGROUP_BITS job->subgroup_bits
#define ITEM_RUN job->run
#define INTERLEAVED ((uint)job->source.inner)
#define PAD_BITS job->pad_bits
#endif

/* The index in local memory. Padding keeps the runs from starting in the same bank. */
#define PADDED(i) ((i) + ((i) >> PAD_BITS))

typedef struct {
    ulong outer, chunk;
    uint lines, length; /* the number of lines, and the elements in each */
} tile_extent;

GS_INLINE tile_extent locate_tile(const gs_scan_job *job, uint tile) {
    uint subgroups = GS_GROUP_SIZE >> SUBGROUP_BITS, band = tile / (uint)job->chunks;
    tile_extent extent = {INTERLEAVED > 1 ? band : (ulong)band * subgroups,
                          tile - band * (uint)job->chunks};
    extent.lines = INTERLEAVED > 1 ? INTERLEAVED
                   : subgroups > 1 ? min((ulong)subgroups, job->source.outer - extent.outer)
                                   : 1;
    extent.length = min(job->chunk_length, job->source.length - extent.chunk * job->chunk_length);
    return extent;
}

GS_INLINE long tile_start(const gs_scan_job *job, const gs_lines *lines, tile_extent extent) {
    return lines->offset + (long)extent.outer * lines->outer_stride +
           (long)(extent.chunk * job->chunk_length) * lines->stride;
}

GS_INLINE void load_tile(const gs_scan_job *job, tile_extent extent, global const void *source,
                         local number *values) {
    const gs_lines *lines = &job->source;
    long start = tile_start(job, lines, extent),
         stride = INTERLEAVED > 1 ? lines->inner_stride : lines->stride;
    uint item = get_local_id(0), count = extent.lines * extent.length;
    if (INTERLEAVED == 1 && extent.lines > 1 && lines->outer_stride != extent.length * stride) {
        for (uint i = item; i < count; i += GS_GROUP_SIZE)
            values[PADDED(i)] =
                load(SOURCE, source,
                     start + i / extent.length * lines->outer_stride + i % extent.length * stride);
        return;
    }
    number x[RUN];
    if (count == TILE && stride == 1) {
        GS_UNROLL_VARIANT
        for (int i = 0; i < RUN; i++)
            x[i] = load(SOURCE, source, start + item + i * GS_GROUP_SIZE);
    } else {
        long at = start + item * stride;
        GS_UNROLL_VARIANT
        for (uint i = 0; i < RUN; i++, at += GS_GROUP_SIZE * stride)
            x[i] = load(SOURCE, source, item + i * GS_GROUP_SIZE < count ? at : start);
    }
    GS_UNROLL_VARIANT
    for (uint i = 0; i < RUN; i++)
        values[PADDED(item) + i * PADDED(GS_GROUP_SIZE)] = x[i];
}

/* The tile's lines follow one another in the target, with no gap between them. */
GS_INLINE void store_tile(const gs_scan_job *job, tile_extent extent, global void *target,
                          local const number *values) {
    uint item = get_local_id(0), count = extent.lines * extent.length;
    long stride = INTERLEAVED > 1 ? job->target.inner_stride : job->target.stride;
    long at = tile_start(job, &job->target, extent) + item * stride;
    values += PADDED(item);
#pragma unroll 4
    for (uint i = item; i < count; i += GS_GROUP_SIZE, values += PADDED(GS_GROUP_SIZE)) {
        store(TARGET, target, at, *values);
        at += GS_GROUP_SIZE * stride;
    }
}

/* Element i of this work-item's run. In the one-pass scan, a run contains no padding. */
#ifdef GS_ONE_PASS
#define ELEMENT(i) values[PADDED(first) + (i)]
#else
#define ELEMENT(i) values[PADDED(first + (i)*INTERLEAVED)]
#endif

/* Each work-item totals its run. A scan of those totals, merged with the carry (the total of the
 * line's earlier chunks), gives the state from which it then scans the run. */
GS_INLINE void scan_tile(const gs_scan_job *job, uint tile, global const void *source,
                         global void *target, global void *carries, local number *values,
                         local subgroup_memory *memory) {
    tile_extent extent = locate_tile(job, tile);
    load_tile(job, extent, source, values);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint item = get_local_id(0), subgroup_size = 1 << SUBGROUP_BITS,
         member = item & (subgroup_size - 1);
    uint line = SUBGROUP_BITS < GS_GROUP_BITS ? item >> SUBGROUP_BITS : 0;
    uint first = (INTERLEAVED > 1 ? line : line * extent.length) + member * ITEM_RUN * INTERLEAVED;
    int run =
        line < extent.lines ? min((int)ITEM_RUN, (int)(extent.length - member * ITEM_RUN)) : 0;
    gs_fold_state own_total = gs_empty_state(FOLD);
#pragma unroll 4
    for (int i = 0; i < run; i++)
        own_total = accumulate(job, own_total, ELEMENT(i));
    gs_fold_state state = scan_subgroup(job, own_total, subgroup_size, memory);

#ifdef GS_ONE_PASS
    gs_fold_state carry = look_back(job, carries, tile, extent.chunk,
                                    gs_merge_states(FOLD, state, own_total), memory + 1);
    state = gs_merge_states(FOLD, carry, state);
#else
    global gs_fold_state *carry = (global gs_fold_state *)carries +
                                  (extent.outer * INTERLEAVED + line) * job->chunks + extent.chunk;
    if (job->phase == GS_SCAN_TOTALS && member == subgroup_size - 1 && line < extent.lines)
        *carry = gs_merge_states(FOLD, state, own_total);
    if (job->phase == GS_SCAN_TOTALS)
        run = extent.lines = 0;
    if (job->phase == GS_SCAN_CHUNKS && run > 0)
        state = gs_merge_states(FOLD, *carry, state);
#endif

#pragma unroll 4
    for (int i = 0; i < run; i++)
        ELEMENT(i) = scan_step(job, &state, ELEMENT(i));
    if (job->exclusive && extent.chunk == 0 && member == 0 && run > 0)
        ELEMENT(0) = gs_number_from_word(job->first);
    barrier(CLK_LOCAL_MEM_FENCE);
    store_tile(job, extent, target, values);
}

/* `carries` is the look-back table in a one-pass scan. Otherwise it holds a state for each chunk of
 * each line. */
GS_KERNEL void scan_rows(gs_scan_job argument, global const void *restrict source,
                         global void *restrict target, global void *carries) {
    local number values[TILE + (TILE >> GS_BANK_BITS(NUMBER_BYTES))];
    const gs_scan_job *job = &argument;
#ifdef GS_ONE_PASS
    local subgroup_memory memory[3];
    local uint ticket;
    uint tiles = job->source.outer * job->chunks;
    bool repairs = job->phase == GS_SCAN_REPAIR;
    if (get_local_id(0) == 0)
        ticket = !repairs ? atomic_inc(TICKET(carries)) : *TIMED_OUT(carries) ? 0 : tiles;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint tile = ticket; tile < tiles; tile++) {
        scan_tile(job, tile, source, target, carries, values, memory);
        if (!repairs)
            break;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
#else
    local subgroup_memory memory[1];
    scan_tile(job, get_group_id(0), source, target, carries, values, memory);
#endif
}
