/* Runs NUTS chains side by side, so that one evaluation of the target serves them all.
 *
 * A round is one call of the target's `evaluate`. It computes the next gradient of every chain,
 * even if the chains are in different transitions. The warm-up is divided into windows, after each
 * of which the metric is refitted to all the chains' draws. Chains wait for each other only there,
 * and at the end of the warm-up. */
#ifndef GS_INFER_SAMPLER_H
#define GS_INFER_SAMPLER_H

#include "infer/mcmc/metric.h"
#include "infer/mcmc/options.h"
#include "infer/target.h"

/* What is recorded with each draw, under ArviZ's names. */
enum {
    GS_STAT_LP,
    GS_STAT_ENERGY,
    GS_STAT_ACCEPTANCE_RATE,
    GS_STAT_STEP_SIZE,
    GS_STAT_TREE_DEPTH,
    GS_STAT_N_STEPS,
    GS_STAT_DIVERGING,
    GS_STAT_COUNT
};

extern const char *const gs_stat_names[GS_STAT_COUNT];

typedef struct gs_sampler gs_sampler;

/* The chains start overdispersed around the metric's centre. The centre may be any point of finite
 * density: it need not be a mode. Of the target, the sampler calls only `evaluate`, and `report` to
 * record a draw. The sampler lives in `arena`, and takes over the metric. */
gs_status gs_sampler_create(const gs_target *target, const gs_metric *metric,
                            const gs_sampler_options *options, gs_arena *arena,
                            gs_sampler **sampler, gs_call *call);

/* Runs for about `seconds`, or to the end. The draws do not depend on how a run is cut up. After a
 * failure the sampler cannot go on. */
gs_status gs_sampler_run(gs_sampler *sampler, double seconds, gs_call *call);

/* The transitions so far, over all chains. The count includes the warm-up, and any of its
 * transitions that `may_end_warmup_early` skipped. */
size_t gs_sampler_transitions(const gs_sampler *sampler);

/* The rows of `draws_out` and `stats_out` that a chain has filled. They never change again. */
size_t gs_sampler_recorded(const gs_sampler *sampler, size_t chain);

/* The divergent transitions since the warm-up, over all chains. */
size_t gs_sampler_divergences(const gs_sampler *sampler);

#endif
