#include "infer/mcmc/snapshot.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "infer/mcmc/sampler_state.h"

/* One walk over the state measures it, writes it or reads it. */
typedef struct {
    double *target;
    const double *source;
    size_t used, count;
    bool is_damaged;
} tape;

static void pass_reals(tape *t, double *values, size_t count) {
    t->is_damaged |= t->source && count > t->count - t->used;
    if (t->is_damaged)
        return;
    if (t->source)
        memcpy(values, t->source + t->used, count * sizeof *values);
    if (t->target)
        memcpy(t->target + t->used, values, count * sizeof *values);
    t->used += count;
}

static uint64_t pass_whole(tape *t, uint64_t value, uint64_t most) {
    double number = (double)value;
    pass_reals(t, &number, 1);
    t->is_damaged |= !(number >= 0 && number <= fmin((double)most, 0x1p53));
    return t->is_damaged ? 0 : (uint64_t)number;
}

static void pass_tuning(tape *t, gs_sampler *s) {
    gs_metric *metric = &s->metric;
    gs_step_tuner *tuner = &s->tuner;
    size_t n = metric->size;
    double *scalars[] = {&tuner->anchor, &tuner->ceiling,     &tuner->mean_shortfall,
                         &tuner->count,  &tuner->log_current, &tuner->log_average,
                         &metric->count};
    for (size_t i = 0; i < GS_COUNT(scalars); i++)
        pass_reals(t, scalars[i], 1);
    pass_reals(t, metric->centre, n);
    pass_reals(t, metric->root, n * n);
    pass_reals(t, metric->misfits, n);
    gs_moments *moments[] = {&metric->positions, &metric->gradients};
    for (size_t i = 0; i < GS_COUNT(moments); i++) {
        pass_reals(t, moments[i]->sum, n);
        pass_reals(t, moments[i]->products, gs_metric_product_count(metric));
    }
}

static void pass_tree(tape *t, gs_nuts_tree *tree, size_t n) {
    double *vectors[] = {tree->first_momentum, tree->last_momentum, tree->momentum_sum,
                         tree->choice.position, tree->choice.gradient};
    for (size_t i = 0; i < GS_COUNT(vectors); i++)
        pass_reals(t, vectors[i], n);
    pass_reals(t, &tree->log_weight, 1);
    pass_reals(t, &tree->choice.log_density, 1);
    pass_reals(t, &tree->choice.energy, 1);
}

/* Each bit that is set in the count of leaves stands for a finished subtree. */
static void pass_transition(tape *t, gs_nuts *chain) {
    chain->depth = pass_whole(t, chain->depth, GS_MAX_DEPTH - 1);
    chain->leaves = pass_whole(t, chain->leaves, ((size_t)1 << chain->depth) - 1);
    chain->steps = pass_whole(t, chain->steps, (size_t)1 << GS_MAX_DEPTH);
    chain->rotates = pass_whole(t, chain->rotates, 1);
    pass_reals(t, &chain->step_size, 1);
    pass_reals(t, &chain->first_energy, 1);
    pass_reals(t, &chain->acceptance_sum, 1);
    for (int side = 0; side < 2; side++) {
        pass_reals(t, chain->ends[side].position, chain->size);
        pass_reals(t, chain->ends[side].momentum, chain->size);
        pass_reals(t, chain->ends[side].gradient, chain->size);
    }
    chain->tree_count = 1 + (size_t)__builtin_popcountll(chain->leaves);
    for (size_t level = 1; level < chain->tree_count; level++)
        pass_tree(t, &chain->trees[level], chain->size);
}

static void pass_chain(tape *t, gs_sampler *s, size_t c) {
    const gs_sampler_options *settings = &s->settings;
    gs_nuts *chain = &s->chains[c];
    size_t n = chain->size,
           done = s->iterations[c] = pass_whole(t, s->iterations[c], gs_stage_end(s));
    t->is_damaged |= s->stage == GS_DRAWING_STAGE && done < settings->tune;
    chain->random.index = pass_whole(t, chain->random.index, UINT64_MAX);
    chain->side = (int)pass_whole(t, (uint64_t)chain->side, 1);
    pass_tree(t, &chain->trees[0], n);
    if (done < gs_stage_end(s))
        pass_transition(t, chain);
    size_t kept = done - gs_min(done, settings->tune), first = c * settings->draws;
    pass_reals(t, settings->draws_out + first * n, kept * n);
    for (size_t i = 0; i < GS_STAT_COUNT; i++)
        pass_reals(t, settings->stats_out + i * settings->chains * settings->draws + first, kept);
}

static void pass_state(tape *t, gs_sampler *s) {
    s->stage = pass_whole(t, s->stage, GS_DRAWING_STAGE);
    s->divergences = pass_whole(t, s->divergences, SIZE_MAX);
    s->rotates = pass_whole(t, s->rotates, 1);
    pass_tuning(t, s);
    for (size_t c = 0; c < s->settings.chains; c++)
        pass_chain(t, s, c);
}

/* The state is followed by each chain's current draw, as it would be recorded. */
static size_t ending_size(const gs_sampler *s) {
    return s->settings.chains * s->target.size;
}

static gs_status report_draw(gs_sampler *s, size_t c, double *draw, gs_call *call) {
    GS_TRY(gs_metric_to_parameters(&s->metric, 1, gs_nuts_draw(&s->chains[c])->position,
                                   s->parameters, call));
    s->target.report(s->target.model, s->parameters, draw);
    return GS_OK;
}

size_t gs_snapshot_size(gs_sampler *sampler) {
    tape t = {0};
    pass_state(&t, sampler);
    return t.used + ending_size(sampler);
}

gs_status gs_snapshot_write(gs_sampler *sampler, double *numbers, gs_call *call) {
    tape t = {.target = numbers};
    pass_state(&t, sampler);
    for (size_t c = 0; c < sampler->settings.chains; c++)
        GS_TRY(report_draw(sampler, c, numbers + t.used + c * sampler->target.size, call));
    return GS_OK;
}

/* The chains' points are in the target's own coordinates. */
static gs_status compare_targets(gs_sampler *s, const double *draws, bool *is_same, gs_call *call) {
    const double negligible = 1e-6;
    size_t n = s->target.size;
    double *draw = s->gradients;
    *is_same = true;
    for (size_t c = 0; c < s->settings.chains; c++) {
        GS_TRY(report_draw(s, c, draw, call));
        for (size_t j = 0; j < n; j++)
            *is_same &= fabs(draw[j] - draws[c * n + j]) <= negligible * fabs(draw[j]);
    }
    return GS_OK;
}

gs_status gs_snapshot_restore(gs_sampler *sampler, const double *numbers, size_t count,
                              bool *is_same_target, gs_call *call) {
    tape t = {.source = numbers, .count = count};
    pass_state(&t, sampler);
    if (t.is_damaged || count - t.used != ending_size(sampler))
        return GS_FAIL(call, GS_ERROR_VALUE, "the sampler's state does not fit its settings");
    gs_metric_transpose_root(&sampler->metric);
    return compare_targets(sampler, numbers + t.used, is_same_target, call);
}
