/* The regularised horseshoe prior (Piironen and Vehtari 2017), in coordinates that suit a sampler
 * whether the data or the prior determine a member.
 *
 * Each member x is normal with mean 0 and precision w = (1 / (tau lambda)^2 + 1 / c^2) / unit^2.
 * Its local scale lambda and the global scale tau are half-t, and the slab's c^2 is inverse gamma.
 * A point holds
 *
 *     z = x sqrt(h + w)
 *
 * in place of x, where h is a fixed share of the likelihood's curvature in x. That is the
 * non-centred form where w dominates, and the centred form where h does. Either way z has a
 * conditional sd near 1.
 *
 * The `scales` of a point are each log lambda, and then the logs of tau and of c, each relative to
 * the scale of its prior. */
#ifndef GS_INFER_HORSESHOE_H
#define GS_INFER_HORSESHOE_H

#include <stdbool.h>
#include <stddef.h>

enum { GS_SHARED_SCALES = 2 }; /* tau and c */

typedef struct {
    double local_df, global_df, global_scale, slab_df, slab_scale;
    bool follows_sigma; /* `global_scale` is multiplied by the likelihood's last parameter */
} gs_horseshoe_prior;

typedef struct {
    size_t position; /* among the likelihood's parameters */
    double unit;
    double curvature; /* h, times unit^2 */
} gs_horseshoe_member;

typedef struct {
    gs_horseshoe_prior prior;
    size_t parameter_count, count; /* of the likelihood's parameters, and of members */
    gs_horseshoe_member *members;
} gs_horseshoe;

/* How many scales a point has. These two take NULL for no horseshoe. */
static inline size_t gs_horseshoe_scale_count(const gs_horseshoe *horseshoe) {
    return horseshoe ? horseshoe->count + GS_SHARED_SCALES : 0;
}

static inline size_t gs_horseshoe_reported_count(const gs_horseshoe *horseshoe) {
    return horseshoe ? GS_SHARED_SCALES : 0;
}

/* Replaces each member's z in `parameters` by x. Returns the log prior of the z and the scales. */
double gs_horseshoe_apply(const gs_horseshoe *horseshoe, const double *scales, double *parameters);

/* Replaces each member's x by z. */
void gs_horseshoe_invert(const gs_horseshoe *horseshoe, const double *scales, double *parameters);

/* Takes the gradient of some function by the `parameters` that gs_horseshoe_apply gave. Replaces it
 * by the gradient of that function plus the log prior, by the z, and appends that by the scales. */
void gs_horseshoe_gradient(const gs_horseshoe *horseshoe, const double *scales,
                           const double *parameters, double *gradient);

/* Does the same for a curvature, with a positive definite stand-in for the prior's. `matrix` grows
 * by a row and a column for each scale. */
void gs_horseshoe_curvature(const gs_horseshoe *horseshoe, const double *scales,
                            const double *parameters, double *matrix);

/* Writes tau and c. */
void gs_horseshoe_report(const gs_horseshoe *horseshoe, const double *scales,
                         const double *parameters, double *shared);

/* The sd of a member's x, given the scales. */
double gs_horseshoe_sd(const gs_horseshoe *horseshoe, const double *scales,
                       const double *parameters, size_t member);

/* One step of a search for typical scales. `parameters` is the posterior mode given the present
 * scales, and `shares` has the share of each member's prior variance that the data remove. */
void gs_horseshoe_refit(const gs_horseshoe *horseshoe, const double *parameters,
                        const double *shares, double *scales);

#endif
