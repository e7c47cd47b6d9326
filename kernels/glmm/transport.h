/* The map from a level's whitened coordinates z to its effects u, and its adjoint, on both back
 * ends. docs/internals/mixed-sampler.md derives the formulas, with these names:
 *
 *     a = precision (b - shift),   L L' = I + precision root' H root,
 *     f = L^-1 root' a,            w = L^-T (f + z),            u = root w.
 *
 * A group's effects are stored column by column, so consecutive levels are adjacent. */
#ifndef GS_KERNELS_GLMM_TRANSPORT_H
#define GS_KERNELS_GLMM_TRANSPORT_H

#include "kernels/design/lanes.h"
#include "kernels/math/elementary.h"

/* A group's sums: its log density, the derivative by the log of the precision, and that by each
 * entry of the root. */
#define GS_LEVEL_VALUE 0
#define GS_LEVEL_PRECISION 1
#define GS_LEVEL_ROOT 2

/* The private numbers that a work-item needs for a group of q columns. */
#define GS_LEVEL_NUMBERS(q) (5 * (q) * (q) + 7 * (q))

/* Some levels of one group. */
typedef struct {
    uint32_t size, levels, first_level, end_level;
    uint32_t first_effect, root_row, has_children;
    uint32_t curvatures, basis; /* their places in `frozen` */
    uint32_t term;
    gs_lane_sums sums;
} gs_level_task;

typedef struct {
    uint32_t width, effects;
    uint32_t first_task, first_effect; /* of the tier */
    /* Rows of the table. The first five start a row for each effect. */
    uint32_t effect_row, shift_row, score_row, adjoint_row, child_row, precision_row;
    uint32_t is_linear; /* b is taken as 0 */
    uint32_t is_backward;
} gs_transport_job;

/* `frozen` starts with b. The other three have a row of effects for each lane. If `z` is null, it
 * is taken as 0. */
typedef struct {
    gs_lane_matrix shifts; /* the tier's; if it is null, the table has them already */
    GS_ON_DEVICE const real *frozen, *z;
    GS_ON_DEVICE real *gradients, *reported;
} gs_transport_arrays;

/* The matrices are row-major. The diagonal of `l` holds the reciprocals of L's. */
typedef struct {
    uint32_t q;
    real precision;
    real *root, *m, *l, *k, *root_gradient; /* m = precision H root */
    real *a, *f, *z, *w, *g, *y, *t;
} gs_level;

GS_INLINE gs_level gs_level_in(real *numbers, uint32_t q, real precision) {
    uint64_t n = q, square = n * n;
    real *v = numbers + 5 * square;
    gs_level level = {q,
                      precision,
                      numbers,
                      numbers + square,
                      numbers + 2 * square,
                      numbers + 3 * square,
                      numbers + 4 * square,
                      v,
                      v + n,
                      v + 2 * n,
                      v + 3 * n,
                      v + 4 * n,
                      v + 5 * n,
                      v + 6 * n};
    return level;
}

/* The dot product of q entries, with the given steps. */
GS_INLINE real gs_small_dot(const real *a, uint64_t a_step, const real *b, uint64_t b_step,
                            uint32_t count) {
    real sum = count ? a[0] * b[0] : 0;
    for (uint32_t i = 1; i < count; i++)
        sum += a[i * a_step] * b[i * b_step];
    return sum;
}

/* Replace x by L^-1 x, and by L^-T x. */
GS_INLINE void gs_solve_lower(gs_level v, real *x) {
    for (uint64_t i = 0; i < v.q; i++)
        x[i] = (x[i] - gs_small_dot(v.l + i * v.q, 1, x, 1, (uint32_t)i)) * v.l[i * v.q + i];
}

GS_INLINE void gs_solve_upper(gs_level v, real *x, uint64_t step) {
    for (uint64_t i = v.q; i-- > 0;) {
        for (uint64_t j = i + 1; j < v.q; j++)
            x[i * step] -= v.l[j * v.q + i] * x[j * step];
        x[i * step] *= v.l[i * v.q + i];
    }
}

/* A pivot is at least 1, but for rounding. Any L gives an exact change of variables. */
GS_INLINE void gs_factor_level(gs_level v) {
    uint64_t q = v.q;
    for (uint64_t i = 0; i < q; i++)
        for (uint64_t j = 0; j <= i; j++) {
            real entry = gs_small_dot(v.root + i, q, v.m + j, q, v.q) -
                         gs_small_dot(v.l + i * q, 1, v.l + j * q, 1, (uint32_t)j);
            v.l[i * q + j] = j < i ? entry * v.l[j * q + j] : 1 / sqrt(1 + (entry < 0 ? 0 : entry));
        }
}

GS_INLINE uint64_t gs_effect_of(gs_level_task task, uint32_t level, uint64_t column) {
    return task.first_effect + column * task.levels + level;
}

/* Finds everything up to w. */
GS_INLINE void gs_whiten_level(gs_level v, gs_transport_job job, gs_level_task task,
                               gs_transport_arrays arrays, gs_lane lane, uint32_t level) {
    uint64_t q = v.q;
    GS_ON_DEVICE const real *h = arrays.frozen + task.curvatures + level;
    for (uint64_t i = 0; i < q; i++) {
        uint64_t e = gs_effect_of(task, level, i);
        if (arrays.shifts.starts && !job.is_backward)
            *gs_at(lane, job.shift_row + e) =
                gs_row_product(arrays.shifts, lane, e - job.first_effect, 0, 1);
        v.a[i] = v.precision *
                 ((job.is_linear ? 0 : arrays.frozen[e]) - *gs_at(lane, job.shift_row + e));
        v.z[i] = arrays.z ? arrays.z[e] : 0;
        for (uint64_t j = 0; j < q; j++)
            v.k[j] = v.precision * h[(i * q + j) * task.levels];
        for (uint64_t j = 0; j < q; j++)
            v.m[i * q + j] = gs_small_dot(v.k, 1, v.root + j, q, v.q);
    }
    gs_factor_level(v);
    for (uint64_t i = 0; i < q; i++)
        v.f[i] = gs_small_dot(v.root + i, q, v.a, 1, v.q);
    gs_solve_lower(v, v.f);
    for (uint64_t i = 0; i < q; i++)
        v.w[i] = v.f[i] + v.z[i];
    gs_solve_upper(v, v.w, 1);
}

/* Writes u to the table, and on the user's scale to `reported`. */
GS_INLINE void gs_write_effects(gs_level v, gs_transport_job job, gs_level_task task,
                                gs_transport_arrays arrays, gs_lane lane, uint32_t level) {
    uint64_t q = v.q;
    for (uint64_t i = 0; i < q; i++) {
        v.t[i] = gs_small_dot(v.root + i * q, 1, v.w, 1, v.q);
        *gs_at(lane, job.effect_row + gs_effect_of(task, level, i)) = v.t[i];
    }
    for (uint64_t i = 0; i < q; i++) {
        real sum = 0;
        for (uint64_t j = i; j < q; j++)
            sum += arrays.frozen[task.basis + i * q + j] * v.t[j];
        arrays.reported[gs_effect_of(task, level, i)] = sum;
    }
}

/* Finds y, the gradient by z, and writes the gradient by the shifts, negated. */
GS_INLINE void gs_pull_back(gs_level v, gs_transport_job job, gs_level_task task,
                            gs_transport_arrays arrays, gs_lane lane, uint32_t level) {
    uint64_t q = v.q;
    for (uint64_t i = 0; i < q; i++) {
        uint64_t e = gs_effect_of(task, level, i);
        v.g[i] = v.precision * *gs_at(lane, job.score_row + e) -
                 (task.has_children ? *gs_at(lane, job.child_row + e) : 0);
    }
    for (uint64_t i = 0; i < q; i++)
        v.y[i] = gs_small_dot(v.root + i, q, v.g, 1, v.q) - v.w[i];
    gs_solve_lower(v, v.y);
    for (uint64_t i = 0; i < q; i++)
        v.t[i] = arrays.gradients[gs_effect_of(task, level, i)] = v.y[i];
    gs_solve_upper(v, v.t, 1);
    for (uint64_t i = 0; i < q; i++)
        *gs_at(lane, job.adjoint_row + gs_effect_of(task, level, i)) =
            v.precision * gs_small_dot(v.root + i * q, 1, v.t, 1, v.q);
}

/* Adds to the root's gradient, and returns the derivative by the log of the precision. */
GS_INLINE real gs_add_root_gradient(gs_level v) {
    uint64_t q = v.q;
    real by_precision = gs_small_dot(v.f, 1, v.y, 1, v.q);
    for (uint64_t i = 0; i < q; i++) {
        for (uint64_t j = 0; j <= i; j++)
            v.k[i * q + j] = v.k[j * q + i] =
                (v.z[i] * v.y[j] + (i == j ? 1 : 0) + v.y[i] * v.f[j] + v.f[i] * v.y[j]) / 2;
        by_precision -= v.k[i * q + i];
    }
    for (uint64_t i = 0; i < q; i++)
        gs_solve_upper(v, v.k + i, q);
    for (uint64_t i = 0; i < q; i++) {
        gs_solve_upper(v, v.k + i * q, 1);
        by_precision += v.k[i * q + i];
    }
    for (uint64_t i = 0; i < q; i++)
        for (uint64_t j = 0; j < q; j++)
            v.root_gradient[i * q + j] += v.g[i] * v.w[j] + v.a[i] * v.t[j] -
                                          2 * gs_small_dot(v.m + i * q, 1, v.k + j, q, v.q);
    return by_precision;
}

/* One logarithm serves many levels' determinants. */
GS_INLINE void gs_add_log_density(gs_level v, real *value, real *product) {
    *value -= gs_small_dot(v.w, 1, v.w, 1, v.q) / 2;
    for (uint64_t i = 0; i < v.q; i++) {
        *product *= v.l[i * v.q + i];
        if (*product < (real)1e-100) {
            *value += gs_log(*product);
            *product = 1;
        }
    }
}

/* Runs one task in one lane. `q` is the task's size, as a constant where that is known. */
GS_INLINE void gs_transport_levels(gs_item_scratch scratch, real *numbers, uint32_t q,
                                   gs_transport_job job, gs_level_task task,
                                   gs_transport_arrays arrays, gs_lane lane) {
    gs_level v = gs_level_in(numbers, q, *gs_at(lane, job.precision_row));
    real value = 0, product = 1, by_precision = 0;
    for (uint32_t i = 0; i < q * q; i++) {
        v.root[i] = *gs_at(lane, task.root_row + i);
        v.root_gradient[i] = 0;
    }
    for (uint32_t level = task.first_level + GS_ITEM; level < task.end_level; level += GS_ITEMS) {
        gs_whiten_level(v, job, task, arrays, lane, level);
        if (job.is_backward) {
            gs_pull_back(v, job, task, arrays, lane, level);
            by_precision += gs_add_root_gradient(v);
            gs_add_log_density(v, &value, &product);
        } else {
            gs_write_effects(v, job, task, arrays, lane, level);
        }
    }
    value += gs_log(product);
    for (uint32_t i = 0; i < (job.is_backward ? GS_LEVEL_ROOT + q * q : 0); i++)
        gs_write_term(scratch, lane, gs_term_row(task.sums, i, task.term),
                      i == GS_LEVEL_VALUE       ? value
                      : i == GS_LEVEL_PRECISION ? by_precision
                                                : v.root_gradient[i - GS_LEVEL_ROOT]);
}

/* The arrays' rows for one lane. */
GS_INLINE gs_transport_arrays gs_arrays_of_lane(gs_transport_arrays all, gs_transport_job job,
                                                uint32_t lane) {
    uint64_t first = (uint64_t)lane * job.effects;
    gs_transport_arrays own = {all.shifts, all.frozen, all.z ? all.z + first : all.z,
                               all.gradients + first, all.reported + first};
    return own;
}

#endif
