/* Linear algebra with the curvature in the effects, at the rows' kept weights. It never forms a
 * matrix. Each product is a pass on the device, for GS_LANE_QUAD vectors at once.
 *
 * A *block* has a row for each effect, with the table's width. The transport is close to a square
 * root of the curvature's inverse, so in z the curvature is near the identity. */
#ifndef GS_MODELS_GLMM_SAMPLE_RESPONSE_H
#define GS_MODELS_GLMM_SAMPLE_RESPONSE_H

#include <string.h>

#include "models/glmm/sample/density.h"

typedef struct {
    const gs_mixed_density *density;
    size_t count, width;
    double *forcing;
    /* Three blocks that lie together, as they do in the table. */
    double *effects, *shifts, *scores;
    double *solution, *residual, *direction, *product; /* a row of effects for each lane */
    double *zeros;                                     /* a parameter vector */
} gs_responder;

gs_status gs_responder_init(gs_responder *responder, const gs_mixed_density *density,
                            gs_store *store, gs_call *call);

static inline void gs_clear_block(const gs_responder *responder, double *block) {
    memset(block, 0, responder->count * responder->width * sizeof *block);
}

/* Sets the lanes to the point's precision and roots, with every coefficient and shift at 0. A group
 * whose root is 0 is held at 0. */
void gs_linearise_at(const gs_responder *responder, gs_mixed_point point);

/* Passes over the rows at the lanes' inputs and these `effects`, and receives the results. */
gs_status gs_pass_at_effects(const gs_responder *responder, uint32_t kind, const double *effects,
                             gs_call *call);

/* Reads the last pass's sums of scores into a block. */
gs_status gs_read_scores(const gs_responder *responder, double *scores, gs_call *call);

/* Multiplies vectors in z by the curvature. Each array has a row of effects for each lane. */
gs_status gs_multiply_curvature(const gs_responder *responder, const double *vectors,
                                double *products, gs_call *call);

/* Pulls `forcing` back to a gradient by z, in `residual`. */
gs_status gs_pull_back_forcing(const gs_responder *responder, gs_call *call);

/* Finds how the effects' mode moves when `forcing` is added to their scores, in the lanes that
 * gs_linearise_at has set. It fills the three blocks, and adds the forcing to `scores`.
 *
 * `energies` is NULL, or has each lane's curvature of whatever causes the forcing. The solution is
 * then accurate relative to the part of it that the effects cannot cancel. `gains` receives the
 * parts that they do cancel. */
gs_status gs_respond(const gs_responder *responder, const double *energies, double *gains,
                     gs_call *call);

/* Replaces `scores` by the linear terms b for which the transport gives `effects` at z = 0, if
 * those are a mode: the scores, plus H times the effects, plus the shifts. */
void gs_find_linear_terms(const gs_responder *responder);

#endif
