/* Building one NUTS trajectory, a step at a time. nuts.h describes the method. */
#include "infer/mcmc/nuts.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "linalg/host/dense.h"

enum { MAX_LOBATTO_STEPS = 12 };

static const double divergent_energy_error = 1000;

void gs_nuts_init(gs_nuts *chain, size_t size, gs_random random, gs_arena *arena) {
    *chain = (gs_nuts){.size = size, .random = random};
    for (int direction = 0; direction < 2; direction++) {
        chain->ends[direction].position = gs_arena_doubles(arena, size);
        chain->ends[direction].momentum = gs_arena_doubles(arena, size);
        chain->ends[direction].gradient = gs_arena_doubles(arena, size);
    }
    for (int i = 0; i <= GS_MAX_DEPTH; i++) {
        gs_nuts_tree *tree = &chain->trees[i];
        tree->first_momentum = gs_arena_doubles(arena, size);
        tree->last_momentum = gs_arena_doubles(arena, size);
        tree->momentum_sum = gs_arena_doubles(arena, size);
        tree->proposal.position = gs_arena_doubles(arena, size);
        tree->proposal.gradient = gs_arena_doubles(arena, size);
        tree->proposal.slot = (uint32_t)i;
    }
}

static void copy(const gs_nuts *chain, double *target, const double *source) {
    memcpy(target, source, chain->size * sizeof *target);
}

static void swap(double **a, double **b) {
    double *first = *a;
    *a = *b;
    *b = first;
}

static bool is_split(const gs_nuts *chain) {
    return chain->method != GS_LEAPFROG_TREE;
}

static size_t turn_steps(const gs_nuts *chain) {
    return (size_t)fmin(fmax(round(gs_quarter_orbit / chain->step_size), 1), GS_MAX_STEPS);
}

bool gs_nuts_is_exchange(const gs_nuts *chain) {
    return chain->method == GS_QUARTER_TURN && turn_steps(chain) == 1;
}

void gs_nuts_foresee(const gs_nuts *chain, size_t count, double *positions) {
    gs_random random = chain->random;
    for (size_t i = 0; i < count; i++) {
        gs_random_uniform(&random); /* the Metropolis test of the transition before */
        gs_random_normals(&random, positions + i * chain->size, chain->size);
    }
}

typedef struct {
    double node, weight;
} quadrature_point;

/* Point k of a rule for the interval from 0 to 1, with n + 1 points. Lobatto's nodes are the
 * extremes of the Legendre polynomial of degree n. With more steps the force is not small, and the
 * trapezoid rule does better. */
static quadrature_point turn_point(size_t steps, size_t k) {
    double n = (double)steps, x = -cos(2 * gs_quarter_orbit * (double)k / n), last = 1;
    if (steps > MAX_LOBATTO_STEPS)
        return (quadrature_point){(double)k / n, k % steps ? 1 / n : 0.5 / n};
    for (int iteration = 0; k % steps && iteration < 8; iteration++) {
        double previous = 1;
        last = x;
        for (size_t j = 2; j <= steps; j++) {
            double next = ((double)(2 * j - 1) * x * last - (double)(j - 1) * previous) / (double)j;
            previous = last;
            last = next;
        }
        x -= (x * last - previous) / ((n + 1) * last);
    }
    return (quadrature_point){(1 + x) / 2, 1 / (n * (n + 1) * last * last)};
}

gs_step_times gs_nuts_next_step(const gs_nuts *chain) {
    double time = chain->direction ? chain->step_size : -chain->step_size;
    if (chain->method != GS_QUARTER_TURN)
        return (gs_step_times){time / 2, time, time / 2};
    if (gs_nuts_is_exchange(chain))
        return (gs_step_times){0, gs_quarter_orbit, 0};
    size_t steps = turn_steps(chain), k = gs_min(chain->steps, steps - 1);
    quadrature_point from = turn_point(steps, k), to = turn_point(steps, k + 1);
    return (gs_step_times){gs_quarter_orbit * from.weight / (k > 0 ? 2 : 1),
                           gs_quarter_orbit * (to.node - from.node),
                           gs_quarter_orbit * to.weight / (k + 1 < steps ? 2 : 1)};
}

static void kick(const gs_nuts *chain, gs_nuts_end *end, double time) {
    for (size_t j = 0; j < chain->size; j++)
        end->momentum[j] += time * (end->gradient[j] + (is_split(chain) ? end->position[j] : 0));
}

/* The split integrator rotates each (position, momentum) pair. Leapfrog's straight line is the same
 * formula with cosine = 1, sine = time and pull = 0. */
static void drift(const gs_nuts *chain, gs_nuts_end *end, double time) {
    double cosine = is_split(chain) ? cos(time) : 1, sine = is_split(chain) ? sin(time) : time;
    double pull = is_split(chain) ? sine : 0;
    for (size_t j = 0; j < chain->size; j++) {
        double position = end->position[j];
        end->position[j] = cosine * position + sine * end->momentum[j];
        end->momentum[j] = cosine * end->momentum[j] - pull * position;
    }
}

/* Takes a step as far as it can go without a new gradient. */
static void start_step(gs_nuts *chain) {
    gs_step_times times = gs_nuts_next_step(chain);
    kick(chain, &chain->ends[chain->direction], times.before);
    drift(chain, &chain->ends[chain->direction], times.drift);
}

static void start_subtree(gs_nuts *chain) {
    int direction = gs_random_uniform(&chain->random) < 0.5;
    if (direction != chain->direction)
        swap(&chain->trees[0].first_momentum, &chain->trees[0].last_momentum);
    chain->direction = direction;
    chain->leaves = 0;
    start_step(chain);
}

static double energy_at(const gs_nuts *chain, const gs_nuts_end *end, double log_density) {
    return gs_dot(end->momentum, end->momentum, chain->size) / 2 - log_density;
}

static void set_point(const gs_nuts *chain, gs_nuts_point *point, const gs_nuts_end *end,
                      double log_density, double energy) {
    copy(chain, point->position, end->position);
    copy(chain, point->gradient, end->gradient);
    point->log_density = log_density;
    point->energy = energy;
}

static void push_leaf(gs_nuts *chain, const gs_nuts_end *end, double log_density, double energy) {
    gs_nuts_tree *leaf = &chain->trees[chain->tree_count++];
    copy(chain, leaf->first_momentum, end->momentum);
    copy(chain, leaf->last_momentum, end->momentum);
    copy(chain, leaf->momentum_sum, end->momentum);
    set_point(chain, &leaf->proposal, end, log_density, energy);
    leaf->log_weight = chain->initial_energy - energy;
}

static void start_quarter_turn(gs_nuts *chain) {
    double steps = fmin(fmax(ceil(gs_quarter_orbit / chain->step_size), 1), GS_MAX_STEPS);
    chain->step_size = gs_quarter_orbit / steps;
    chain->direction = 1;
    chain->leaves = 0;
    if (gs_nuts_is_exchange(chain))
        swap(&chain->ends[1].position, &chain->ends[1].momentum);
    else
        start_step(chain);
}

void gs_nuts_begin(gs_nuts *chain, double step_size, gs_nuts_method method) {
    const gs_nuts_point *draw = gs_nuts_draw(chain);
    gs_random_normals(&chain->random, chain->ends[0].momentum, chain->size);
    copy(chain, chain->ends[1].momentum, chain->ends[0].momentum);
    for (int direction = 0; direction < 2; direction++) {
        copy(chain, chain->ends[direction].position, draw->position);
        copy(chain, chain->ends[direction].gradient, draw->gradient);
    }
    chain->step_size = step_size;
    chain->method = method;
    chain->initial_energy = energy_at(chain, &chain->ends[0], draw->log_density);
    chain->tree_count = chain->depth = chain->steps = 0;
    chain->acceptance_sum = 0;
    chain->diverged = chain->has_turned = false;
    push_leaf(chain, &chain->ends[0], draw->log_density, chain->initial_energy);
    if (method == GS_QUARTER_TURN)
        start_quarter_turn(chain);
    else
        start_subtree(chain);
}

static gs_momenta momenta_at(const gs_nuts_tree *tree, size_t j) {
    return (gs_momenta){tree->first_momentum[j], tree->last_momentum[j], tree->momentum_sum[j]};
}

/* It uses up one merge's worth of the latent products. */
static bool has_u_turn(const gs_nuts *chain, const gs_nuts_tree *earlier, const gs_nuts_tree *later,
                       gs_nuts_latent *latent) {
    double products[GS_U_TURN_PRODUCTS] = {0};
    for (size_t k = 0; latent->products && k < GS_U_TURN_PRODUCTS; k++) {
        products[k] = *latent->products;
        latent->products += latent->step;
    }
    for (size_t j = 0; j < chain->size; j++)
        gs_add_u_turn_terms(momenta_at(earlier, j), momenta_at(later, j), products);
    bool turned = false;
    for (size_t k = 0; k < GS_U_TURN_PRODUCTS; k++)
        turned |= !(products[k] > 0);
    return turned;
}

static void swap_proposals(gs_nuts_tree *a, gs_nuts_tree *b) {
    gs_nuts_point first = a->proposal;
    a->proposal = b->proposal;
    b->proposal = first;
}

/* Joins the top two trees, and says whether the result has made a U-turn. */
static bool merge_and_check_u_turn(gs_nuts *chain, gs_nuts_latent *latent) {
    gs_nuts_tree *later = &chain->trees[--chain->tree_count], *earlier = later - 1;
    bool turned = has_u_turn(chain, earlier, later, latent);

    double log_ratio = later->log_weight - earlier->log_weight;
    double log_weight = fmax(later->log_weight, earlier->log_weight) + log1p(exp(-fabs(log_ratio)));
    /* Within a subtree, the proposal is chosen in proportion to weight. When a subtree joins the
     * whole trajectory, the choice favours the new half. */
    double log_probability = earlier == chain->trees ? log_ratio : later->log_weight - log_weight;
    if (gs_random_uniform(&chain->random) < exp(log_probability))
        swap_proposals(earlier, later);
    earlier->log_weight = log_weight;
    swap(&earlier->last_momentum, &later->last_momentum);
    for (size_t j = 0; j < chain->size; j++)
        earlier->momentum_sum[j] += later->momentum_sum[j];
    return turned;
}

static double metropolis_probability(const gs_nuts *chain, double energy) {
    return fmin(1, exp(chain->initial_energy - energy));
}

bool gs_nuts_is_last_of_turn(const gs_nuts *chain, size_t steps) {
    return steps >= turn_steps(chain);
}

size_t gs_nuts_next_merges(const gs_nuts *chain) {
    size_t number = chain->leaves + 1;
    return (size_t)__builtin_ctzll(number) + (number == (size_t)1 << chain->depth);
}

/* This and the next function take the point that a step has reached, and say whether the transition
 * has ended. */
static bool extend_quarter_turn(gs_nuts *chain, const gs_nuts_end *end, double log_density,
                                double energy) {
    chain->depth += chain->steps + 1 == (size_t)2 << chain->depth;
    if (!gs_nuts_is_last_of_turn(chain, chain->steps)) {
        start_step(chain);
        return false;
    }
    chain->acceptance_sum = metropolis_probability(chain, energy);
    set_point(chain, &chain->trees[1].proposal, end, log_density, energy);
    if (gs_random_uniform(&chain->random) < chain->acceptance_sum)
        swap_proposals(&chain->trees[0], &chain->trees[1]);
    return true;
}

static bool extend_tree(gs_nuts *chain, const gs_nuts_end *end, double log_density, double energy,
                        gs_nuts_latent *latent) {
    chain->acceptance_sum += metropolis_probability(chain, energy);

    /* As in counting in binary, each trailing zero of the leaf's number completes a subtree. A
     * subtree that makes a U-turn is abandoned, with everything else that is not yet part of the
     * trajectory. */
    push_leaf(chain, end, log_density, energy);
    for (size_t number = ++chain->leaves; number % 2 == 0; number /= 2) {
        chain->has_turned |= merge_and_check_u_turn(chain, latent);
        if (chain->has_turned && chain->depth >= chain->min_depth)
            return true;
    }
    if (chain->leaves < (size_t)1 << chain->depth) {
        start_step(chain);
        return false;
    }
    chain->depth++;
    chain->has_turned |= merge_and_check_u_turn(chain, latent);
    if ((chain->has_turned && chain->depth >= chain->min_depth) || chain->depth == GS_MAX_DEPTH)
        return true;
    start_subtree(chain);
    return false;
}

bool gs_nuts_receive(gs_nuts *chain, double log_density, const double *gradient,
                     gs_nuts_latent latent) {
    gs_nuts_end *end = &chain->ends[chain->direction];
    copy(chain, end->gradient, gradient);
    kick(chain, end, gs_nuts_next_step(chain).after);
    if (chain->steps++ == 0)
        gs_nuts_draw(chain)->energy = chain->initial_energy += latent.first_kinetic;
    double energy = energy_at(chain, end, log_density) + latent.kinetic;
    chain->diverged = !(energy - chain->initial_energy < divergent_energy_error);
    if (chain->diverged)
        return true;
    return chain->method == GS_QUARTER_TURN ? extend_quarter_turn(chain, end, log_density, energy)
                                            : extend_tree(chain, end, log_density, energy, &latent);
}

double gs_nuts_acceptance_rate(const gs_nuts *chain) {
    return chain->acceptance_sum / (chain->method == GS_QUARTER_TURN ? 1 : (double)chain->steps);
}
