/* The general product on NVIDIA's tensor cores. A work-group takes a tile of HEIGHT by WIDTH, with
 * its eight warps in WARPS_DOWN rows. STAGES slabs of DEPTH are in local memory or on their way,
 * and a warp reads its next fragments while it multiplies the last. */
#include "kernels/linalg/tensor.h"

#define WARP_HEIGHT (HEIGHT / WARPS_DOWN)
#define WARP_WIDTH (WIDTH * WARPS_DOWN / 8)
#define DOWN (WARP_HEIGHT / 16)
#define ACROSS (WARP_WIDTH / 16)
#define STEPS (DEPTH / STEP)

#define LEFT_BYTES (HEIGHT * DEPTH * BYTES)
#define STAGE_BYTES ((HEIGHT + WIDTH) * DEPTH * BYTES)

/* The bytes of one copy. Only float64 may be unaligned. */
#define UNIT (ALIGNED ? 16 : 8)
#define COPIES(side) ((side)*DEPTH * BYTES / UNIT / GS_GROUP_SIZE)

/* A work-item's part in copying an operand: the same unit of every so many lines. */
typedef struct {
    global const char *source;
    long pitch;
    uint line, byte;
    int rows;
} copier;

GS_INLINE uint units_in_line(uint side, bool along) {
    return CHUNKS(side, along) * 16 / UNIT;
}

GS_INLINE copier make_copier(global const char *data, long start, const gs_layout *layout,
                             uint side, bool along, int rows) {
    uint item = get_local_id(0), units = units_in_line(side, along);
    copier own = {data + start * BYTES, (along ? layout->row_step : layout->column_step) * BYTES,
                  item / units, item % units * UNIT, rows};
    own.source += own.line * own.pitch + own.byte;
    return own;
}

/* Starts every `shares`th copy of a slab, from number `share`. `depth` is what is left of it. */
GS_INLINE void copy_slab(copier *own, uint slab, uint side, bool along, int depth, int share,
                         int shares) {
    uint spacing = GS_GROUP_SIZE / units_in_line(side, along);
    int length = along ? min(depth, DEPTH) : own->rows, lines = along ? own->rows : depth;
    uint bytes = clamp(length * BYTES - (int)own->byte, 0, UNIT);
    GS_UNROLL
    for (int i = 0; i < COPIES(side); i++) {
        uint line = own->line + i * spacing, chunks = CHUNKS(side, along);
        uint turned = own->line + i * spacing % 8; /* the permutation repeats every eight lines */
        uint address = chunk_address(turned, own->byte / 16, chunks, along) +
                       i * spacing / 8 * 8 * 16 * chunks + own->byte % 16;
        if (i % shares == share)
            start_copy(slab + address, own->source + i * spacing * own->pitch, UNIT,
                       (int)line < lines ? bytes : 0);
    }
    if (share == shares - 1)
        own->source += along ? DEPTH * BYTES : DEPTH * own->pitch;
}

GS_INLINE void copy_slabs(copier *left, copier *right, uint stage, int depth, int share,
                          int shares) {
    copy_slab(left, stage, HEIGHT, LEFT_ALONG, depth, share, shares);
    copy_slab(right, stage + LEFT_BYTES, WIDTH, RIGHT_ALONG, depth, share, shares);
    if (share == shares - 1)
        commit_copies();
}

typedef struct {
    fragment left[DOWN], right[ACROSS];
} fragments;

GS_INLINE void read_fragments(fragments *read, uint stage, uint row, uint column, uint step) {
    GS_UNROLL
    for (int i = 0; i < DOWN; i++)
        read->left[i] = read_fragment(stage, row + 16 * i, step, HEIGHT, LEFT_ALONG, true);
    GS_UNROLL
    for (int j = 0; j < ACROSS; j++)
        read->right[j] =
            read_fragment(stage + LEFT_BYTES, column + 16 * j, step, WIDTH, RIGHT_ALONG, false);
}

GS_INLINE void store_pair(global void *target, long at, real x, real y) {
#if GS_SINGLE
    if (RESULT == GS_FLOAT16)
        ((global ushort2 *)target)[at >> 1] = (ushort2)(to_half(x), to_half(y));
    else
        ((global float2 *)target)[at >> 1] = (float2)(x, y);
#else
    ((global double2 *)target)[at >> 1] = (double2)(x, y);
#endif
}

/* Goes over a lane's pairs of sums in some strips of 16 rows. `row` and `column` count from the
 * warp's corner. */
#define FOR_EACH_PAIR(first_strip, end_strip, statement)                                           \
    GS_UNROLL                                                                                      \
    for (int i = 2 * (first_strip); i < 2 * (end_strip); i++) {                                    \
        GS_UNROLL                                                                                  \
        for (int j = 0; j < 2 * ACROSS; j++) {                                                     \
            int row = FIRST_ROW + i / 2 * 16 + PAIR_ROW(i % 2);                                    \
            int column = FIRST_COLUMN + j / 2 * 16 + PAIR_COLUMN(j % 2);                           \
            long at = corner + row * job->target.row_step + column;                                \
            real *x = &PAIR_SUM(sums[i / 2][j / 2], i % 2, j % 2, 0);                              \
            real *y = &PAIR_SUM(sums[i / 2][j / 2], i % 2, j % 2, 1);                              \
            statement;                                                                             \
        }                                                                                          \
    }

#define STRIP_PITCH (WARP_WIDTH + 8)

/* Where pairs cannot be stored whole, a warp passes each strip through local memory, so that its
 * lanes write neighbours. */
GS_INLINE void store_by_strips(const gs_product_job *job, global void *target, long corner,
                               int rows, int columns, block (*sums)[ACROSS], local real *strips) {
    local real *own = strips + get_local_id(0) / 32 * 16 * STRIP_PITCH;
    GS_UNROLL
    for (int strip = 0; strip < DOWN; strip++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH_PAIR(strip, strip + 1, own[row % 16 * STRIP_PITCH + column] = *x;
                      own[row % 16 * STRIP_PITCH + column + 1] = *y)
        barrier(CLK_LOCAL_MEM_FENCE);
        GS_UNROLL
        for (uint k = 0; k < 16 * WARP_WIDTH; k += 32) {
            int line = k / WARP_WIDTH + LANE / WARP_WIDTH, row = 16 * strip + line;
            int column = k % WARP_WIDTH + LANE % WARP_WIDTH;
            real sum = own[line * STRIP_PITCH + column];
            if (row < rows && column < columns)
                store(RESULT, target, corner + row * job->target.row_step + column, sum);
        }
    }
}

/* The whole target is read before any is written, so that the reads overlap. */
GS_INLINE void store_sums(const gs_product_job *job, global void *target, long corner, int rows,
                          int columns, block (*sums)[ACROSS], bool in_pairs, local real *strips) {
    FOR_EACH_PAIR(0, DOWN, *x *= ALPHA; *y *= ALPHA)
    if (BETA != 0) {
        FOR_EACH_PAIR(0, DOWN, int length = row < rows ? columns - column : 0;
                      *x += BETA * (length > 0 ? load(RESULT, target, at) : 0);
                      *y += BETA * (length > 1 ? load(RESULT, target, at + 1) : 0))
    }
    if (in_pairs) {
        FOR_EACH_PAIR(0, DOWN, if (row < rows && column < columns) store_pair(target, at, *x, *y))
    } else {
        store_by_strips(job, target, corner, rows, columns, sums, strips);
    }
}

GS_KERNEL void product_tensor(gs_product_job argument, global const char *left_data,
                              global const char *right_data, global void *target) {
    local uint4 stages[STAGES * STAGE_BYTES / 16] __attribute__((aligned(128)));
    const gs_product_job *job = &argument;
    gs_tile_of_work tile = find_tile(job, HEIGHT, WIDTH);
    if (!tile.is_wanted)
        return;
    uint warp = get_local_id(0) / 32;
    uint row = warp % WARPS_DOWN * WARP_HEIGHT, column = warp / WARPS_DOWN * WARP_WIDTH;
    copier left = make_copier(left_data, tile.left, &job->left, HEIGHT, LEFT_ALONG, tile.rows);
    copier right =
        make_copier(right_data, tile.right, &job->right, WIDTH, RIGHT_ALONG, tile.columns);

    const uint first = (uint)(size_t)stages, last = first + (STAGES - 1) * STAGE_BYTES;
    GS_UNROLL
    for (int stage = 0; stage < STAGES - 1; stage++)
        copy_slabs(&left, &right, first + stage * STAGE_BYTES, tile.depth - stage * DEPTH, 0, 1);
    await_slab();

    block sums[DOWN][ACROSS] = {{{{0}}}};
    fragments read[2];
    uint reading = first, writing = last;
    read_fragments(&read[0], reading, row, column, 0);
    for (int depth = tile.depth; depth > 0; depth -= DEPTH) {
        GS_UNROLL
        for (int step = 0; step < STEPS; step++) {
            if (step == STEPS - 1) {
                await_slab();
                writing = reading;
                reading = reading == last ? first : reading + STAGE_BYTES;
            }
            read_fragments(&read[(step + 1) % 2], reading, row, column, (step + 1) % STEPS);
            if (step < STEPS - 1)
                copy_slabs(&left, &right, writing, depth - (STAGES - 1) * DEPTH, step, STEPS - 1);
            GS_UNROLL
            for (int i = 0; i < DOWN; i++)
                GS_UNROLL
            for (int j = 0; j < ACROSS; j++)
                multiply_fragments(sums[i][j], read[step % 2].left[i], read[step % 2].right[j]);
        }
    }
    __asm__ volatile("cp.async.wait_all;");
    store_sums(job, target, tile.target + row * job->target.row_step + column, tile.rows - (int)row,
               tile.columns - (int)column, sums, job->target_aligned && tile.columns % 2 == 0,
               (local real *)stages);
}
