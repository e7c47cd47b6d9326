/* The inner loop of pack.c, compiled for each instruction set. */
#include <math.h>
#include <string.h>

#include "backend/cpu/simd.h"
#include "design/pack.h"

enum { WAYS = 4 };
typedef double quad __attribute__((vector_size(WAYS * sizeof(double))));
typedef int64_t quad_bits __attribute__((vector_size(WAYS * sizeof(double))));

GS_INLINE double load(const char *source, ptrdiff_t stride, ptrdiff_t row) {
    real value;
    memcpy(&value, source + row * stride, sizeof value);
    return value;
}

static void scale(const char *source, ptrdiff_t stride, const gs_scaling *scaling, double *stored,
                  gs_column_moments *moments) {
    double centre = scaling->centre, inverse_scale = 1 / scaling->scale;
    quad sum = {0}, squares = {0}, nan_check = {0}, min = nan_check + moments->min,
         max = nan_check + moments->max;
    GS_UNROLL
    for (ptrdiff_t i = 0; i < GS_TILE_ROWS; i += WAYS) {
        quad x = {load(source, stride, i), load(source, stride, i + 1), load(source, stride, i + 2),
                  load(source, stride, i + 3)};
        quad value = x * inverse_scale - centre * inverse_scale;
        memcpy(stored + i, &value, sizeof value);
        sum += value;
        squares += value * value;
        nan_check += 0 * x;
        quad_bits is_less = min > x, is_more = x > max;
        min = (quad)(((quad_bits)x & is_less) | ((quad_bits)min & ~is_less));
        max = (quad)(((quad_bits)x & is_more) | ((quad_bits)max & ~is_more));
    }
    moments->sum += (sum[0] + sum[1]) + (sum[2] + sum[3]);
    moments->squares += (squares[0] + squares[1]) + (squares[2] + squares[3]);
    moments->nan_check += (nan_check[0] + nan_check[1]) + (nan_check[2] + nan_check[3]);
    for (int way = 0; way < WAYS; way++) {
        moments->min = min[way] < moments->min ? min[way] : moments->min;
        moments->max = max[way] > moments->max ? max[way] : moments->max;
    }
}

const gs_pack_loops GS_SIMD_SYMBOL(gs_pack_loops) = {scale};
