/* The sums over modes that a CAR model's density needs, with one logarithm for each run of modes.
 * car.h says what a point holds.
 *
 * `gs_lanes` is `real` on OpenCL. On the CPU it is a SIMD register, with a point in each lane. */
#ifndef GS_MATH_CAR_RUNS_H
#define GS_MATH_CAR_RUNS_H

#include "kernels/math/car.h"

#ifdef __OPENCL_VERSION__
#define GS_GLOBAL global
typedef real gs_lanes;
#else
#define GS_GLOBAL
typedef gs_vector gs_lanes;
#endif

#define GS_CAR_RUN 16

/* A run whose product is smaller may have lost digits on the way, and is redone mode by mode. */
#define GS_CAR_MIN_PRODUCT 1e-200

typedef struct {
    gs_lanes noise, field, ratio[GS_CAR_MAX_RATIOS];
} gs_car_points;

/* Sums in the order of gs_car_sum, but that the first is still a product of e. */
typedef struct {
    gs_lanes sum[GS_CAR_MAX_SUMS];
    gs_lanes smallest; /* the smallest product that was formed */
} gs_car_run;

/* A mode's record is z^2 and then its eigenvalues. */
GS_INLINE gs_lanes gs_car_stiffness(const gs_car_points *p, GS_GLOBAL const real *record,
                                    int ratios) {
    gs_lanes c = p->ratio[0] * record[1];
    GS_UNROLL
    for (int j = 1; j < ratios; j++)
        c += p->ratio[j] * record[1 + j];
    return c;
}

/* The terms z^2 e are added as fractions, over the product of their denominators, so that the whole
 * run needs one division. */
GS_INLINE gs_car_run gs_car_values(const gs_car_points *p, GS_GLOBAL const real *records,
                                   int length, int ratios) {
    gs_lanes above = gs_car_stiffness(p, records, ratios), below = p->noise + p->field * above;
    gs_lanes squares = records[0] * above;
    GS_UNROLL
    for (int k = 1; k < length; k++) {
        records += 1 + ratios;
        gs_lanes c = gs_car_stiffness(p, records, ratios), total = p->noise + p->field * c;
        squares = squares * total + records[0] * c * below;
        above *= c;
        below *= total;
    }
    gs_lanes inverse = 1 / below;
    gs_car_run run = {{above * inverse, squares * inverse}, above};
    return run;
}

GS_INLINE gs_car_run gs_car_slopes(const gs_car_points *p, GS_GLOBAL const real *records,
                                   int length, int ratios) {
    gs_car_run run = {.sum = {(gs_lanes){0} + 1}};
    GS_UNROLL
    for (int k = 0; k < length; k++, records += 1 + ratios) {
        gs_lanes c = gs_car_stiffness(p, records, ratios);
        gs_lanes inverse = 1 / (c * (p->noise + p->field * c)), e = c * (c * inverse);
        run.sum[GS_CAR_LOGS] *= e;
        run.sum[GS_CAR_SQUARES] += records[0] * e;
        run.sum[GS_CAR_SLOPES] += e;
        GS_UNROLL
        for (int j = 0; j < ratios; j++)
            run.sum[GS_CAR_SLOPES + 1 + j] += records[1 + j] * inverse;
    }
    run.sum[GS_CAR_SLOPES] *= p->field;
    GS_UNROLL
    for (int j = 0; j < ratios; j++)
        run.sum[GS_CAR_SLOPES + 1 + j] *= p->noise * p->ratio[j];
    run.smallest = run.sum[GS_CAR_LOGS];
    return run;
}

/* The includer supplies these two, lane by lane. */
GS_INLINE gs_lanes gs_lanes_log(gs_lanes x);
GS_INLINE bool gs_lanes_reach(gs_lanes x, real least);

/* False, with nothing added, if the run is too long for its product. */
GS_INLINE bool gs_car_add_run(gs_lanes *sums, const gs_car_points *p, GS_GLOBAL const real *records,
                              int length, int ratios, bool with_slopes) {
    gs_car_run run = with_slopes ? gs_car_slopes(p, records, length, ratios)
                                 : gs_car_values(p, records, length, ratios);
    if (length > 1 && !gs_lanes_reach(run.smallest, GS_CAR_MIN_PRODUCT))
        return false;
    sums[GS_CAR_LOGS] += gs_lanes_log(run.sum[GS_CAR_LOGS]);
    GS_UNROLL
    for (int i = 1; i < gs_car_sum_count(ratios, with_slopes); i++)
        sums[i] += run.sum[i];
    return true;
}

GS_INLINE void gs_car_add_modes(gs_lanes *sums, const gs_car_points *p,
                                GS_GLOBAL const real *records, int count, int ratios,
                                bool with_slopes) {
    for (; count > 0; count -= GS_CAR_RUN, records += (int64_t)GS_CAR_RUN * (1 + ratios))
        if (count < GS_CAR_RUN ||
            !gs_car_add_run(sums, p, records, GS_CAR_RUN, ratios, with_slopes))
            for (int64_t k = 0; k < count && k < GS_CAR_RUN; k++)
                gs_car_add_run(sums, p, records + k * (1 + ratios), 1, ratios, with_slopes);
}

#endif
