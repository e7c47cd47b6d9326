/* NVIDIA's tensor cores, for float16 if GS_SINGLE is 1, and otherwise for float64.
 *
 * A warp multiplies two fragments, one from each operand, into a 16 by 16 block. A fragment has 16
 * rows and a depth of STEP. A slab is the part of an operand that is in one buffer of local memory.
 * It is stored as lines, the rows or columns that are contiguous in global memory, and a line is
 * made of 16-byte chunks. The chunks of a line are permuted (swizzled) to avoid bank conflicts.
 */
#ifndef GS_KERNELS_LINALG_TENSOR_H
#define GS_KERNELS_LINALG_TENSOR_H

#include "kernels/linalg/product.h"

#define LANE ((uint)get_local_id(0) % 32)

/* A lane is one work-item of a warp. The types `fragment` and `block` hold one lane's share of a
 * fragment and of a block. A block has two halves of eight columns, and a lane holds four sums of
 * each half. */
#if GS_SINGLE
#define BYTES 2
#define STEP 16
typedef uint4 fragment;
#else
#define BYTES 8
#define STEP 8
typedef double4 fragment;
#endif
typedef real block[2][4];

#define PER_CHUNK (16 / BYTES)
#define CHUNKS(dim, row_major) (((row_major) ? DEPTH : (dim)) / PER_CHUNK)

/* The byte offset of a chunk in a slab whose lines have `chunks` chunks, after the swizzle. */
GS_INLINE uint chunk_address(uint line, uint chunk, uint chunks, bool row_major) {
#if GS_SINGLE
    uint swizzle = chunks == 4 ? line / 2 % 4 : line % 8;
#else
    uint swizzle = row_major ? (line & 2) * 2 : line & 6;
#endif
    return 16 * (line * chunks + (chunk ^ swizzle));
}

/* Starts an asynchronous copy of `bytes` bytes. The target has `unit` bytes, 16 or 8, and the rest
 * of it is filled with zeros. */
GS_INLINE void start_copy(uint target, global const char *source, uint unit, uint bytes) {
    if (unit == 16)
        __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
                         "r"(bytes));
    else
        __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(target), "l"(source),
                         "r"(bytes));
}

GS_INLINE void commit_copies(void) {
    __asm__ volatile("cp.async.commit_group;");
}

/* Waits until the oldest slab in flight has arrived. */
GS_INLINE void await_slab(void) {
    __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
}

#if GS_SINGLE

/* Loads four 8 by 8 matrices, in the order that the mma instruction expects for this operand. */
GS_INLINE fragment read_fragment(uint slab, uint row, uint step, uint dim, bool row_major,
                                 bool is_left) {
    uint square = LANE / 8, down = is_left ? square % 2 : square / 2;
    uint depth_chunk = 2 * step + (is_left ? square / 2 : square % 2);
    uint a, b, c, d;
    if (row_major)
        __asm__ volatile(
            "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
            : "r"(slab + row * DEPTH * BYTES +
                  chunk_address(8 * down + LANE % 8, depth_chunk, CHUNKS(dim, true), true)));
    else
        __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                         : "r"(slab + step * STEP * dim * BYTES +
                               chunk_address(8 * (depth_chunk % 2) + LANE % 8, row / 8 + down,
                                             CHUNKS(dim, false), false)));
    return (fragment)(a, b, c, d);
}

GS_INLINE void multiply_half_block(real *sums, fragment x, uint2 y) {
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(x.s0), "r"(x.s1), "r"(x.s2), "r"(x.s3), "r"(y.s0), "r"(y.s1));
}

/* A lane's sums come in pairs of adjacent columns. `r` and `c`, each 0 or 1, select the pair's row
 * and column, and `e` selects the element. */
#define FIRST_ROW (LANE / 4)
#define FIRST_COLUMN (LANE % 4 * 2)
#define PAIR_ROW(r) (8 * (r))
#define PAIR_COLUMN(c) (8 * (c))
#define PAIR_SUM(sums, r, c, e) (sums)[c][2 * (r) + (e)]

#else

GS_INLINE double2 read_chunk(uint address) {
    double a, b;
    __asm__ volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(a), "=d"(b) : "r"(address));
    return (double2)(a, b);
}

/* The mma instruction assigns a lane rows g and g + 8 at depths t and t + 4. Any permutation of the
 * rows and of the depth is valid, so this uses rows 2g and 2g + 1 at depths 2t and 2t + 1, which
 * are two whole chunks. */
GS_INLINE fragment read_fragment(uint slab, uint row, uint step, uint dim, bool row_major,
                                 bool is_left) {
    uint g = LANE / 4, t = LANE % 4, chunks = CHUNKS(dim, row_major);
    uint address =
        row_major ? row * DEPTH * BYTES + chunk_address(2 * g, 4 * step + t, chunks, true)
                  : step * STEP * dim * BYTES + chunk_address(2 * t, row / 2 + g, chunks, false);
    fragment both =
        (fragment)(read_chunk(slab + address), read_chunk(slab + address + 16 * chunks));
    return row_major == is_left ? both.s0213 : both;
}

#if GS_CAPABILITY >= 90
GS_INLINE void multiply_half_block(real *sums, fragment x, double2 y) {
    __asm__ volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
                     : "d"(x.s0), "d"(x.s1), "d"(x.s2), "d"(x.s3), "d"(y.s0), "d"(y.s1));
}
#else
GS_INLINE void multiply_square(real *sums, double x, double y) {
    __asm__ volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, "
                     "{%0, %1};"
                     : "+d"(sums[0]), "+d"(sums[1])
                     : "d"(x), "d"(y));
}

GS_INLINE void multiply_half_block(real *sums, fragment x, double2 y) {
    multiply_square(sums, x.s0, y.s0);
    multiply_square(sums + 2, x.s1, y.s0);
    multiply_square(sums, x.s2, y.s1);
    multiply_square(sums + 2, x.s3, y.s1);
}
#endif

/* With the permutation in read_fragment, the first half of the block holds the even columns. */
#define FIRST_ROW (LANE / 4 * 2)
#define FIRST_COLUMN (LANE % 4 * 4)
#define PAIR_ROW(r) (r)
#define PAIR_COLUMN(c) (2 * (c))
#define PAIR_SUM(sums, r, c, e) (sums)[e][2 * (r) + (c)]

#endif

GS_INLINE void multiply_fragments(block sums, fragment x, fragment y) {
    multiply_half_block(sums[0], x, y.lo);
    multiply_half_block(sums[1], x, y.hi);
}

#endif
