/* The steps of csrc/infer/mcmc/latent.h for some coordinates of one chain, on both back ends. A
 * work-item keeps the same coordinates throughout a phase, so only sums need barriers. */
#ifndef GS_KERNELS_MCMC_LATENT_H
#define GS_KERNELS_MCMC_LATENT_H

#include "kernels/design/lanes.h"
#include "kernels/math/variates.h"
#include "kernels/mcmc/u_turn.h"

#define GS_MAX_STRETCHES 16
#define GS_LATENT_BATCHES 8

/* A chain's vectors. An end of the trajectory has a position, a gradient and a momentum. A point
 * has a position, a gradient and the values to record. A tree has the three of gs_momenta, but tree
 * 0's first two are at the backward and the forward end. */
#define GS_POSITION 0
#define GS_GRADIENT 1
#define GS_MOMENTUM 2
#define GS_RECORDED 2
#define GS_MOMENTUM_SUM 2
#define GS_END(direction) (3 * (direction))
#define GS_POINT(slot) (6 + 6 * (slot))
#define GS_TREE(number) (9 + 6 * (number))
#define GS_MEAN GS_POINT(GS_MAX_DEPTH + 1)
#define GS_SQUARES (GS_MEAN + 1)
#define GS_BATCH(number) (GS_MEAN + 2 + (number))
#define GS_KEPT(number) GS_BATCH(GS_LATENT_BATCHES + (number))

/* A chain's command, as input rows. The whole numbers among them are exact. */
#define GS_ACTION_ROW 1
#define GS_DIRECTION_ROW 2
#define GS_BEFORE_ROW 3 /* the times of the two kicks */
#define GS_AFTER_ROW 4
#define GS_COSINE_ROW 5
#define GS_SINE_ROW 6
#define GS_DRAW_ROW 7    /* the slot of the chain's current draw */
#define GS_LEAF_ROW 8    /* the slot for the new point, or -1 */
#define GS_TREE_ROW 9    /* the tree that the new point starts, or 0 for none */
#define GS_MERGES_ROW 10 /* how many merges follow, if no U-turn stops them */
#define GS_STREAM_ROW 11
#define GS_LATENT_INPUTS 12

#define GS_STEP 0
#define GS_BEGIN 1   /* draws a momentum at the current draw, and then steps */
#define GS_REFRESH 2 /* evaluates the current draw again */
#define GS_SCATTER 3 /* first sets it to normal variates, whose sd is in GS_SINE_ROW */

/* The sums that a step sends back. Each merge has its GS_U_TURN_PRODUCTS. */
#define GS_KINETIC 0
#define GS_FIRST_KINETIC 1
#define GS_FIRST_PRODUCT 2
#define GS_LATENT_SUMS (GS_FIRST_PRODUCT + GS_MAX_DEPTH * GS_U_TURN_PRODUCTS)

#define GS_DRIFT_PHASE 0
#define GS_STRETCH_PHASE 1
#define GS_PROJECT_PHASE 2
#define GS_KICK_PHASE 3
#define GS_RECORD_PHASE 4

typedef struct {
    uint64_t seed;
    real excesses[GS_MAX_STRETCHES]; /* each direction's stretch, less 1 */
    uint32_t phase, width, size, vectors, rank;
    gs_lane_sums sums, projections; /* both have a term for each task; the second has no results */
    /* For the record phase. `count` includes this draw, and `kept` is a vector, or 0. */
    uint32_t chain, slot, batch, starts_batch, kept;
    real count;
} gs_latent_job;

/* One chain's part of everything. */
typedef struct {
    gs_item_scratch scratch;
    gs_lane lane;
    uint32_t chain, task;
    uint64_t size, first, end;
    GS_ON_DEVICE real *vectors, *z, *gradients;
    GS_ON_DEVICE const real *reported, *directions;
} gs_latent_view;

#define GS_FOR_COORDINATES(e, v) for (uint64_t e = (v).first; (e) < (v).end; (e) += GS_ITEMS)

GS_INLINE GS_ON_DEVICE real *gs_chain_vector(gs_latent_view v, uint64_t number) {
    return v.vectors + number * v.size;
}

GS_INLINE uint32_t gs_command(gs_latent_view v, uint32_t row) {
    return (uint32_t)*gs_at(v.lane, row);
}

GS_INLINE void gs_write_latent_term(gs_latent_view v, gs_lane_sums sums, uint32_t sum, real value) {
    gs_write_term(v.scratch, v.lane, gs_term_row(sums, sum, v.task), value);
}

/* Each pair of variates serves two adjacent coordinates. The host's streams are below 2^63. */
GS_INLINE void gs_draw_normals(gs_latent_view v, uint64_t seed, real sd,
                               GS_ON_DEVICE real *target) {
    uint64_t stream = (uint64_t)1 << 63 | (uint64_t)*gs_at(v.lane, GS_STREAM_ROW) << 16 | v.chain;
    gs_pair pair = {0, 0};
    GS_FOR_COORDINATES(e, v) {
        if (GS_ITEMS > 1 || e == v.first || e % 2 == 0)
            pair = gs_normal_pair(gs_philox(seed, stream, e / 2));
        target[e] = sd * (e % 2 ? pair.second : pair.first);
    }
}

/* Sets both ends and tree 0 to the current draw, with the momentum that end 0 holds. Returns the
 * work-item's part of its square. */
GS_INLINE real gs_begin_latent(gs_latent_view v, uint32_t draw) {
    real square = 0;
    GS_FOR_COORDINATES(e, v) {
        real momentum = gs_chain_vector(v, GS_END(0) + GS_MOMENTUM)[e];
        square += momentum * momentum;
        gs_chain_vector(v, GS_END(1) + GS_MOMENTUM)[e] = momentum;
        for (uint32_t k = 0; k < 3; k++)
            gs_chain_vector(v, GS_TREE(0) + k)[e] = momentum;
        for (uint32_t k = GS_POSITION; k <= GS_GRADIENT; k++)
            gs_chain_vector(v, GS_END(0) + k)[e] = gs_chain_vector(v, GS_END(1) + k)[e] =
                gs_chain_vector(v, draw + k)[e];
    }
    return square;
}

/* A kick and a rotation, as in the split integrator of nuts.h. */
GS_INLINE void gs_rotate_latent(gs_latent_view v) {
    GS_ON_DEVICE real *position = gs_chain_vector(v, GS_END(gs_command(v, GS_DIRECTION_ROW))),
                      *gradient = position + GS_GRADIENT * v.size,
                      *momentum = position + GS_MOMENTUM * v.size;
    real time = *gs_at(v.lane, GS_BEFORE_ROW), cosine = *gs_at(v.lane, GS_COSINE_ROW),
         sine = *gs_at(v.lane, GS_SINE_ROW);
    GS_FOR_COORDINATES(e, v) {
        real x = position[e], p = momentum[e] + time * (gradient[e] + x);
        v.z[e] = position[e] = cosine * x + sine * p;
        momentum[e] = cosine * p - sine * x;
    }
}

/* Returns the work-item's part of a new momentum's square. */
GS_INLINE real gs_drift_phase(gs_latent_view v, uint64_t seed) {
    uint32_t action = gs_command(v, GS_ACTION_ROW), draw = GS_POINT(gs_command(v, GS_DRAW_ROW));
    bool begins = action == GS_BEGIN;
    if (begins || action == GS_SCATTER)
        gs_draw_normals(v, seed, begins ? 1 : *gs_at(v.lane, GS_SINE_ROW),
                        gs_chain_vector(v, begins ? GS_END(0) + GS_MOMENTUM : draw));
    real square = begins ? gs_begin_latent(v, draw) : 0;
    if (action <= GS_BEGIN) {
        gs_rotate_latent(v);
    } else {
        GS_FOR_COORDINATES(e, v) {
            v.z[e] = gs_chain_vector(v, draw)[e];
        }
    }
    return square;
}

/* Completes a step, or an evaluation of the draw. Returns the part of the momentum's square. */
GS_INLINE real gs_kick_phase(gs_latent_view v) {
    GS_ON_DEVICE real *end = gs_chain_vector(v, GS_END(gs_command(v, GS_DIRECTION_ROW)));
    bool steps = gs_command(v, GS_ACTION_ROW) <= GS_BEGIN;
    bool keeps_point = *gs_at(v.lane, GS_LEAF_ROW) >= 0;
    GS_ON_DEVICE real *point =
        gs_chain_vector(v, GS_POINT(keeps_point ? gs_command(v, GS_LEAF_ROW) : 0));
    uint32_t tree = gs_command(v, GS_TREE_ROW);
    real time = *gs_at(v.lane, GS_AFTER_ROW), square = 0;
    GS_FOR_COORDINATES(e, v) {
        real gradient = v.gradients[e], position = steps ? end[e] : point[e];
        real momentum = steps ? end[GS_MOMENTUM * v.size + e] + time * (gradient + position) : 0;
        square += momentum * momentum;
        end[GS_GRADIENT * v.size + e] = gradient;
        end[GS_MOMENTUM * v.size + e] = momentum;
        if (keeps_point) {
            point[e] = position;
            point[GS_GRADIENT * v.size + e] = gradient;
            point[GS_RECORDED * v.size + e] = v.reported[e];
        }
        for (uint32_t k = 0; tree && k < 3; k++)
            gs_chain_vector(v, GS_TREE(tree) + k)[e] = momentum;
    }
    return square;
}

/* Joins a tree to the one before. The result is not used if the host finds a U-turn first. */
GS_INLINE void gs_merge_latent(gs_latent_view v, uint32_t tree, real *products) {
    uint64_t n = v.size, last = tree > 1 ? 1 : gs_command(v, GS_DIRECTION_ROW);
    GS_ON_DEVICE real *earlier = gs_chain_vector(v, GS_TREE(tree - 1)),
                      *later = gs_chain_vector(v, GS_TREE(tree));
    GS_FOR_COORDINATES(e, v) {
        gs_momenta a = {earlier[(1 - last) * n + e], earlier[last * n + e],
                        earlier[GS_MOMENTUM_SUM * n + e]};
        gs_momenta b = {later[e], later[n + e], later[GS_MOMENTUM_SUM * n + e]};
        gs_add_u_turn_terms(a, b, products);
        earlier[last * n + e] = b.last;
        earlier[GS_MOMENTUM_SUM * n + e] = a.sum + b.sum;
    }
}

/* Welford's update of the mean and the squares. */
GS_INLINE void gs_record_phase(gs_latent_view v, const gs_latent_job *job) {
    GS_ON_DEVICE real *mean = gs_chain_vector(v, GS_MEAN),
                      *squares = gs_chain_vector(v, GS_SQUARES),
                      *batch = gs_chain_vector(v, GS_BATCH(job->batch));
    bool is_first = job->count == 1;
    GS_FOR_COORDINATES(e, v) {
        real value = gs_chain_vector(v, GS_POINT(job->slot) + GS_RECORDED)[e];
        real old_mean = is_first ? value : mean[e];
        mean[e] = old_mean + (value - old_mean) / job->count;
        squares[e] = (is_first ? 0 : squares[e]) + (value - old_mean) * (value - mean[e]);
        batch[e] = (job->starts_batch ? 0 : batch[e]) + value;
        if (job->kept)
            gs_chain_vector(v, job->kept)[e] = value;
    }
}

/* Runs a phase. The sums are in loops that the other phases skip, and never in a branch, because
 * compilers for CPUs multiply the code of each branch that has a barrier. */
GS_INLINE void gs_run_latent_phase(gs_latent_view v, const gs_latent_job *job) {
    bool drifts = job->phase == GS_DRIFT_PHASE, kicks = job->phase == GS_KICK_PHASE;
    GS_ON_DEVICE real *vector = job->phase <= GS_STRETCH_PHASE ? v.z : v.gradients;
    for (uint32_t k = 0; k < (kicks || job->phase == GS_STRETCH_PHASE ? job->rank : 0); k++) {
        real multiple =
            job->excesses[k] * gs_sum_items(v.scratch, gs_item_rows(v.lane, gs_term_row(job->projections, k, 0), job->projections.terms));
        GS_FOR_COORDINATES(e, v) {
            vector[e] += multiple * v.directions[k * v.size + e];
        }
    }
    if (job->phase == GS_RECORD_PHASE)
        gs_record_phase(v, job);
    real sums[GS_U_TURN_PRODUCTS];
    sums[0] = (drifts ? gs_drift_phase(v, job->seed) : kicks ? gs_kick_phase(v) : 0) / 2;
    uint32_t energies = kicks || (drifts && gs_command(v, GS_ACTION_ROW) == GS_BEGIN);
    uint32_t products = kicks ? GS_U_TURN_PRODUCTS * gs_command(v, GS_MERGES_ROW) : 0;
    for (uint32_t k = 0; k < energies + products; k++) {
        uint32_t product = k ? (k - 1) % GS_U_TURN_PRODUCTS : 0;
        if (k && !product) {
            for (uint32_t i = 0; i < GS_U_TURN_PRODUCTS; i++)
                sums[i] = 0;
            gs_merge_latent(v, gs_command(v, GS_TREE_ROW) - k / GS_U_TURN_PRODUCTS, sums);
        }
        uint32_t sum = k ? GS_FIRST_PRODUCT + k - 1 : kicks ? GS_KINETIC : GS_FIRST_KINETIC;
        gs_write_latent_term(v, job->sums, sum, sums[product]);
    }
    for (uint32_t k = 0; k < (drifts || job->phase == GS_PROJECT_PHASE ? job->rank : 0); k++) {
        real sum = 0;
        GS_FOR_COORDINATES(e, v) {
            sum += vector[e] * v.directions[k * v.size + e];
        }
        gs_write_latent_term(v, job->projections, k, sum);
    }
}

/* Narrows a view of all the chains, whose `lane` is the first, to one task of one chain. */
GS_INLINE gs_latent_view gs_view_of_task(gs_latent_view v, const gs_latent_job *job, uint32_t task,
                                         uint32_t chain) {
    v.lane.first += chain;
    v.chain = chain;
    v.task = task;
    v.size = job->size;
    v.first = v.size * task / job->sums.terms + GS_ITEM;
    v.end = v.size * (task + 1) / job->sums.terms;
    v.vectors += chain * v.size * job->vectors;
    v.z += chain * v.size;
    v.gradients += chain * v.size;
    v.reported += chain * v.size;
    return v;
}

#endif
