/* A mixed model's log-likelihood, plus the log density of its effects, as a function of the
 * whitened coordinates z of transport.h. Those stay on the device. Each lane has a point of its
 * own. */
#ifndef GS_MODELS_GLMM_SAMPLE_DENSITY_H
#define GS_MODELS_GLMM_SAMPLE_DENSITY_H

#include "infer/mcmc/latent.h"
#include "models/glm/coordinates.h"
#include "models/glmm/sample/rows.h"
#include "models/glmm/sample/transport.h"

/* A zeroed struct may be released. It must not be moved. */
typedef struct {
    gs_arena arena;
    gs_effects effects;
    gs_lanes lanes;
    gs_sampled_rows rows;
    gs_transport transport;
    gs_latent latent;
    size_t size;    /* of a parameter vector (rows.h) */
    bool has_z;     /* the transport's z is set, although the sampler is not running */
    double *anchor; /* the parameter vector at which the transport was frozen */
} gs_mixed_density;

typedef struct {
    const gs_glm *model;
    gs_coordinate_options coordinates; /* with aux */
    const gs_group_input *groups;
    size_t group_count, chains;
} gs_density_input;

/* The device that samples such a model. */
gs_status gs_sampling_device(const gs_density_input *input, gs_device **device, gs_call *call);

/* The model must outlive the density. Release it even if this fails. */
gs_status gs_density_init(gs_mixed_density *density, const gs_density_input *input, gs_call *call);
void gs_density_release(gs_mixed_density *density);

/* The part of a point that the host holds. `roots` has a square root of each group's covariance,
 * for its whitened columns, laid out by `square`. */
typedef struct {
    const double *parameters, *roots;
} gs_mixed_point;

/* The factor of the rows' weights at a parameter vector, with its derivatives by aux. */
gs_derivatives gs_precision_at(const gs_mixed_density *density, const double *parameters);

/* Makes the first `count` lanes active, and the others not. */
void gs_use_lanes(const gs_mixed_density *density, size_t count);

/* Makes a lane active, at this point. */
void gs_set_lane(const gs_mixed_density *density, size_t lane, gs_mixed_point point);

/* Evaluates the active lanes. If the sampler is running, it moves their z first, and otherwise z is
 * 0. */
gs_status gs_run_density(const gs_mixed_density *density, gs_call *call);

/* After that, returns a lane's log density, and writes its gradient. */
double gs_read_lane(const gs_mixed_density *density, size_t lane, const double *parameters,
                    double *gradient, double *by_roots);

/* Writes the gradient by the parameters, without what aux adds through the precision. Returns minus
 * half the deviance. */
double gs_read_gradient(const gs_mixed_density *density, size_t lane, double *gradient);

#endif
