/* The change of variables from whitened coordinates z to the effects, on the device.
 * docs/internals/mixed-sampler.md derives it, and kernels/glmm/transport.h has one level's part.
 *
 * It is defined by a quadratic that stands in for the log-likelihood: each level's curvature H and
 * linear term b, and *couplings*. A coupling shifts an effect's linear term in proportion to
 * something upstream: an effect of an ancestor, or a coefficient or cutpoint less its anchor. The
 * sampler is exact whatever these are. */
#ifndef GS_MODELS_GLMM_SAMPLE_TRANSPORT_H
#define GS_MODELS_GLMM_SAMPLE_TRANSPORT_H

#include "design/lanes.h"
#include "kernels/glmm/transport.h"
#include "models/glmm/sample/effects.h"

/* A group with more columns needs more private memory than a work-item can count on. */
enum { GS_MAX_DEVICE_COLUMNS = 16 };

typedef struct {
    uint32_t effect, source; /* the source is a row of the table */
    double factor;
} gs_coupling;

typedef struct {
    size_t first_task, task_count;
    gs_lane_product shifts, children;
} gs_tier;

/* A zeroed struct may be released. */
typedef struct {
    const gs_effects *effects;
    gs_lanes *lanes;
    gs_store store;
    gs_transport_job job;
    size_t upstream_row, root_row; /* inputs; the roots are laid out by `square` */
    size_t upstream_count, max_size;

    gs_tier tiers[GS_MAX_GROUPS];
    gs_level_task *tasks;
    gs_buffer task_buffer;
    gs_lane_sums group_sums[GS_MAX_GROUPS];
    double *numbers; /* on the CPU, each thread's scratch */

    /* On the host: b, then each group's curvatures, then the bases. */
    double *frozen;
    size_t frozen_count, curvatures[GS_MAX_GROUPS];
    gs_buffer frozen_buffer;

    /* Those to ancestors come first, and then the others, in the order of their sources. */
    gs_coupling *couplings;
    size_t nested_count, coupling_count, capacity;
    size_t nested_starts[GS_MAX_GROUPS][GS_MAX_GROUPS];
    /* The table's outgoing product gives minus the gradient by each upstream parameter, in pieces.
     */
    size_t *first_pieces;

    /* A row of effects for each lane. */
    gs_buffer z, gradients, reported;
} gs_transport;

/* The next three set up a transport, in this order, as those of packing.h do. The last rows that
 * gs_reserve_transport adds are the effects and then the shifts. The caller adds the rows of the
 * scores' sums next. */
void gs_plan_transport(gs_transport *transport, const gs_effects *effects, size_t upstream_count,
                       size_t *next_input);
gs_status gs_reserve_transport(gs_transport *transport, gs_lanes *lanes, gs_call *call);
gs_status gs_store_transport(gs_transport *transport, gs_call *call);
void gs_release_transport(gs_transport *transport);

/* Entry (a, b) of each level's H, for one group. */
static inline double *gs_curvatures(const gs_transport *transport, size_t group, size_t a,
                                    size_t b) {
    const gs_effect_group *g = &transport->effects->groups[group];
    return transport->frozen + transport->curvatures[group] + (a * g->size + b) * g->levels;
}

/* The couplings of all a group's effects, in their order, to one column of an ancestor. */
static inline gs_coupling *gs_nested_couplings(const gs_transport *transport, size_t group,
                                               size_t ancestor, size_t column) {
    return transport->couplings + transport->nested_starts[group][ancestor] +
           column * gs_effect_count(&transport->effects->groups[group]);
}

/* Makes room for so many more couplings. */
gs_status gs_grow_couplings(gs_transport *transport, size_t count, gs_call *call);

/* Make the host's changes take effect. */
gs_status gs_send_frozen(const gs_transport *transport, gs_call *call);
gs_status gs_send_couplings(gs_transport *transport, gs_call *call);

typedef struct {
    bool ignores_z, is_linear; /* z is taken as 0, and b is */
} gs_transport_mode;

/* Writes the effects. */
gs_status gs_transport_forward(const gs_transport *transport, gs_transport_mode mode,
                               gs_call *call);

/* From the scores' sums, writes the gradients by z, and what the table's results need for the other
 * derivatives. */
gs_status gs_transport_backward(const gs_transport *transport, gs_transport_mode mode,
                                gs_call *call);

/* Writes only the shifts, for the effects that the table holds. */
gs_status gs_find_shifts(const gs_transport *transport, gs_call *call);

#endif
