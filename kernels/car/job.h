/* What the host tells each pass over the modes of a CAR model. csrc/models/car/passes/passes.h says
 * what the passes compute. */
#ifndef GS_KERNELS_CAR_JOB_H
#define GS_KERNELS_CAR_JOB_H

#include "kernels/linalg/jobs.h"

/* The most precisions that the field may have. The noise has one more. */
#define GS_CAR_MAX_FIELD_TAUS 3

/* The columns of a table that has a row for each point, which is one value of the precisions.
 * kernels/math/car.h defines `noise`, `field` and the ratios. A table of draws has more columns
 * after GS_CAR_POINT_COLUMNS. It ends with two sets of coordinates on the design's basis: the
 * draw's `delta` (see csrc/models/car/basis.h), and the part of its fit that is excluded from the
 * surface. The surface is phi or phi + X beta. */
enum {
    GS_CAR_NOISE,
    GS_CAR_FIELD,
    GS_CAR_RATIOS,
    GS_CAR_POINT_COLUMNS = GS_CAR_RATIOS + GS_CAR_MAX_FIELD_TAUS,
    GS_CAR_NOISE_SD = GS_CAR_POINT_COLUMNS,
    GS_CAR_DRAW_WEIGHT, /* 1 / (the draw's number + 1) */
    GS_CAR_COEFFICIENTS
};

/* Sums over modes: of log e, of z^2 e, and of the derivative of log e in each log tau. In a mode, z
 * is y's residual, and e is y's precision. */
typedef enum {
    GS_CAR_LOGS,
    GS_CAR_SQUARES,
    GS_CAR_GRADIENT,
    GS_CAR_MAX_SUMS = GS_CAR_GRADIENT + 1 + GS_CAR_MAX_FIELD_TAUS
} gs_car_sum;

GS_INLINE int gs_car_sum_count(int field_taus, bool with_gradient) {
    return with_gradient ? GS_CAR_GRADIENT + 1 + field_taus : GS_CAR_GRADIENT;
}

/* What to compute for a surface: its conditional mean, a draw, or a draw plus new noise. */
typedef enum {
    GS_CAR_CONDITIONAL_MEAN,
    GS_CAR_FIELD_DRAW,
    GS_CAR_PREDICTIVE_DRAW
} gs_car_draw_kind;

/* Each of the sampler's candidates and each draw has its own random streams, so batches do not
 * change the results. */
typedef enum {
    GS_CAR_CANDIDATE_STREAM,
    GS_CAR_COEFFICIENT_STREAM,
    GS_CAR_FIELD_STREAM,
    GS_CAR_STREAM_COUNT
} gs_car_stream_kind;

GS_INLINE uint64_t gs_car_stream(gs_car_stream_kind kind, uint64_t number) {
    return number * GS_CAR_STREAM_COUNT + kind;
}

typedef struct {
    gs_layout table, spectrum, columns, target;
    uint64_t seed, first_draw, chunk_modes;
    uint32_t with_gradient, draw_kind;
} gs_car_job;

#endif
