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
    double centre = scaling->centre, shrink = 1 / scaling->scale;
    quad sum = {0}, squares = {0}, poison = {0}, least = poison + moments->least,
         most = poison + moments->most;
    GS_UNROLL
    for (ptrdiff_t i = 0; i < GS_TILE_ROWS; i += WAYS) {
        quad x = {load(source, stride, i), load(source, stride, i + 1), load(source, stride, i + 2),
                  load(source, stride, i + 3)};
        quad value = x * shrink - centre * shrink;
        memcpy(stored + i, &value, sizeof value);
        sum += value;
        squares += value * value;
        poison += 0 * x;
        quad_bits is_less = least > x, is_more = x > most;
        least = (quad)(((quad_bits)x & is_less) | ((quad_bits)least & ~is_less));
        most = (quad)(((quad_bits)x & is_more) | ((quad_bits)most & ~is_more));
    }
    moments->sum += (sum[0] + sum[1]) + (sum[2] + sum[3]);
    moments->squares += (squares[0] + squares[1]) + (squares[2] + squares[3]);
    moments->poison += (poison[0] + poison[1]) + (poison[2] + poison[3]);
    for (int way = 0; way < WAYS; way++) {
        moments->least = least[way] < moments->least ? least[way] : moments->least;
        moments->most = most[way] > moments->most ? most[way] : moments->most;
    }
}

const gs_pack_loops GS_SIMD_SYMBOL(gs_pack_loops) = {scale};
