/* The general matrix product on NVIDIA's tensor cores.
 *
 * A work-group computes a HEIGHT by WIDTH tile, with its eight warps arranged in WARPS_DOWN rows.
 * The operands are read in slabs, each DEPTH long in the inner dimension, through a pipeline of
 * STAGES buffers in local memory. A warp loads its next fragments (tensor.h) while it multiplies
 * the current ones.
 */
#include "kernels/linalg/tensor.h"

#define WARP_HEIGHT (HEIGHT / WARPS_DOWN)
#define WARP_WIDTH (WIDTH * WARPS_DOWN / 8)
#define FRAGMENTS_DOWN (WARP_HEIGHT / 16)
#define FRAGMENTS_ACROSS (WARP_WIDTH / 16)
#define STEPS (DEPTH / STEP)

#define LEFT_BYTES (HEIGHT * DEPTH * BYTES)
#define STAGE_BYTES ((HEIGHT + WIDTH) * DEPTH * BYTES)

/* The size of one asynchronous copy. Only float64 operands may be unaligned. */
#define COPY_BYTES (ALIGNED ? 16 : 8)
#define COPIES(dim) ((dim)*DEPTH * BYTES / COPY_BYTES / GS_GROUP_SIZE)

/* One work-item's role in copying an operand: it copies the same bytes of evenly spaced lines. A
 * line is a contiguous row or column of the slab. */
typedef struct {
    global const char *source;
    long pitch;
    uint line, byte;
    int rows;
} copier;

GS_INLINE uint copies_per_line(uint dim, bool row_major) {
    return CHUNKS(dim, row_major) * 16 / COPY_BYTES;
}

GS_INLINE copier make_copier(global const char *data, long start, const gs_layout *layout, uint dim,
                             bool row_major, int rows) {
    uint item = get_local_id(0), copies = copies_per_line(dim, row_major);
    copier copy = {data + start * BYTES,
                   (row_major ? layout->row_stride : layout->column_stride) * BYTES, item / copies,
                   item % copies * COPY_BYTES, rows};
    copy.source += copy.line * copy.pitch + copy.byte;
    return copy;
}

/* Starts some of this work-item's copies of one slab: each copy i with i % phases == phase. The
 * caller can thus spread them over several steps. `depth` is what remains of the inner
 * dimension. */
GS_INLINE void copy_slab(copier *copy, uint slab, uint dim, bool row_major, int depth, int phase,
                         int phases) {
    uint spacing = GS_GROUP_SIZE / copies_per_line(dim, row_major);
    int length = row_major ? min(depth, DEPTH) : copy->rows, lines = row_major ? copy->rows : depth;
    uint bytes = clamp(length * BYTES - (int)copy->byte, 0, COPY_BYTES);
    GS_UNROLL
    for (int i = 0; i < COPIES(dim); i++) {
        uint line = copy->line + i * spacing, chunks = CHUNKS(dim, row_major);
        /* The swizzle repeats every eight lines. */
        uint swizzle_line = copy->line + i * spacing % 8;
        uint address = chunk_address(swizzle_line, copy->byte / 16, chunks, row_major) +
                       i * spacing / 8 * 8 * 16 * chunks + copy->byte % 16;
        if (i % phases == phase)
            start_copy(slab + address, copy->source + i * spacing * copy->pitch, COPY_BYTES,
                       (int)line < lines ? bytes : 0);
    }
    if (phase == phases - 1)
        copy->source += row_major ? DEPTH * BYTES : DEPTH * copy->pitch;
}

GS_INLINE void copy_slabs(copier *left, copier *right, uint stage, int depth, int phase,
                          int phases) {
    copy_slab(left, stage, HEIGHT, LEFT_ROW_MAJOR, depth, phase, phases);
    copy_slab(right, stage + LEFT_BYTES, WIDTH, RIGHT_ROW_MAJOR, depth, phase, phases);
    if (phase == phases - 1)
        commit_copies();
}

typedef struct {
    fragment left[FRAGMENTS_DOWN], right[FRAGMENTS_ACROSS];
} fragments;

GS_INLINE void read_fragments(fragments *read, uint stage, uint row, uint column, uint step) {
    GS_UNROLL
    for (int i = 0; i < FRAGMENTS_DOWN; i++)
        read->left[i] = read_fragment(stage, row + 16 * i, step, HEIGHT, LEFT_ROW_MAJOR, true);
    GS_UNROLL
    for (int j = 0; j < FRAGMENTS_ACROSS; j++)
        read->right[j] =
            read_fragment(stage + LEFT_BYTES, column + 16 * j, step, WIDTH, RIGHT_ROW_MAJOR, false);
}

GS_INLINE void store_pair(global void *target, long offset, real x, real y) {
#if GS_SINGLE
    if (RESULT == GS_FLOAT16)
        ((global ushort2 *)target)[offset >> 1] = (ushort2)(to_half(x), to_half(y));
    else
        ((global float2 *)target)[offset >> 1] = (float2)(x, y);
#else
    ((global double2 *)target)[offset >> 1] = (double2)(x, y);
#endif
}

/* Loops over a lane's pairs of sums in a range of 16-row strips. `row` and `column` are relative to
 * the corner of the warp's tile. */
#define FOR_EACH_PAIR(first_strip, end_strip, statement)                                           \
    GS_UNROLL                                                                                      \
    for (int i = 2 * (first_strip); i < 2 * (end_strip); i++) {                                    \
        GS_UNROLL                                                                                  \
        for (int j = 0; j < 2 * FRAGMENTS_ACROSS; j++) {                                           \
            int row = FIRST_ROW + i / 2 * 16 + PAIR_ROW(i % 2);                                    \
            int column = FIRST_COLUMN + j / 2 * 16 + PAIR_COLUMN(j % 2);                           \
            long offset = corner + row * job->target.row_stride + column;                          \
            real *x = &PAIR_SUM(sums[i / 2][j / 2], i % 2, j % 2, 0);                              \
            real *y = &PAIR_SUM(sums[i / 2][j / 2], i % 2, j % 2, 1);                              \
            statement;                                                                             \
        }                                                                                          \
    }

#define STRIP_PITCH (WARP_WIDTH + 8)

/* Used if the pairs cannot be stored as vectors. The warp passes each strip through local memory,
 * so that adjacent lanes write adjacent entries. */
GS_INLINE void store_by_strips(const gs_product_job *job, global void *target, long corner,
                               int rows, int columns, block (*sums)[FRAGMENTS_ACROSS],
                               local real *strips) {
    local real *warp_strip = strips + get_local_id(0) / 32 * 16 * STRIP_PITCH;
    GS_UNROLL
    for (int strip = 0; strip < FRAGMENTS_DOWN; strip++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH_PAIR(strip, strip + 1, warp_strip[row % 16 * STRIP_PITCH + column] = *x;
                      warp_strip[row % 16 * STRIP_PITCH + column + 1] = *y)
        barrier(CLK_LOCAL_MEM_FENCE);
        GS_UNROLL
        for (uint k = 0; k < 16 * WARP_WIDTH; k += 32) {
            int line = k / WARP_WIDTH + LANE / WARP_WIDTH, row = 16 * strip + line;
            int column = k % WARP_WIDTH + LANE % WARP_WIDTH;
            real sum = warp_strip[line * STRIP_PITCH + column];
            if (row < rows && column < columns)
                store(RESULT, target, corner + row * job->target.row_stride + column, sum);
        }
    }
}

/* All of the target is read before any of it is written, so that the reads overlap. */
GS_INLINE void store_sums(const gs_product_job *job, global void *target, long corner, int rows,
                          int columns, block (*sums)[FRAGMENTS_ACROSS], bool in_pairs,
                          local real *strips) {
    FOR_EACH_PAIR(0, FRAGMENTS_DOWN, *x *= ALPHA; *y *= ALPHA)
    if (BETA != 0) {
        FOR_EACH_PAIR(0, FRAGMENTS_DOWN, int length = row < rows ? columns - column : 0;
                      *x += BETA * (length > 0 ? load(RESULT, target, offset) : 0);
                      *y += BETA * (length > 1 ? load(RESULT, target, offset + 1) : 0))
    }
    if (in_pairs) {
        FOR_EACH_PAIR(0, FRAGMENTS_DOWN,
                      if (row < rows && column < columns) store_pair(target, offset, *x, *y))
    } else {
        store_by_strips(job, target, corner, rows, columns, sums, strips);
    }
}

GS_KERNEL void product_tensor(gs_product_job argument, global const char *left_data,
                              global const char *right_data, global void *target) {
    local uint4 stages[STAGES * STAGE_BYTES / 16] __attribute__((aligned(128)));
    const gs_product_job *job = &argument;
    gs_product_tile tile = find_tile(job, HEIGHT, WIDTH);
    if (!tile.is_needed)
        return;
    uint warp = get_local_id(0) / 32;
    uint row = warp % WARPS_DOWN * WARP_HEIGHT, column = warp / WARPS_DOWN * WARP_WIDTH;
    copier left = make_copier(left_data, tile.left, &job->left, HEIGHT, LEFT_ROW_MAJOR, tile.rows);
    copier right =
        make_copier(right_data, tile.right, &job->right, WIDTH, RIGHT_ROW_MAJOR, tile.columns);

    const uint first = (uint)(size_t)stages, last = first + (STAGES - 1) * STAGE_BYTES;
    GS_UNROLL
    for (int stage = 0; stage < STAGES - 1; stage++)
        copy_slabs(&left, &right, first + stage * STAGE_BYTES, tile.depth - stage * DEPTH, 0, 1);
    await_slab();

    block sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS] = {{{{0}}}};
    fragments read[2];
    uint read_stage = first, write_stage = last;
    read_fragments(&read[0], read_stage, row, column, 0);
    for (int depth = tile.depth; depth > 0; depth -= DEPTH) {
        GS_UNROLL
        for (int step = 0; step < STEPS; step++) {
            if (step == STEPS - 1) {
                await_slab();
                write_stage = read_stage;
                read_stage = read_stage == last ? first : read_stage + STAGE_BYTES;
            }
            read_fragments(&read[(step + 1) % 2], read_stage, row, column, (step + 1) % STEPS);
            if (step < STEPS - 1)
                copy_slabs(&left, &right, write_stage, depth - (STAGES - 1) * DEPTH, step,
                           STEPS - 1);
            GS_UNROLL
            for (int i = 0; i < FRAGMENTS_DOWN; i++)
                GS_UNROLL
            for (int j = 0; j < FRAGMENTS_ACROSS; j++)
                multiply_fragments(sums[i][j], read[step % 2].left[i], read[step % 2].right[j]);
        }
    }
    __asm__ volatile("cp.async.wait_all;");
    store_sums(job, target, tile.target + row * job->target.row_stride + column,
               tile.rows - (int)row, tile.columns - (int)column, sums,
               job->target_aligned && tile.columns % 2 == 0, (local real *)stages);
}
