/* Scans lines whose elements lie together. A work-group takes a tile: one part of a long line,
 * several short lines, or one part of a few lines that are woven together. A team of work-items
 * takes each line. The tile passes through local memory, so that neighbouring work-items move
 * neighbouring elements, and yet each scans a run of its own. */
#include "kernels/scan/lookback.h"

#define RUN GS_SCAN_RUN(NUMBER_BYTES, GS_NVIDIA)
#define TILE (RUN * GS_GROUP_SIZE)

/* The one-pass form has only parts of long lines, and needs fewer registers for knowing it. */
#ifdef GS_ONE_PASS
#define TEAM_BITS GS_GROUP_BITS
#define OWN_RUN RUN
#define WOVEN 1
#define PAD_BITS GS_BANK_BITS(NUMBER_BYTES)
#else
#define TEAM_BITS job->team_bits
#define OWN_RUN job->run
#define WOVEN ((uint)job->source.inner)
#define PAD_BITS job->pad_bits
#endif

/* Gaps keep the runs from starting in the same bank. */
#define AT(i) ((i) + ((i) >> PAD_BITS))

typedef struct {
    ulong outer, part;
    uint lines, span; /* and the elements of each */
} tile_place;

GS_INLINE tile_place place_tile(const gs_scan_job *job, uint tile) {
    uint teams = GS_GROUP_SIZE >> TEAM_BITS, band = tile / (uint)job->parts;
    tile_place place = {WOVEN > 1 ? band : (ulong)band * teams, tile - band * (uint)job->parts};
    place.lines = WOVEN > 1   ? WOVEN
                  : teams > 1 ? min((ulong)teams, job->source.outer - place.outer)
                              : 1;
    place.span = min(job->part_length, job->source.length - place.part * job->part_length);
    return place;
}

GS_INLINE long tile_start(const gs_scan_job *job, const gs_lines *lines, tile_place place) {
    return lines->offset + (long)place.outer * lines->outer_stride +
           (long)(place.part * job->part_length) * lines->stride;
}

GS_INLINE void load_tile(const gs_scan_job *job, tile_place place, global const void *source,
                         local number *values) {
    const gs_lines *lines = &job->source;
    long start = tile_start(job, lines, place),
         stride = WOVEN > 1 ? lines->inner_stride : lines->stride;
    uint item = get_local_id(0), count = place.lines * place.span;
    if (WOVEN == 1 && place.lines > 1 && lines->outer_stride != place.span * stride) {
        for (uint i = item; i < count; i += GS_GROUP_SIZE)
            values[AT(i)] =
                load(SOURCE, source,
                     start + i / place.span * lines->outer_stride + i % place.span * stride);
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
        values[AT(item) + i * AT(GS_GROUP_SIZE)] = x[i];
}

/* The target's tile has no gaps. */
GS_INLINE void store_tile(const gs_scan_job *job, tile_place place, global void *target,
                          local const number *values) {
    uint item = get_local_id(0), count = place.lines * place.span;
    long stride = WOVEN > 1 ? job->target.inner_stride : job->target.stride;
    long at = tile_start(job, &job->target, place) + item * stride;
    values += AT(item);
    _Pragma("unroll 4") for (uint i = item; i < count;
                             i += GS_GROUP_SIZE, values += AT(GS_GROUP_SIZE)) {
        store(TARGET, target, at, *values);
        at += GS_GROUP_SIZE * stride;
    }
}

/* Element i of a work-item's run. A whole run of the one-pass form lies between two gaps. */
#ifdef GS_ONE_PASS
#define OWN(i) values[AT(first) + (i)]
#else
#define OWN(i) values[AT(first + (i)*WOVEN)]
#endif

GS_INLINE void scan_tile(const gs_scan_job *job, uint tile, global const void *source,
                         global void *target, global void *carries, local number *values,
                         local team_memory *memory) {
    tile_place place = place_tile(job, tile);
    load_tile(job, place, source, values);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint item = get_local_id(0), team = 1 << TEAM_BITS, member = item & (team - 1);
    uint line = TEAM_BITS < GS_GROUP_BITS ? item >> TEAM_BITS : 0;
    uint first = (WOVEN > 1 ? line : line * place.span) + member * OWN_RUN * WOVEN;
    int run = line < place.lines ? min((int)OWN_RUN, (int)(place.span - member * OWN_RUN)) : 0;
    gs_state own = gs_empty_state(FOLD);
    _Pragma("unroll 4") for (int i = 0; i < run; i++) own = extend(job, own, OWN(i));
    gs_state state = scan_team(job, own, team, memory);

#ifdef GS_ONE_PASS
    gs_state carry =
        look_back(job, carries, tile, place.part, gs_join(FOLD, state, own), memory + 1);
    state = gs_join(FOLD, carry, state);
#else
    global gs_state *carry =
        (global gs_state *)carries + (place.outer * WOVEN + line) * job->parts + place.part;
    if (job->phase == GS_SCAN_TOTALS && member == team - 1 && line < place.lines)
        *carry = gs_join(FOLD, state, own);
    if (job->phase == GS_SCAN_TOTALS)
        run = place.lines = 0;
    if (job->phase == GS_SCAN_PARTS && run > 0)
        state = gs_join(FOLD, *carry, state);
#endif

    _Pragma("unroll 4") for (int i = 0; i < run; i++) OWN(i) = scan_step(job, &state, OWN(i));
    if (job->exclusive && place.part == 0 && member == 0 && run > 0)
        OWN(0) = gs_number_from_word(job->first);
    barrier(CLK_LOCAL_MEM_FENCE);
    store_tile(job, place, target, values);
}

/* `carries` is the board of the one-pass form, or else a state for each part of each line. */
GS_KERNEL void scan_rows(gs_scan_job argument, global const void *restrict source,
                         global void *restrict target, global void *carries) {
    local number values[TILE + (TILE >> GS_BANK_BITS(NUMBER_BYTES))];
    const gs_scan_job *job = &argument;
#ifdef GS_ONE_PASS
    local team_memory memory[3];
    local uint ticket;
    uint tiles = job->source.outer * job->parts;
    bool repairs = job->phase == GS_SCAN_REPAIR;
    if (get_local_id(0) == 0)
        ticket = !repairs ? atomic_inc(TICKET(carries)) : *ALARM(carries) ? 0 : tiles;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint tile = ticket; tile < tiles; tile++) {
        scan_tile(job, tile, source, target, carries, values, memory);
        if (!repairs)
            break;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
#else
    local team_memory memory[1];
    scan_tile(job, get_group_id(0), source, target, carries, values, memory);
#endif
}
