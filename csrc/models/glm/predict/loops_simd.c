/* The inner loop of products.c, compiled for each instruction set. It is always in float64. */
#include <string.h>

#include "backend/cpu/vector.h"
#include "models/glm/predict/loops.h"

typedef double lanes __attribute__((vector_size(GS_VECTOR_BYTES)));

/* Twelve accumulators and four SIMD vectors of a column fill sixteen registers. */
enum { LANES = GS_VECTOR_BYTES / sizeof(double), DOWN = 4, ACROSS = 3 };

GS_INLINE void add_vectors(const gs_block_product *p, size_t first, size_t count) {
    for (size_t row = 0; row < p->rows; row += (size_t)DOWN * LANES) {
        lanes sums[ACROSS][DOWN];
        GS_UNROLL
        for (size_t at = 0; at < count * DOWN; at++)
            memcpy(&sums[at / DOWN][at % DOWN],
                   &p->sums[first + at / DOWN][row + at % DOWN * LANES], sizeof(lanes));
        for (size_t j = 0; j < p->column_count; j++) {
            GS_UNROLL
            for (size_t at = 0; at < count * DOWN; at++) {
                lanes x;
                memcpy(&x, p->columns[j] + row + at % DOWN * LANES, sizeof x);
                sums[at / DOWN][at % DOWN] +=
                    x * p->vectors[j * p->vector_step + first + at / DOWN];
            }
        }
        GS_UNROLL
        for (size_t at = 0; at < count * DOWN; at++)
            memcpy(&p->sums[first + at / DOWN][row + at % DOWN * LANES],
                   &sums[at / DOWN][at % DOWN], sizeof(lanes));
    }
}

static void add(const gs_block_product *product) {
    const gs_block_product p = *product; /* so that no store to the sums can alias its fields */
    size_t first = 0;
    for (; first + ACROSS <= p.vector_count; first += ACROSS)
        add_vectors(&p, first, ACROSS);
    for (; first < p.vector_count; first++)
        add_vectors(&p, first, 1);
}

const gs_block_loops GS_SIMD_SYMBOL(gs_block_loops) = {add};
