/* The portable general product. A work-group takes a tile of HEIGHT by WIDTH, and passes slabs of
 * DEPTH through local memory, fetching the next while it multiplies one. Each work-item holds
 * blocks of four by four. The operands are contiguous along their rows or their columns. */
#include "kernels/linalg/product.h"

/* Elements that are fetched together. */
#define RUN (GS_SINGLE ? 4 : 2)
#define RUNS(side) ((side)*DEPTH / RUN / GS_GROUP_SIZE)

/* The work-items stand in a square, and each has one block in each square of 64. */
#define SPAN 64
#define DOWN (HEIGHT / SPAN)
#define ACROSS (WIDTH / SPAN)

/* A slab is held with a line for each step of the depth. The padding spreads a transposing store
 * over the banks. */
#define PITCH(side) ((side) + 4)

#if GS_INTEGER
typedef long4 quad;
typedef long2 run;
#elif GS_SINGLE
typedef float4 quad;
typedef float4 run;
#else
typedef double4 quad;
typedef double2 run;
#endif

/* Where a work-item's run number `i` starts in a slab: x is the row, and y the depth. */
GS_INLINE int2 place_run(int i, int side, bool along) {
    uint at = (get_local_id(0) + i * GS_GROUP_SIZE) * RUN;
    return along ? (int2)(at / DEPTH, at % DEPTH) : (int2)(at % side, at / side);
}

GS_INLINE void load_run(const gs_product_job *job, global const void *data, long at, number *x) {
#if GS_SINGLE
    load_quad(OPERANDS, data, at, x);
#else
    run both = ((global const run *)data)[at >> 1];
    x[0] = both.x, x[1] = both.y;
#endif
}

/* Fetches the slab that starts at `start`, with zeros beyond `rows` and `depth`. */
GS_INLINE void fetch(const gs_product_job *job, global const void *data, long start, long pitch,
                     int side, bool along, int rows, int depth, number (*runs)[RUN]) {
    bool is_whole = rows == side && depth >= DEPTH;
    GS_UNROLL
    for (int i = 0; i < RUNS(side); i++) {
        int2 place = place_run(i, side, along);
        long at = start + (along ? place.x * pitch + place.y : place.y * pitch + place.x);
        if (is_whole && ALIGNED) {
            load_run(job, data, at, runs[i]);
            continue;
        }
        int left =
            along ? (place.x < rows ? depth - place.y : 0) : (place.y < depth ? rows - place.x : 0);
        GS_UNROLL_VARIANT
        for (int e = 0; e < RUN; e++)
            runs[i][e] = e < left ? load(OPERANDS, data, at + e) : 0;
    }
}

GS_INLINE void shelve(local number *slab, int side, bool along, number (*runs)[RUN]) {
    GS_UNROLL
    for (int i = 0; i < RUNS(side); i++) {
        int2 place = place_run(i, side, along);
        local number *first = slab + place.y * PITCH(side) + place.x;
        if (along) {
            GS_UNROLL
            for (int e = 0; e < RUN; e++)
                first[e * PITCH(side)] = runs[i][e];
        } else {
#if GS_SINGLE
            *(local run *)first = (run)(runs[i][0], runs[i][1], runs[i][2], runs[i][3]);
#else
            *(local run *)first = (run)(runs[i][0], runs[i][1]);
#endif
        }
    }
}

GS_INLINE void read_blocks(local const number *line, int blocks, number *x) {
    GS_UNROLL
    for (int i = 0; i < blocks; i++) {
        quad four = *(local const quad *)(line + i * SPAN);
        x[4 * i] = four.x, x[4 * i + 1] = four.y, x[4 * i + 2] = four.z, x[4 * i + 3] = four.w;
    }
}

GS_INLINE void multiply_slabs(local const number *left, local const number *right,
                              number (*sums)[4 * ACROSS]) {
    GS_UNROLL_VARIANT
    for (int k = 0; k < DEPTH; k++) {
        number x[4 * DOWN], y[4 * ACROSS];
        read_blocks(left + k * PITCH(HEIGHT), DOWN, x);
        read_blocks(right + k * PITCH(WIDTH), ACROSS, y);
        GS_UNROLL
        for (int i = 0; i < 4 * DOWN; i++)
            GS_UNROLL
        for (int j = 0; j < 4 * ACROSS; j++)
            sums[i][j] = multiply_add(x[i], y[j], sums[i][j]);
    }
}

/* How far a work-item's entry number `i` is from its first, down or across. */
#define OFFSET(i) ((i) / 4 * SPAN + (i) % 4)

/* `rows` and `columns` are what is left of the tile from the work-item's first entry. A row is read
 * whole before any of it is written, so that the reads overlap. */
GS_INLINE void store_sums(const gs_product_job *job, global void *target, long first, int rows,
                          int columns, number (*sums)[4 * ACROSS]) {
    GS_UNROLL_VARIANT
    for (int i = 0; i < 4 * DOWN; i++) {
        long at = first + OFFSET(i) * job->target.row_step;
        int length = OFFSET(i) < rows ? columns : 0;
        number x[4 * ACROSS];
        GS_UNROLL_VARIANT
        for (int j = 0; j < 4 * ACROSS; j++) {
            number old = BETA != 0 && OFFSET(j) < length ? load(RESULT, target, at + OFFSET(j)) : 0;
            x[j] = multiply_add(BETA, old, gs_multiply(ALPHA, sums[i][j]));
        }
        GS_UNROLL_VARIANT
        for (int j = 0; j < 4 * ACROSS; j += 4) {
            if (job->target_aligned && OFFSET(j) + 4 <= length) {
                store_quad(RESULT, target, at + OFFSET(j), x + j);
                continue;
            }
            GS_UNROLL_VARIANT
            for (int e = j; e < j + 4; e++)
                if (OFFSET(e) < length)
                    store(RESULT, target, at + OFFSET(e), x[e]);
        }
    }
}

GS_KERNEL void product_tiled(gs_product_job argument, global const void *left,
                             global const void *right, global void *target) {
    local quad lefts[2][DEPTH * PITCH(HEIGHT) / 4], rights[2][DEPTH * PITCH(WIDTH) / 4];
    const gs_product_job *job = &argument;
    gs_tile_of_work tile = find_tile(job, HEIGHT, WIDTH);
    if (!tile.is_wanted)
        return;
    /* Thirty-two neighbours cover four rows of blocks by eight, and so read little. */
    int item = get_local_id(0);
    int row = 4 * (item / 8 % 4 + item / 64 * 4), column = 4 * (item % 8 + item / 32 % 2 * 8);
    long left_pitch = LEFT_ALONG ? job->left.row_step : job->left.column_step;
    long right_pitch = RIGHT_ALONG ? job->right.row_step : job->right.column_step;

    number sums[4 * DOWN][4 * ACROSS] = {{0}}, x[RUNS(HEIGHT)][RUN], y[RUNS(WIDTH)][RUN];
    fetch(job, left, tile.left, left_pitch, HEIGHT, LEFT_ALONG, tile.rows, tile.depth, x);
    fetch(job, right, tile.right, right_pitch, WIDTH, RIGHT_ALONG, tile.columns, tile.depth, y);
    for (int depth = tile.depth - DEPTH, slab = 0; depth > -DEPTH; depth -= DEPTH, slab ^= 1) {
        shelve((local number *)lefts[slab], HEIGHT, LEFT_ALONG, x);
        shelve((local number *)rights[slab], WIDTH, RIGHT_ALONG, y);
        barrier(CLK_LOCAL_MEM_FENCE);
        tile.left += DEPTH * (LEFT_ALONG ? 1 : left_pitch);
        tile.right += DEPTH * (RIGHT_ALONG ? 1 : right_pitch);
        fetch(job, left, tile.left, left_pitch, HEIGHT, LEFT_ALONG, tile.rows, depth, x);
        fetch(job, right, tile.right, right_pitch, WIDTH, RIGHT_ALONG, tile.columns, depth, y);
        multiply_slabs((local number *)lefts[slab] + row, (local number *)rights[slab] + column,
                       sums);
    }
    store_sums(job, target, tile.target + row * job->target.row_step + column, tile.rows - row,
               tile.columns - column, sums);
}
