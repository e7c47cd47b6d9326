/* Scans lines whose elements lie together. A work-group takes a tile: one part of a long line, or
 * several short lines. The tile passes through local memory, so that neighbouring work-items move
 * neighbouring elements, and yet each scans a run of its own. */
#include "kernels/scan_board.h"

#define RUN GS_SCAN_RUN(GS_SINGLE ? 4 : 8, GS_NVIDIA)
#define TILE (RUN * GS_GROUP_SIZE)

/* Gaps keep runs of an even length from starting in the same bank. */
#define AT(i) ((i) + ((i) >> job->pad_bits))

typedef struct {
    ulong line, part;
    uint span, count; /* elements of each line, and in all */
} tile_place;

GS_INLINE tile_place place_tile(const gs_scan_job *job, uint tile) {
    uint teams = GS_GROUP_SIZE >> job->team_bits, band = tile / (uint)job->parts;
    tile_place place = {(ulong)band * teams, tile - band * (uint)job->parts};
    place.span = min(job->part_length, job->source.length - place.part * job->part_length);
    place.count = place.span * (uint)min((ulong)teams, job->source.outer - place.line);
    return place;
}

GS_INLINE long tile_start(const gs_scan_job *job, const gs_lines *lines, tile_place place) {
    return lines->offset + (long)place.line * lines->outer_stride +
           (long)(place.part * job->part_length) * lines->stride;
}

GS_INLINE void load_tile(const gs_scan_job *job, tile_place place, global const void *source,
                         local number *values) {
    const gs_lines *lines = &job->source;
    long start = tile_start(job, lines, place), stride = lines->stride;
    uint item = get_local_id(0);
    if (place.count > place.span && lines->outer_stride != place.span * stride) {
        for (uint i = item; i < place.count; i += GS_GROUP_SIZE)
            values[AT(i)] = load(SOURCE, source, start + i / place.span * lines->outer_stride + i % place.span * stride);
        return;
    }
    number x[RUN];
    long at = start + item * stride;
    GS_UNROLL_VARIANT for (uint i = 0; i < RUN; i++, at += GS_GROUP_SIZE * stride)
        x[i] = load(SOURCE, source, item + i * GS_GROUP_SIZE < place.count ? at : start);
    GS_UNROLL_VARIANT for (uint i = 0; i < RUN; i++)
        values[AT(item + i * GS_GROUP_SIZE)] = x[i];
}

/* The target's lines follow one another without gaps. */
GS_INLINE void store_tile(const gs_scan_job *job, tile_place place, global void *target,
                          local const number *values) {
    long stride = job->target.stride;
    long at = tile_start(job, &job->target, place) + get_local_id(0) * stride;
    _Pragma("unroll 4")
    for (uint i = get_local_id(0); i < place.count; i += GS_GROUP_SIZE, at += GS_GROUP_SIZE * stride)
        store(TARGET, target, at, values[AT(i)]);
}

GS_INLINE void scan_tile(const gs_scan_job *job, uint tile, global const void *source,
                         global void *target, global void *carries, local number *values,
                         local team_memory *memory) {
    tile_place place = place_tile(job, tile);
    load_tile(job, place, source, values);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint item = get_local_id(0), team = 1 << job->team_bits, member = item & (team - 1);
    uint line_start = (item >> job->team_bits) * place.span, first = line_start + member * job->run;
    uint end = min(min(first + job->run, line_start + place.span), place.count);
    gs_state own = gs_empty_state(FOLD);
    _Pragma("unroll 4")
    for (uint i = first; i < end; i++)
        own = extend(job, own, values[AT(i)]);
    gs_state state = scan_team(job, own, team, memory);

#ifdef GS_ONE_PASS
    gs_state carry = look_back(job, carries, tile, place.part, gs_join(FOLD, state, own), memory + 1);
    state = gs_join(FOLD, carry, state);
#else
    global gs_state *totals = carries;
    if (job->phase == GS_SCAN_TOTALS && item == GS_GROUP_SIZE - 1)
        totals[tile] = gs_join(FOLD, state, own);
    if (job->phase == GS_SCAN_TOTALS)
        end = place.count = 0;
    if (job->phase == GS_SCAN_PARTS)
        state = gs_join(FOLD, totals[tile], state);
#endif

    _Pragma("unroll 4")
    for (uint i = first; i < end; i++)
        values[AT(i)] = scan_step(job, &state, values[AT(i)]);
    if (job->exclusive && place.part == 0 && member == 0 && first < end)
        values[AT(first)] = gs_number_from_word(job->first);
    barrier(CLK_LOCAL_MEM_FENCE);
    store_tile(job, place, target, values);
}

/* `carries` is the board of the one-pass form, or else a state for each tile. */
GS_KERNEL void scan_rows(gs_scan_job argument, global const void *restrict source,
                         global void *restrict target, global void *carries) {
    local number values[TILE + TILE / 16];
    const gs_scan_job *job = &argument;
#ifdef GS_ONE_PASS
    local team_memory memory[3];
    local uint ticket;
    uint tiles = job->source.outer * job->parts;
    bool repairs = job->phase == GS_SCAN_REPAIR;
    if (get_local_id(0) == 0)
        ticket = !repairs ? atomic_inc(TICKET(carries)) : *ALARM(carries) ? 0 : tiles;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint tile = ticket, end = repairs ? tiles : tile + 1; tile < end; tile++) {
        scan_tile(job, tile, source, target, carries, values, memory);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
#else
    local team_memory memory[1];
    scan_tile(job, get_group_id(0), source, target, carries, values, memory);
#endif
}
