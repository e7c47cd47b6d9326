/* What the host tells each pass over the modes of a CAR model. csrc/models/car/passes/passes.h says
 * what the passes compute. */
#ifndef GS_KERNELS_CAR_JOB_H
#define GS_KERNELS_CAR_JOB_H

#include "kernels/linalg/jobs.h"

#define GS_CAR_MAX_RATIOS 3

/* The columns of a table, which has a row for each point; see kernels/math/car.h. A table of draws
 * goes on past GS_CAR_POINT_COLUMNS. It ends with each draw's coefficients, and then with those of
 * the hidden part of the fit. */
enum {
    GS_CAR_NOISE,
    GS_CAR_FIELD,
    GS_CAR_RATIOS,
    GS_CAR_POINT_COLUMNS = GS_CAR_RATIOS + GS_CAR_MAX_RATIOS,
    GS_CAR_DEVIATION = GS_CAR_POINT_COLUMNS, /* the noise's */
    GS_CAR_SHARE,                            /* 1 / (the draw's number + 1) */
    GS_CAR_COEFFICIENTS
};

/* Sums over modes: of log e, of z^2 e, and of the derivative of log e in each log tau. */
typedef enum {
    GS_CAR_LOGS,
    GS_CAR_SQUARES,
    GS_CAR_SLOPES,
    GS_CAR_MAX_SUMS = GS_CAR_SLOPES + 1 + GS_CAR_MAX_RATIOS
} gs_car_sum;

GS_INLINE int gs_car_sum_count(int ratios, bool with_slopes) {
    return with_slopes ? GS_CAR_SLOPES + 1 + ratios : GS_CAR_SLOPES;
}

/* Which random terms a draw of the surface has. */
typedef enum { GS_CAR_NO_SCATTER, GS_CAR_OF_FIELD, GS_CAR_WITH_NOISE } gs_car_scatter_kind;

/* Each candidate and each draw has its own streams, so batches do not change the results. */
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
    uint64_t seed, first_draw, part_modes;
    uint32_t with_slopes, scatter;
} gs_car_job;

#endif
