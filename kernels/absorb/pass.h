/* What a pass over the sorted rows of a model with absorbed effects writes for each row, on both
 * back ends (csrc/models/glm/absorb/pass.h).
 *
 * A cutpoint is treated as a slope. An ordinal row has the curvature w a^2 + 2 c a d + q d^2, where
 * a is the change in eta less that in its lower cutpoint, and d is the change in the gap between
 * its cutpoints. That equals w (a + d c / w)^2 + (q - c^2 / w) d^2. The first term gives each
 * cutpoint a column of X, which is absorbed like any other. The second is a *remainder*, which
 * involves only the cutpoints. The first cutpoint is held at 0, and has no column. */
#ifndef GS_KERNELS_ABSORB_PASS_H
#define GS_KERNELS_ABSORB_PASS_H

#include "kernels/absorb/jobs.h"
#include "kernels/math/glm/row.h"

typedef struct {
    uint32_t width, slopes; /* all the columns of X, and those that are not of cutpoints */
    uint32_t has_slopes;    /* 0 if every slope is 0, so that X need not be read */
    uint32_t cutpoints, minors;
    /* The vector holds the slopes, then the row parameters of kernels/glm/layout.h, and from these
     * indices on, the effects. */
    uint32_t first_major, first_minor;
    uint32_t wants_expected; /* working weights */
    uint32_t wants_pearson;  /* the squared Pearson residual, in place of the value */
    /* With cutpoints: replace each row of X by the row's scores, and its score by 1. Otherwise the
     * cutpoints' columns are written afresh. */
    uint32_t wants_score_rows;
    float counts_below; /* if positive, the value is whether the expected weight is below this */
} gs_absorbed_job;

/* The terms of a row whose deviance depends on auxiliary parameters. With cutpoints, the weight is
 * the remainder. */
#define GS_AUX_SCORE_TERM 0
#define GS_AUX_WEIGHT_TERM 1
#define GS_ETA_SCORE_TERM 2
#define GS_AUX_TERMS 3

/* The score is (y - mean) mean' / variance, and the expected weight is mean'^2 / variance. */
GS_INLINE real gs_absorbed_value(gs_absorbed_job job, gs_row row) {
    real value = job.wants_pearson ? gs_times(row.score, row.score / row.expected) : row.value;
    return job.counts_below > 0 ? (real)(row.expected < job.counts_below) : value;
}

/* Under a link with a boundary, all the rows of a level can have an observed weight of 0 and yet a
 * score. The floor keeps such a level from looking converged. */
GS_INLINE real gs_absorbed_weight(gs_absorbed_job job, gs_row row) {
    real square = row.score * row.score;
    real floor = (row.expected < square ? row.expected : square) / (real)(1 << 27);
    return job.wants_expected ? row.expected : row.weight > floor ? row.weight : floor;
}

GS_INLINE real gs_cutpoint_ratio(gs_row row) {
    return row.weight > 0 ? row.cross_weight / row.weight : 0;
}

GS_INLINE void gs_write_aux_terms(gs_absorbed_job job, gs_row row, real weight,
                                  GS_ON_DEVICE real *terms) {
    real explained = job.cutpoints ? gs_cutpoint_ratio(row) * row.cross_weight : 0;
    terms[GS_AUX_SCORE_TERM] = weight * row.aux_score;
    terms[GS_AUX_WEIGHT_TERM] = weight * (row.aux_weight - explained);
    terms[GS_ETA_SCORE_TERM] = weight * row.score;
}

/* `x` is the row of X. A row of class k lies between the cutpoints k - 1 and k. */
GS_INLINE void gs_write_cutpoint_columns(gs_absorbed_job job, gs_row row, real weight,
                                         uint32_t class_number, GS_ON_DEVICE real *x) {
    real ratio = gs_cutpoint_ratio(row), score = weight * row.score;
    real remainder = weight * row.aux_score - score * ratio;
    real upper = job.wants_score_rows ? remainder : ratio;
    real lower = job.wants_score_rows ? -remainder : -1 - ratio;
    for (uint32_t j = 0; job.wants_score_rows && j < job.slopes; j++)
        x[j] *= score;
    for (uint32_t cutpoint = 1, j = job.slopes; j < job.width; cutpoint++, j++) {
        real entry = cutpoint == class_number ? upper : cutpoint + 1 == class_number ? lower : 0;
        x[j] = job.wants_score_rows ? score * x[j] + entry : entry;
    }
}

#endif
