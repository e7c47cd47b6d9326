/* The sums over modes that a CAR model's density needs. A run is GS_CAR_RUN consecutive modes.
 * Their e are multiplied together, so that a run needs only one logarithm. car.h defines e, c and
 * the members of a point.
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

/* A run with a smaller product may have lost digits to underflow, and is redone mode by mode. */
#define GS_CAR_MIN_PRODUCT 1e-200

typedef struct {
    gs_lanes noise, field, ratio[GS_CAR_MAX_FIELD_TAUS];
} gs_car_points;

/* The sums that gs_car_sum lists, over one run. The first is still the product of the e, not its
 * log. */
typedef struct {
    gs_lanes sum[GS_CAR_MAX_SUMS];
    gs_lanes smallest; /* the smallest product that was formed */
} gs_car_run;

/* Returns c. A mode's record is z^2 and then the mode's eigenvalues, where z is y's residual. */
GS_INLINE gs_lanes gs_car_field_precision(const gs_car_points *p, GS_GLOBAL const real *record,
                                          int field_taus) {
    gs_lanes c = p->ratio[0] * record[1];
    GS_UNROLL
    for (int j = 1; j < field_taus; j++)
        c += p->ratio[j] * record[1 + j];
    return c;
}

/* The terms z^2 e are added as fractions, over the product of their denominators, so that the whole
 * run needs one division. */
GS_INLINE gs_car_run gs_car_run_sums(const gs_car_points *p, GS_GLOBAL const real *records,
                                     int length, int field_taus) {
    gs_lanes numerator = gs_car_field_precision(p, records, field_taus),
             denominator = p->noise + p->field * numerator;
    gs_lanes squares = records[0] * numerator;
    GS_UNROLL
    for (int k = 1; k < length; k++) {
        records += 1 + field_taus;
        gs_lanes c = gs_car_field_precision(p, records, field_taus),
                 total = p->noise + p->field * c;
        squares = squares * total + records[0] * c * denominator;
        numerator *= c;
        denominator *= total;
    }
    gs_lanes inverse = 1 / denominator;
    gs_car_run run = {{numerator * inverse, squares * inverse}, numerator};
    return run;
}

GS_INLINE gs_car_run gs_car_run_sums_with_gradient(const gs_car_points *p,
                                                   GS_GLOBAL const real *records, int length,
                                                   int field_taus) {
    gs_car_run run = {.sum = {(gs_lanes){0} + 1}};
    GS_UNROLL
    for (int k = 0; k < length; k++, records += 1 + field_taus) {
        gs_lanes c = gs_car_field_precision(p, records, field_taus);
        gs_lanes inverse = 1 / (c * (p->noise + p->field * c)), e = c * (c * inverse);
        run.sum[GS_CAR_LOGS] *= e;
        run.sum[GS_CAR_SQUARES] += records[0] * e;
        run.sum[GS_CAR_GRADIENT] += e;
        GS_UNROLL
        for (int j = 0; j < field_taus; j++)
            run.sum[GS_CAR_GRADIENT + 1 + j] += records[1 + j] * inverse;
    }
    run.sum[GS_CAR_GRADIENT] *= p->field;
    GS_UNROLL
    for (int j = 0; j < field_taus; j++)
        run.sum[GS_CAR_GRADIENT + 1 + j] *= p->noise * p->ratio[j];
    run.smallest = run.sum[GS_CAR_LOGS];
    return run;
}

/* The file that includes this one defines these two. */
GS_INLINE gs_lanes gs_lanes_log(gs_lanes x);
GS_INLINE bool gs_lanes_all_at_least(gs_lanes x, real minimum);

/* Adds one run to the sums. Returns false, and adds nothing, if its product is too small. */
GS_INLINE bool gs_car_add_run(gs_lanes *sums, const gs_car_points *p, GS_GLOBAL const real *records,
                              int length, int field_taus, bool with_gradient) {
    gs_car_run run = with_gradient ? gs_car_run_sums_with_gradient(p, records, length, field_taus)
                                   : gs_car_run_sums(p, records, length, field_taus);
    if (length > 1 && !gs_lanes_all_at_least(run.smallest, GS_CAR_MIN_PRODUCT))
        return false;
    sums[GS_CAR_LOGS] += gs_lanes_log(run.sum[GS_CAR_LOGS]);
    GS_UNROLL
    for (int i = 1; i < gs_car_sum_count(field_taus, with_gradient); i++)
        sums[i] += run.sum[i];
    return true;
}

GS_INLINE void gs_car_add_modes(gs_lanes *sums, const gs_car_points *p,
                                GS_GLOBAL const real *records, int count, int field_taus,
                                bool with_gradient) {
    for (; count > 0; count -= GS_CAR_RUN, records += (int64_t)GS_CAR_RUN * (1 + field_taus))
        if (count < GS_CAR_RUN ||
            !gs_car_add_run(sums, p, records, GS_CAR_RUN, field_taus, with_gradient))
            for (int64_t k = 0; k < count && k < GS_CAR_RUN; k++)
                gs_car_add_run(sums, p, records + k * (1 + field_taus), 1, field_taus,
                               with_gradient);
}

#endif
