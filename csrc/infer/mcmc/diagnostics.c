/* Computing the sd, Monte Carlo error, ESS and R-hat of each parameter. See diagnostics.h. */
#include "infer/mcmc/diagnostics.h"

#include <math.h>
#include <stdlib.h>

#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"
#include "linalg/host/dense.h"

const char *const gs_diagnostic_names[GS_DIAGNOSTIC_COUNT] = {"sd", "mcse_mean", "ess_bulk",
                                                              "ess_tail", "r_hat"};

enum { MIN_DRAWS = 4 };

/* With more draws in total, the calling thread does all the work. One parameter could then take
 * long, and other threads cannot see Ctrl-C. */
enum { MAX_SHARED_DRAWS = 1 << 14 };

static const double tail_probability = 0.05;

typedef struct {
    double value;
    size_t index;
} ranked;

/* Each chain counts as two halves, without its middle draw if it has one. */
typedef struct {
    size_t chains, draws;
    size_t halves, length, split_count; /* split_count = halves * length */
    double *all;                        /* one parameter's draws */
    double *split, *series;             /* the draws in the halves, and a transform of them */
    double *means;                      /* of each half */
    double *normal_scores;              /* for ranks 1, 1.5, 2 and so on */
    ranked *sorted, *folded;
} workspace;

/* The normal quantiles of (rank - 3/8) / (split_count + 1/4). They are found by Newton's method,
 * from the middle outwards. Each search starts at the previous quantile, and from that side it
 * cannot overshoot. */
static gs_status tabulate_normal_scores(const workspace *w, gs_call *call) {
    const double root_half = 0.7071067811865476, root_two_pi = 2.5066282746310002;
    double z = 0;
    for (size_t i = w->split_count; i-- > 0;) {
        double probability = ((double)i / 2 + 0.625) / ((double)w->split_count + 0.25), step = 1;
        for (int round = 0; round < 20 && fabs(step) > 1e-9; round++) {
            step = (erfc(-z * root_half) / 2 - probability) * root_two_pi * exp(z * z / 2);
            z -= step;
        }
        w->normal_scores[i] = z;
        w->normal_scores[2 * (w->split_count - 1) - i] = -z;
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

static int compare_ranked(const void *left, const void *right) {
    double a = ((const ranked *)left)->value, b = ((const ranked *)right)->value;
    return (a > b) - (a < b);
}

static void sort(const workspace *w, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        w->sorted[i] = (ranked){values[i], i};
    qsort(w->sorted, count, sizeof *w->sorted, compare_ranked);
}

/* A quantile of the `count` values that were sorted last. */
static double quantile(const workspace *w, size_t count, double probability) {
    double index = probability * (double)(count - 1);
    const ranked *below = &w->sorted[(size_t)index];
    return below[0].value + (index - floor(index)) * (below[1].value - below[0].value);
}

/* Orders the distances of the sorted draws from their median, by merging the two sides. */
static void fold(const workspace *w) {
    const ranked *below = &w->sorted[w->split_count / 2], *above = below;
    double median = (below[-1].value + above->value) / 2;
    for (size_t i = 0; i < w->split_count; i++) {
        bool takes_above = below == w->sorted || (above < w->sorted + w->split_count &&
                                                  above->value - median < median - below[-1].value);
        const ranked *next = takes_above ? above++ : --below;
        w->folded[i] = (ranked){fabs(next->value - median), next->index};
    }
}

/* Sets the series to the normal scores of some sorted values. Ties share their mean rank. */
static void normalise_ranks(const workspace *w, const ranked *sorted) {
    for (size_t first = 0, last; first < w->split_count; first = last + 1) {
        for (last = first; last + 1 < w->split_count; last++)
            if (sorted[last + 1].value != sorted[first].value)
                break;
        for (size_t i = first; i <= last; i++)
            w->series[sorted[i].index] = w->normal_scores[first + last];
    }
}

/* Subtracts the mean, and returns it. */
static double centre(double *values, size_t count) {
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i];
    mean /= (double)count;
    for (size_t i = 0; i < count; i++)
        values[i] -= mean;
    return mean;
}

static double autocovariance(const workspace *w, size_t lag) {
    double sum = 0;
    for (const double *half = w->series; half < w->series + w->split_count; half += w->length)
        sum += gs_dot(half, half + lag, w->length - lag);
    return sum / (double)w->split_count;
}

typedef struct {
    double within, pooled;
} variances;

/* As a side effect, this centres each half of the series. */
static variances find_variances(const workspace *w) {
    for (size_t half = 0; half < w->halves; half++)
        w->means[half] = centre(w->series + half * w->length, w->length);
    centre(w->means, w->halves);
    double between = gs_dot(w->means, w->means, w->halves) / (double)(w->halves - 1);
    double spread = autocovariance(w, 0), length = (double)w->length;
    return (variances){spread * length / (length - 1), spread + between};
}

static double autocorrelation(const workspace *w, variances v, size_t lag) {
    return lag == 0 ? 1 : 1 - (v.within - autocovariance(w, lag)) / v.pooled;
}

/* Geyer's initial monotone sequence: sums of pairs of autocorrelations count while they are
 * positive, and may not rise. Chains that mix need only a few lags, so a Fourier transform would
 * not pay. */
static gs_status effective_size(const workspace *w, variances v, double *size, gs_call *call) {
    double autocorrelation_time = -1, min_pair = INFINITY, split_count = (double)w->split_count;
    for (size_t lag = 0;; lag += 2) {
        double even = autocorrelation(w, v, lag), pair = even + autocorrelation(w, v, lag + 1);
        if (!(pair > 0) || lag + 4 >= w->length) {
            autocorrelation_time += pair >= 0 ? even : fmax(even, 0);
            break;
        }
        min_pair = fmin(min_pair, pair);
        autocorrelation_time += 2 * min_pair;
        GS_TRY(gs_poll(call));
    }
    *size = v.pooled > 0 ? split_count / fmax(autocorrelation_time, 1 / log10(split_count)) : NAN;
    return gs_poll(call);
}

static gs_status find_tail_size(const workspace *w, double *size, gs_call *call) {
    size_t count = w->chains * w->draws;
    double sizes[2];
    sort(w, w->all, count);
    for (int tail = 0; tail < 2; tail++) {
        double bound = quantile(w, count, tail ? 1 - tail_probability : tail_probability);
        for (size_t i = 0; i < w->split_count; i++)
            w->series[i] = w->split[i] <= bound;
        GS_TRY(effective_size(w, find_variances(w), &sizes[tail], call));
    }
    *size = fmin(sizes[0], sizes[1]);
    return GS_OK;
}

/* R-hat is the larger of its values for the draws and for their distances from the median. */
static gs_status find_rank_measures(const workspace *w, double *results, gs_call *call) {
    if (w->split_count < w->chains * w->draws) /* else find_tail_size has sorted these draws */
        sort(w, w->split, w->split_count);
    normalise_ranks(w, w->sorted);
    variances bulk = find_variances(w);
    GS_TRY(effective_size(w, bulk, &results[GS_ESS_BULK], call));
    fold(w);
    normalise_ranks(w, w->folded);
    variances folded = find_variances(w);
    results[GS_R_HAT] = sqrt(fmax(bulk.pooled / bulk.within, folded.pooled / folded.within));
    return GS_OK;
}

static gs_status diagnose_one(const workspace *w, double *results, gs_call *call) {
    size_t count = w->chains * w->draws;
    for (size_t i = 0; i < count; i++)
        w->series[i] = w->all[i] - w->all[0];
    centre(w->series, count);
    results[GS_SD] = gs_norm(w->series, count) / sqrt((double)count - 1);
    if (w->draws < MIN_DRAWS)
        return GS_OK;

    for (size_t half = 0; half < w->halves; half++) {
        const double *source = w->all + half / 2 * w->draws + half % 2 * (w->draws - w->length);
        for (size_t i = 0; i < w->length; i++)
            w->split[half * w->length + i] = source[i];
    }
    for (size_t i = 0; i < w->split_count; i++) /* scaled, so that squares cannot overflow */
        w->series[i] = (w->split[i] - w->all[0]) / results[GS_SD];
    double size;
    GS_TRY(effective_size(w, find_variances(w), &size, call));
    results[GS_MCSE_MEAN] = results[GS_SD] / sqrt(size);
    GS_TRY(find_tail_size(w, &results[GS_ESS_TAIL], call));
    return find_rank_measures(w, results, call);
}

typedef struct {
    const double *values;
    size_t parameters;
    double *results;
    workspace *workspaces; /* one for each thread */
    gs_call *call;
    gs_status status;
} diagnosis;

/* Only the calling thread polls, and only a poll can fail. */
static void diagnose_parameter(void *context, size_t j, size_t worker) {
    diagnosis *d = context;
    if (worker == 0 && d->status != GS_OK)
        return;
    const workspace *w = &d->workspaces[worker];
    double results[GS_DIAGNOSTIC_COUNT] = {NAN, NAN, NAN, NAN, NAN};
    for (size_t i = 0; i < w->chains * w->draws; i++)
        w->all[i] = d->values[i * d->parameters + j];
    if (worker > 0)
        diagnose_one(w, results, &(gs_call){0});
    else
        d->status = diagnose_one(w, results, d->call);
    for (size_t which = 0; which < GS_DIAGNOSTIC_COUNT; which++)
        d->results[which * d->parameters + j] = results[which];
}

static workspace alloc_workspace(gs_arena *arena, size_t chains, size_t draws,
                                 double *normal_scores) {
    size_t count = gs_size_product(chains, draws);
    workspace w = {.chains = chains, .draws = draws, .halves = 2 * chains, .length = draws / 2};
    w.split_count = w.halves * w.length;
    w.all = gs_arena_doubles(arena, count);
    w.split = gs_arena_doubles(arena, count);
    w.series = gs_arena_doubles(arena, count);
    w.means = gs_arena_doubles(arena, w.halves);
    w.normal_scores = normal_scores;
    w.sorted = gs_arena_alloc(arena, count, sizeof(ranked));
    w.folded = gs_arena_alloc(arena, count, sizeof(ranked));
    return w;
}

static gs_status diagnose_all(diagnosis *d, size_t chains, size_t draws, gs_arena *arena) {
    size_t count = gs_size_product(chains, draws);
    size_t threads = count <= MAX_SHARED_DRAWS ? gs_thread_count() : 1;
    double *normal_scores = gs_arena_alloc(arena, count, 2 * sizeof(double));
    d->workspaces = gs_arena_alloc(arena, threads, sizeof(workspace));
    GS_TRY(gs_arena_check(arena, d->call));
    for (size_t i = 0; i < threads; i++)
        d->workspaces[i] = alloc_workspace(arena, chains, draws, normal_scores);
    GS_TRY(gs_arena_check(arena, d->call));
    GS_TRY(tabulate_normal_scores(d->workspaces, d->call));
    size_t per_step = threads > 1 ? 1 : gs_max(d->parameters, 1);
    GS_TRY(gs_parallel_steps(d->parameters, per_step, diagnose_parameter, d, d->call));
    return d->status;
}

gs_status gs_diagnose(const double *values, size_t chains, size_t draws, size_t parameters,
                      double *results, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = diagnose_all(&(diagnosis){values, parameters, results, .call = call}, chains,
                                    draws, &arena);
    gs_arena_free(&arena);
    return status;
}
