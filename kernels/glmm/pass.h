/* What a pass over a mixed model's rows does for one row, on both back ends. The gradient of the
 * Laplace approximation is built up in three passes, as docs/internals/mixed-method.md derives. */
#ifndef GS_KERNELS_GLMM_PASS_H
#define GS_KERNELS_GLMM_PASS_H

#include "kernels/glmm/groups.h"
#include "kernels/math/glm/row.h"

/* Writes `values`, `scores`, `working` and `aux_scores`, at the effects in `vector`. */
#define GS_VALUE_PASS 0
/* Likewise, but `values` receives the derivative of minus half the log determinant by the row's
 * predictor. Adds the derivatives at fixed effects to the gradients, and writes `cross_weights`. */
#define GS_DETERMINANT_PASS 1
/* Adds the last pass's scores to the gradients, times the entry of `vector` for the row's level. */
#define GS_AVERAGE_PASS 2
/* Adds to the gradients what the mode's movement contributes. `vector` holds the adjoint. */
#define GS_ADJOINT_PASS 3
/* Writes to `gradients` a shift of each row's predictor: `shift` times its conditional standard
 * deviation, plus twice the square of `shift` times the adjoint in `vector`. */
#define GS_SHIFT_PASS 4
/* Adds to `working` each shift times the weight's derivative at the shifted predictor. */
#define GS_SHIFTED_WEIGHT_PASS 5

typedef struct {
    real precision; /* multiplies the rows' weights */
    real shift;
    uint32_t kind;
    uint32_t uses_expected;  /* `working` receives the expected weights, not the observed */
    uint32_t has_dispersion; /* "aux" is the log of the precision */
    uint32_t has_cutpoints;
    uint32_t has_averages; /* an average pass has already begun the gradients */
    uint32_t unused;
} gs_mixed_job;

/* Those of aux are null if the family has none. `gradients` are by the rows' predictors. */
typedef struct {
    GS_ON_DEVICE real *values, *scores, *working, *gradients;
    GS_ON_DEVICE real *aux_scores, *cross_weights, *aux_gradients;
} gs_mixed_results;

GS_INLINE bool gs_needs_row_function(gs_mixed_job job) {
    return job.kind == GS_VALUE_PASS || job.kind == GS_DETERMINANT_PASS ||
           job.kind == GS_SHIFTED_WEIGHT_PASS;
}

/* A precision multiplies the whole deviance. */
GS_INLINE gs_row gs_with_dispersion(gs_mixed_job job, gs_row row) {
    row.aux_score = job.has_dispersion ? row.value : row.aux_score;
    row.cross_weight = job.has_dispersion ? -row.score : row.cross_weight;
    row.weight_by_aux = job.has_dispersion ? row.weight : row.weight_by_aux;
    return row;
}

/* `weight` includes the precision. */
GS_INLINE void gs_write_row(gs_mixed_job job, gs_mixed_results out, uint64_t i, gs_row row,
                            real weight) {
    out.values[i] = weight * row.value;
    out.scores[i] = weight * row.score;
    out.working[i] = weight * (job.uses_expected ? row.expected : row.weight);
    if (out.aux_scores)
        out.aux_scores[i] = weight * row.aux_score;
}

/* `variance` is the conditional variance of the row's predictor. */
GS_INLINE void gs_write_determinant_terms(gs_mixed_job job, gs_mixed_results out, uint64_t i,
                                          gs_row row, real weight, real variance) {
    real factor = -weight * variance / 2;
    out.values[i] = factor * row.weight_d1;
    out.gradients[i] = (job.has_averages ? out.gradients[i] : out.scores[i]) + out.values[i];
    if (!out.aux_scores)
        return;
    out.aux_gradients[i] =
        (job.has_averages ? out.aux_gradients[i] : out.aux_scores[i]) + factor * row.weight_by_aux;
    out.cross_weights[i] = weight * row.cross_weight;
}

/* An average or an adjoint pass. `effect` is the row of Z times the vector. */
GS_INLINE void gs_add_to_gradients(gs_mixed_job job, gs_mixed_results out, uint64_t i,
                                   real effect) {
    bool is_average = job.kind == GS_AVERAGE_PASS, keeps = !is_average || job.has_averages;
    out.gradients[i] = (keeps ? out.gradients[i] : 0) +
                       gs_times(effect, is_average ? out.scores[i] : -out.working[i]);
    if (out.aux_scores)
        out.aux_gradients[i] =
            (keeps ? out.aux_gradients[i] : 0) +
            gs_times(effect, is_average ? out.aux_scores[i] : -out.cross_weights[i]);
}

GS_INLINE real gs_predictor_shift(gs_mixed_job job, real variance, real adjoint) {
    return job.shift * ((real)sqrt((gs_literal)gs_abs(variance)) + 2 * job.shift * adjoint);
}

/* An average pass ignores the group's values. */
GS_INLINE gs_group_place gs_pass_place(gs_mixed_job job, gs_grouped_rows z, uint32_t group) {
    gs_group_place place = z.places[group];
    place.first_value = job.kind == GS_AVERAGE_PASS ? GS_NO_VALUES : place.first_value;
    return place;
}

#endif
