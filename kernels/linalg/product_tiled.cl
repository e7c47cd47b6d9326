/* The portable general matrix product.
 *
 * A work-group computes a HEIGHT by WIDTH tile. It passes the operands through local memory in
 * slabs, each DEPTH long in the inner dimension, and fetches the next slab while it multiplies the
 * current one. Each work-item accumulates 4 by 4 blocks in registers. Each operand must be
 * row-major or column-major.
 */
#include "kernels/linalg/product.h"

/* A run is the consecutive elements that one load fetches. */
#define RUN (GS_SINGLE ? 4 : 2)
#define RUNS(dim) ((dim)*DEPTH / RUN / GS_GROUP_SIZE)

/* The work-items form a 16 by 16 grid, and each has one block in every 64 by 64 square of the
 * tile. */
#define SPAN 64
#define BLOCKS_DOWN (HEIGHT / SPAN)
#define BLOCKS_ACROSS (WIDTH / SPAN)

/* In local memory, a slab has PITCH consecutive elements for each index of the inner dimension. The
 * padding avoids bank conflicts in a transposing store. */
#define PITCH(dim) ((dim) + 4)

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

/* Where this work-item's run number `i` starts in a slab: x is the row, and y is the depth. */
GS_INLINE int2 locate_run(int i, int dim, bool row_major) {
    uint offset = (get_local_id(0) + i * GS_GROUP_SIZE) * RUN;
    return row_major ? (int2)(offset / DEPTH, offset % DEPTH) : (int2)(offset % dim, offset / dim);
}

GS_INLINE void load_run(const gs_product_job *job, global const void *data, long offset,
                        number *x) {
#if GS_SINGLE
    load_quad(OPERANDS, data, offset, x);
#else
    run both = ((global const run *)data)[offset >> 1];
    x[0] = both.x, x[1] = both.y;
#endif
}

/* Loads the slab at offset `start` into registers, with zeros beyond `rows` and `depth`. */
GS_INLINE void fetch(const gs_product_job *job, global const void *data, long start, long pitch,
                     int dim, bool row_major, int rows, int depth, number (*runs)[RUN]) {
    bool is_full = rows == dim && depth >= DEPTH;
    GS_UNROLL
    for (int i = 0; i < RUNS(dim); i++) {
        int2 position = locate_run(i, dim, row_major);
        long offset =
            start + (row_major ? position.x * pitch + position.y : position.y * pitch + position.x);
        if (is_full && ALIGNED) {
            load_run(job, data, offset, runs[i]);
            continue;
        }
        int remaining = row_major ? (position.x < rows ? depth - position.y : 0)
                                  : (position.y < depth ? rows - position.x : 0);
        GS_UNROLL_VARIANT
        for (int e = 0; e < RUN; e++)
            runs[i][e] = e < remaining ? load(OPERANDS, data, offset + e) : 0;
    }
}

/* Writes the fetched runs from registers to local memory, and transposes a row-major operand. */
GS_INLINE void store_slab(local number *slab, int dim, bool row_major, number (*runs)[RUN]) {
    GS_UNROLL
    for (int i = 0; i < RUNS(dim); i++) {
        int2 position = locate_run(i, dim, row_major);
        local number *first = slab + position.y * PITCH(dim) + position.x;
        if (row_major) {
            GS_UNROLL
            for (int e = 0; e < RUN; e++)
                first[e * PITCH(dim)] = runs[i][e];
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
                              number (*sums)[4 * BLOCKS_ACROSS]) {
    GS_UNROLL_VARIANT
    for (int k = 0; k < DEPTH; k++) {
        number x[4 * BLOCKS_DOWN], y[4 * BLOCKS_ACROSS];
        read_blocks(left + k * PITCH(HEIGHT), BLOCKS_DOWN, x);
        read_blocks(right + k * PITCH(WIDTH), BLOCKS_ACROSS, y);
        GS_UNROLL
        for (int i = 0; i < 4 * BLOCKS_DOWN; i++)
            GS_UNROLL
        for (int j = 0; j < 4 * BLOCKS_ACROSS; j++)
            sums[i][j] = multiply_add(x[i], y[j], sums[i][j]);
    }
}

/* The distance, in rows or in columns, from a work-item's first entry to its entry number `i`. */
#define OFFSET(i) ((i) / 4 * SPAN + (i) % 4)

/* `rows` and `columns` are the extent of the tile from this work-item's first entry. Each row is
 * read completely before it is written, so that the reads overlap. */
GS_INLINE void store_sums(const gs_product_job *job, global void *target, long first, int rows,
                          int columns, number (*sums)[4 * BLOCKS_ACROSS]) {
    GS_UNROLL_VARIANT
    for (int i = 0; i < 4 * BLOCKS_DOWN; i++) {
        long offset = first + OFFSET(i) * job->target.row_stride;
        int length = OFFSET(i) < rows ? columns : 0;
        number x[4 * BLOCKS_ACROSS];
        GS_UNROLL_VARIANT
        for (int j = 0; j < 4 * BLOCKS_ACROSS; j++) {
            number old =
                BETA != 0 && OFFSET(j) < length ? load(RESULT, target, offset + OFFSET(j)) : 0;
            x[j] = multiply_add(BETA, old, gs_multiply(ALPHA, sums[i][j]));
        }
        GS_UNROLL_VARIANT
        for (int j = 0; j < 4 * BLOCKS_ACROSS; j += 4) {
            if (job->target_aligned && OFFSET(j) + 4 <= length) {
                store_quad(RESULT, target, offset + OFFSET(j), x + j);
                continue;
            }
            GS_UNROLL_VARIANT
            for (int e = j; e < j + 4; e++)
                if (OFFSET(e) < length)
                    store(RESULT, target, offset + OFFSET(e), x[e]);
        }
    }
}

GS_KERNEL void product_tiled(gs_product_job argument, global const void *left,
                             global const void *right, global void *target) {
    local quad left_slabs[2][DEPTH * PITCH(HEIGHT) / 4], right_slabs[2][DEPTH * PITCH(WIDTH) / 4];
    const gs_product_job *job = &argument;
    gs_product_tile tile = find_tile(job, HEIGHT, WIDTH);
    if (!tile.is_needed)
        return;
    /* Each 32 adjacent work-items cover 4 by 8 blocks, which minimises their reads of local
     * memory. */
    int item = get_local_id(0);
    int row = 4 * (item / 8 % 4 + item / 64 * 4), column = 4 * (item % 8 + item / 32 % 2 * 8);
    long left_pitch = LEFT_ROW_MAJOR ? job->left.row_stride : job->left.column_stride;
    long right_pitch = RIGHT_ROW_MAJOR ? job->right.row_stride : job->right.column_stride;

    number sums[4 * BLOCKS_DOWN][4 * BLOCKS_ACROSS] = {{0}}, x[RUNS(HEIGHT)][RUN],
                                     y[RUNS(WIDTH)][RUN];
    fetch(job, left, tile.left, left_pitch, HEIGHT, LEFT_ROW_MAJOR, tile.rows, tile.depth, x);
    fetch(job, right, tile.right, right_pitch, WIDTH, RIGHT_ROW_MAJOR, tile.columns, tile.depth, y);
    for (int depth = tile.depth - DEPTH, slab = 0; depth > -DEPTH; depth -= DEPTH, slab ^= 1) {
        store_slab((local number *)left_slabs[slab], HEIGHT, LEFT_ROW_MAJOR, x);
        store_slab((local number *)right_slabs[slab], WIDTH, RIGHT_ROW_MAJOR, y);
        barrier(CLK_LOCAL_MEM_FENCE);
        tile.left += DEPTH * (LEFT_ROW_MAJOR ? 1 : left_pitch);
        tile.right += DEPTH * (RIGHT_ROW_MAJOR ? 1 : right_pitch);
        fetch(job, left, tile.left, left_pitch, HEIGHT, LEFT_ROW_MAJOR, tile.rows, depth, x);
        fetch(job, right, tile.right, right_pitch, WIDTH, RIGHT_ROW_MAJOR, tile.columns, depth, y);
        multiply_slabs((local number *)left_slabs[slab] + row,
                       (local number *)right_slabs[slab] + column, sums);
    }
    store_sums(job, target, tile.target + row * job->target.row_stride + column, tile.rows - row,
               tile.columns - column, sums);
}
