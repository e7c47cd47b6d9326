/* NVIDIA's tensor cores, for float16 if GS_SINGLE is 1 and else for float64.
 *
 * A warp multiplies fragments of 16 rows by STEP of the depth, one of each operand, into a block of
 * 16 by 16. Operands wait in local memory as lines of 16-byte chunks, each line contiguous in
 * global memory too. A chunk's place in its line is permuted, so that no read meets a bank twice.
 */
#ifndef GS_KERNELS_LINALG_TENSOR_H
#define GS_KERNELS_LINALG_TENSOR_H

#include "kernels/linalg/product.h"

#define LANE ((uint)get_local_id(0) % 32)

/* A lane's share of a fragment, and of a block: two halves of eight columns, with four sums each.
 */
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
#define CHUNKS(side, along) (((along) ? DEPTH : (side)) / PER_CHUNK)

GS_INLINE uint chunk_address(uint line, uint chunk, uint chunks, bool along) {
#if GS_SINGLE
    uint turn = chunks == 4 ? line / 2 % 4 : line % 8;
#else
    uint turn = along ? (line & 2) * 2 : line & 6;
#endif
    return 16 * (line * chunks + (chunk ^ turn));
}

/* Starts to copy `bytes` bytes, and fills the rest of a unit of 16 or of 8 with zeros. */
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

/* Waits for the oldest slab that is on its way. */
GS_INLINE void await_slab(void) {
    __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
}

#if GS_SINGLE

/* Four squares of eight, in the order that the instruction takes them for this operand. */
GS_INLINE fragment read_fragment(uint slab, uint row, uint step, uint side, bool along,
                                 bool is_left) {
    uint square = LANE / 8, down = is_left ? square % 2 : square / 2;
    uint deep = 2 * step + (is_left ? square / 2 : square % 2);
    uint a, b, c, d;
    if (along)
        __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                         : "r"(slab + row * DEPTH * BYTES +
                               chunk_address(8 * down + LANE % 8, deep, CHUNKS(side, true), true)));
    else
        __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                         : "r"(slab + step * STEP * side * BYTES +
                               chunk_address(8 * (deep % 2) + LANE % 8, row / 8 + down,
                                             CHUNKS(side, false), false)));
    return (fragment)(a, b, c, d);
}

GS_INLINE void multiply_half_block(real *sums, fragment x, uint2 y) {
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(x.s0), "r"(x.s1), "r"(x.s2), "r"(x.s3), "r"(y.s0), "r"(y.s1));
}

/* A lane's sums come in pairs of neighbours. Each is in its row `r` and its column `c`, of two. */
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

/* The instruction gives a lane rows g and g + 8 at depths t and t + 4. Any order of the rows and of
 * the depth will do, so here they are 2g and 2g + 1 at 2t and 2t + 1, which is two chunks. */
GS_INLINE fragment read_fragment(uint slab, uint row, uint step, uint side, bool along,
                                 bool is_left) {
    uint g = LANE / 4, t = LANE % 4, chunks = CHUNKS(side, along);
    uint address =
        along ? row * DEPTH * BYTES + chunk_address(2 * g, 4 * step + t, chunks, true)
              : step * STEP * side * BYTES + chunk_address(2 * t, row / 2 + g, chunks, false);
    fragment both =
        (fragment)(read_chunk(slab + address), read_chunk(slab + address + 16 * chunks));
    return along == is_left ? both.s0213 : both;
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

/* The block's first half has the even columns. */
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
