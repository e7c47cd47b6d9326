/* Fronts: the dense matrices on which the multifrontal method works.
 *
 * A supernode's front has a row and a column for each row of the supernode. Its first `width`
 * columns become the supernode's *panel* of the factor. The rest is the *update*, which is added to
 * the parent's front. For the selected inverse, the same space holds the inverse at those rows. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_FRONT_H
#define GS_LINALG_SPARSE_SUPERNODAL_FRONT_H

#include <math.h>
#include <stdint.h>

#include "backend/cpu/threads.h"
#include "base/size.h"

/* A front of at most GS_TILE rows is tiny, and uses scalar loops. The columns of others are padded
 * to a multiple of it, so that vector loops need no remainders. The padding, and the factor's upper
 * triangle, hold values that never reach a result. */
enum { GS_TILE = 8 };

/* Column-major, with columns that start `step` elements apart. A panel's step is its height. */
typedef struct {
    double *data;
    size_t width, height, step;
} gs_front;

static inline size_t gs_front_step(size_t height) {
    if (height <= GS_TILE)
        return height;
    /* With a multiple of a large power of two, a row would fall in few sets of the cache. */
    size_t step = (height + GS_TILE - 1) / GS_TILE * GS_TILE;
    return step % 64 ? step : step + GS_TILE;
}

static inline size_t gs_front_size(size_t height) {
    return gs_round_up(height * gs_front_step(height), GS_TILE);
}

static inline double *gs_front_at(gs_front f, size_t row, size_t column) {
    return f.data + row + column * f.step;
}

/* The multiplications that factor a front. */
static inline double gs_front_work(double width, double height) {
    double below = height - width;
    return width * (below * height / 2 + width * width / 6);
}

/* Eliminates the first `width` columns of a tiny front, updating those before `end`. A pivot that
 * is not positive leaves 0 or NaN on the diagonal. */
static inline void gs_factor_tiny(gs_front f, size_t end) {
    for (size_t k = 0; k < f.width; k++) {
        double *column = gs_front_at(f, 0, k);
        double reciprocal = 1 / column[k], root = sqrt(column[k]), scale = root * reciprocal;
        for (size_t j = k + 1; j < end; j++) {
            double *target = gs_front_at(f, 0, j), multiple = column[j] * reciprocal;
            for (size_t i = j; i < f.height; i++)
                target[i] -= multiple * column[i];
        }
        column[k] = root;
        for (size_t i = k + 1; i < f.height; i++)
            column[i] *= scale;
    }
}

/* Takahashi's recurrence for the first `width` columns of a tiny front Z, from the last to the
 * first. It solves the lower triangle of Z L = inverse(L)' + V, where those columns hold V. */
static inline void gs_invert_tiny(gs_front z, const double *l, size_t l_step) {
    for (size_t j = z.width; j-- > 0;) {
        const double *factor = l + j * l_step;
        double *column = gs_front_at(z, 0, j), reciprocal = 1 / factor[j];
        double diagonal = column[j] + reciprocal;
        for (size_t i = j + 1; i < z.height; i++) {
            double *other = gs_front_at(z, 0, i), sum = column[i];
            for (size_t k = j + 1; k < z.height; k++)
                sum -= other[k] * factor[k];
            other[j] = column[i] = sum * reciprocal;
            diagonal -= column[i] * factor[i];
        }
        column[j] = diagonal * reciprocal;
    }
}

/* A child's front and its parent's. Row `child.width` + i of the one is row relative[i] of the
 * other. */
typedef struct {
    gs_front child, parent;
    const uint32_t *relative;
} gs_front_pair;

/* As gs_parallel, but on this thread alone if `call` is NULL. */
static inline gs_status gs_share(size_t count, gs_task *task, void *context, gs_call *call) {
    if (call)
        return gs_parallel(count, task, context, call);
    for (size_t k = 0; k < count; k++)
        task(context, k, 0);
    return GS_OK;
}

/* These pass `call` to gs_share. The bits are the same whether or not it is NULL. */
typedef struct {
    /* Zeroes the lower triangle. */
    gs_status (*clear)(gs_front f, gs_call *call);
    /* Adds the lower triangle of the child's update to the parent. */
    gs_status (*extend_add)(const gs_front_pair *pair, gs_call *call);
    /* Copies the parent's entries to both triangles of the child's update. */
    gs_status (*extract)(const gs_front_pair *pair, gs_call *call);
    /* The next two take a front that is not tiny. `factor` works on the lower triangle. `invert`
     * completes the symmetric inverse, given its part in the place of the update. */
    gs_status (*factor)(gs_front f, gs_call *call);
    gs_status (*invert)(gs_front z, const double *panel, gs_call *call);
} gs_front_loops;

#endif
