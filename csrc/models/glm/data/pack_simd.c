#include <math.h>
#include <string.h>

#include "backend/cpu/simd.h"
#include "models/glm/data/pack.h"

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
    quad sum = {0}, squares = {0}, poison = {0}, largest = {0};
    GS_UNROLL
    for (ptrdiff_t i = 0; i < GS_TILE_ROWS; i += WAYS) {
        quad x = {load(source, stride, i), load(source, stride, i + 1), load(source, stride, i + 2),
                  load(source, stride, i + 3)};
        quad value = x * shrink - centre * shrink;
        quad distance = (quad)((quad_bits)(x / 2 - centre / 2) & INT64_MAX);
        quad_bits is_further = distance > largest;
        memcpy(stored + i, &value, sizeof value);
        sum += value;
        squares += value * value;
        poison += 0 * distance;
        largest = (quad)(((quad_bits)distance & is_further) | ((quad_bits)largest & ~is_further));
    }
    moments->sum += (sum[0] + sum[1]) + (sum[2] + sum[3]);
    moments->squares += (squares[0] + squares[1]) + (squares[2] + squares[3]);
    double reach = moments->reach;
    for (int way = 0; way < WAYS; way++)
        reach = largest[way] > reach ? largest[way] : reach;
    moments->reach = reach + ((poison[0] + poison[1]) + (poison[2] + poison[3]));
}

const gs_pack_loops GS_SIMD_SYMBOL(gs_pack_loops) = {scale};
