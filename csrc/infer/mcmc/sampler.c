#include "infer/mcmc/sampler_state.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "base/system.h"

const char *const gs_stat_names[GS_STAT_COUNT] = {
    "lp", "energy", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging"};

/* The metric is updated at these shares of the warm-up. The rest tunes the step size alone. */
static const double window_ends[GS_WINDOWS] = {0.1, 0.3, 0.7};
enum { MIN_TUNE_FOR_METRIC = 20 };

/* In standard deviations of the normal approximation at the mode. */
static const double start_spread = 2;

/* Steps rotate only if no axis has a larger misfit. Far out in a heavy tail, rotating and kicking
 * back has more error than leapfrog, which starts to show at a Student t with 8 degrees of freedom,
 * whose misfit is 0.06. */
static const double max_rotating_misfit = 0.05;

/* Three rotations this long just pass half an orbit, where a path turns. The tuner would go
 * further, since their error is small, but the draws' squares would then mix more slowly. */
static const double longest_rotation = 1.1;

/* With a total misfit below this, the metric has nothing left to learn. */
static const double settled_misfit = 0.02;

size_t gs_stage_end(const gs_sampler *s) {
    size_t tune = s->settings.tune;
    if (s->stage < GS_WINDOWS)
        return (size_t)(window_ends[s->stage] * (double)tune);
    return s->stage == GS_STEP_SIZE_STAGE ? tune : tune + s->settings.draws;
}

static bool is_tuning(const gs_sampler *s) {
    return s->stage < GS_DRAWING_STAGE;
}

static gs_status evaluate_positions(gs_sampler *s, size_t count, gs_call *call) {
    GS_TRY(gs_metric_to_parameters(&s->metric, count, s->positions, s->parameters, call));
    GS_TRY(
        s->target.evaluate(s->target.model, count, s->parameters, s->values, s->gradients, call));
    return gs_metric_whiten_gradients(&s->metric, count, s->gradients, s->whitened, call);
}

static void collect_draws(gs_sampler *s) {
    size_t n = s->target.size;
    for (size_t c = 0; c < s->settings.chains; c++)
        memcpy(s->positions + c * n, gs_nuts_draw(&s->chains[c])->position, n * sizeof(double));
}

/* Moves every chain to its row of `positions`, once those are evaluated. */
static void place_chains(gs_sampler *s) {
    size_t n = s->target.size;
    for (size_t c = 0; c < s->settings.chains; c++) {
        gs_nuts_point *draw = gs_nuts_draw(&s->chains[c]);
        memcpy(draw->position, s->positions + c * n, n * sizeof(double));
        memcpy(draw->gradient, s->whitened + c * n, n * sizeof(double));
        draw->log_density = s->values[c];
    }
}

/* A start far below what the normal approximation expects lies up a steep wall, where a chain would
 * stick, so it is drawn in toward the mode. */
static gs_status scatter_chains(gs_sampler *s, double mode_value, gs_call *call) {
    size_t n = s->target.size, chains = s->settings.chains;
    for (size_t c = 0; c < chains; c++)
        gs_random_normals(&s->chains[c].random, s->positions + c * n, n);
    for (size_t i = 0; i < chains * n; i++)
        s->positions[i] *= start_spread;
    double lowest = mode_value - start_spread * start_spread * ((double)n + 5);
    for (int attempt = 0; attempt < 60; attempt++) {
        GS_TRY(evaluate_positions(s, chains, call));
        bool all_placed = true;
        for (size_t i = 0; i < chains * n; i++)
            if (!(s->values[i / n] >= lowest)) {
                s->positions[i] /= 2;
                all_placed = false;
            }
        if (all_placed) {
            place_chains(s);
            return GS_OK;
        }
    }
    return GS_FAIL(call, GS_ERROR_VALUE, "the posterior density is not finite near its mode");
}

/* Leaves as many transitions for the step size as the first window has. */
static void skip_windows(gs_sampler *s) {
    size_t tune = s->settings.tune;
    for (size_t c = 0; c < s->settings.chains; c++)
        s->iterations[c] = tune - (size_t)(window_ends[0] * (double)tune);
    s->stage = GS_WINDOWS - 1;
}

static gs_status end_window(gs_sampler *s, gs_call *call) {
    gs_misfit misfit = gs_metric_misfit(&s->metric);
    collect_draws(s);
    GS_TRY(gs_metric_update(&s->metric, s->settings.chains, s->positions, call));
    GS_TRY(evaluate_positions(s, s->settings.chains, call));
    place_chains(s);
    s->rotates = misfit.worst < max_rotating_misfit;
    bool is_settled = misfit.total < settled_misfit;
    double log_longest = s->rotates ? log(longest_rotation) : INFINITY;
    s->tuner = gs_step_tuner_start(is_settled ? log_longest : s->tuner.log_average, log_longest);
    if (is_settled && s->settings.may_cut_tune)
        skip_windows(s);
    return GS_OK;
}

static void begin_transition(gs_sampler *s, size_t c) {
    if (s->iterations[c] < gs_stage_end(s))
        gs_nuts_begin(&s->chains[c],
                      exp(is_tuning(s) ? s->tuner.log_current : s->tuner.log_average), s->rotates);
}

static void begin_stage(gs_sampler *s, size_t stage) {
    s->stage = stage;
    for (size_t c = 0; c < s->settings.chains; c++)
        begin_transition(s, c);
}

static double acceptance_rate(const gs_nuts *chain) {
    return chain->acceptance_sum / (double)chain->steps;
}

static gs_status record_draw(gs_sampler *s, size_t c, gs_call *call) {
    const gs_sampler_options *settings = &s->settings;
    gs_nuts *chain = &s->chains[c];
    const gs_nuts_point *draw = gs_nuts_draw(chain);
    size_t place = c * settings->draws + s->iterations[c] - settings->tune;
    GS_TRY(gs_metric_to_parameters(&s->metric, 1, draw->position, s->parameters, call));
    s->target.report(s->target.model, s->parameters, settings->draws_out + place * s->target.size);

    const double stats[GS_STAT_COUNT] = {[GS_STAT_LP] = draw->log_density,
                                         [GS_STAT_ENERGY] = draw->energy,
                                         [GS_STAT_ACCEPTANCE_RATE] = acceptance_rate(chain),
                                         [GS_STAT_STEP_SIZE] = chain->step_size,
                                         [GS_STAT_TREE_DEPTH] = (double)chain->depth,
                                         [GS_STAT_N_STEPS] = (double)chain->steps,
                                         [GS_STAT_DIVERGING] = chain->diverged};
    for (size_t i = 0; i < GS_STAT_COUNT; i++)
        settings->stats_out[i * settings->chains * settings->draws + place] = stats[i];
    s->divergences += chain->diverged;
    return GS_OK;
}

static gs_status end_transition(gs_sampler *s, size_t c, gs_call *call) {
    gs_nuts *chain = &s->chains[c];
    if (s->stage < GS_WINDOWS)
        gs_metric_observe(&s->metric, gs_nuts_draw(chain)->position, gs_nuts_draw(chain)->gradient);
    if (is_tuning(s))
        gs_step_tuner_update(&s->tuner, s->settings.target_accept - acceptance_rate(chain));
    else
        GS_TRY(record_draw(s, c, call));
    s->iterations[c]++;
    begin_transition(s, c);
    return GS_OK;
}

static gs_status run_round(gs_sampler *s, gs_call *call) {
    size_t n = s->target.size, count = 0, end = gs_stage_end(s);
    for (size_t c = 0; c < s->settings.chains; c++)
        if (s->iterations[c] < end) {
            memcpy(s->positions + count * n, gs_nuts_wanted(&s->chains[c]), n * sizeof(double));
            s->batch[count++] = c;
        }
    if (count == 0) {
        if (s->stage < GS_WINDOWS)
            GS_TRY(end_window(s, call));
        begin_stage(s, s->stage + 1);
        return GS_OK;
    }
    GS_TRY(evaluate_positions(s, count, call));
    for (size_t i = 0; i < count; i++)
        if (gs_nuts_receive(&s->chains[s->batch[i]], s->values[i], s->whitened + i * n))
            GS_TRY(end_transition(s, s->batch[i], call));
    return GS_OK;
}

gs_status gs_sampler_create(const gs_target *target, const gs_maximum *mode,
                            const gs_sampler_options *settings, gs_arena *arena,
                            gs_sampler **sampler, gs_call *call) {
    size_t n = target->size, chains = settings->chains, entries = gs_size_product(chains, n);
    gs_sampler made = {.target = *target, .settings = *settings};
    made.chains = gs_arena_take(arena, chains, sizeof(gs_nuts));
    made.iterations = gs_arena_take(arena, chains, sizeof(size_t));
    made.batch = gs_arena_take(arena, chains, sizeof(size_t));
    made.values = gs_arena_doubles(arena, chains);
    made.positions = gs_arena_doubles(arena, entries);
    made.parameters = gs_arena_doubles(arena, entries);
    made.gradients = gs_arena_doubles(arena, entries);
    made.whitened = gs_arena_doubles(arena, entries);
    gs_sampler *s = gs_arena_take(arena, 1, sizeof *s);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t c = 0; c < chains; c++)
        gs_nuts_init(&made.chains[c], n, (gs_random){settings->seed, c, 0}, arena);
    GS_TRY(gs_metric_init(&made.metric, n, mode->point, mode->root, arena, call));
    /* For a standard normal the best step size shrinks as the fourth root of the dimension. */
    made.tuner = gs_step_tuner_start(log(1.5) - log((double)n + 2) / 4, INFINITY);

    *s = made;
    GS_TRY(scatter_chains(s, mode->value, call));
    begin_stage(s, settings->tune < MIN_TUNE_FOR_METRIC ? GS_STEP_SIZE_STAGE : 0);
    *sampler = s;
    return GS_OK;
}

gs_status gs_sampler_run(gs_sampler *sampler, double seconds, gs_call *call) {
    const gs_sampler_options *settings = &sampler->settings;
    size_t all = settings->chains * (settings->tune + settings->draws);
    double deadline = gs_seconds() + seconds;
    while (gs_sampler_transitions(sampler) < all) {
        GS_TRY(run_round(sampler, call));
        if (gs_seconds() >= deadline)
            break;
    }
    return GS_OK;
}

size_t gs_sampler_transitions(const gs_sampler *sampler) {
    size_t transitions = 0;
    for (size_t c = 0; c < sampler->settings.chains; c++)
        transitions += sampler->iterations[c];
    return transitions;
}

size_t gs_sampler_divergences(const gs_sampler *sampler) {
    return sampler->divergences;
}
