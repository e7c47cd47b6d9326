/* Two moves alternate. A proximal gradient step frees and zeroes many parameters at once. Conjugate
 * gradients then climb the face, on which the zeros and the others' signs are fixed, so that the
 * objective is a quadratic. They may carry parameters past 0, which are set to 0 afterwards. */
#include "infer/optimize/large_lasso.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "linalg/host/dense.h"

enum { MAX_PRODUCTS = 1000, PLAIN_PRODUCTS = 12, MAX_HALVINGS = 60, MAX_PROJECTIONS = 3 };

typedef struct {
    const gs_large_lasso *lasso;
    size_t n, products;
    double goal, proximal_length;
    double *extra, *diagonal; /* the ridge with the damping, and the diagonal with those */
    /* The point plus the step, or for an unpenalised parameter the step alone, and the gradient of
     * the quadratic there. */
    double *solution, *gradient;
    double *direction, *product, *preconditioned;
    double *slope;                           /* on the face: the L1 penalty's derivative */
    double *first_solution, *first_gradient; /* where the face was entered */
    /* The recent solutions' average, the move from there along the face, and its product. */
    double *trail, *momentum, *momentum_product;
    double *inverses; /* of the diagonal, on the face; 0 for the zeros */
} climb;

static gs_status multiply(climb *c, gs_call *call) {
    const gs_operator *h = &c->lasso->curvature;
    c->products++;
    GS_TRY(h->multiply(h->context, c->direction, c->product, call));
    for (size_t j = 0; j < c->n; j++)
        c->product[j] += c->extra[j] * c->direction[j];
    return GS_OK;
}

static void advance(climb *c, double length) {
    for (size_t j = 0; j < c->n; j++) {
        c->solution[j] += length * c->direction[j];
        c->gradient[j] -= length * c->product[j];
    }
}

/* The best move of parameter j alone, if its curvature were `curvature`. */
static double proximal_move(const climb *c, size_t j, double curvature) {
    double value = c->solution[j], penalty = c->lasso->penalties[j];
    double at_zero = c->gradient[j] + curvature * value;
    if (!(fabs(at_zero) > penalty && curvature > 0))
        return penalty > 0 ? -value : 0;
    return (c->gradient[j] - copysign(penalty, at_zero)) / curvature;
}

static double residual(const climb *c) {
    double sum = 0;
    for (size_t j = 0; j < c->n; j++) {
        double move = proximal_move(c, j, c->diagonal[j]);
        sum += move * c->diagonal[j] * move;
    }
    return sum;
}

/* The step gains if the true curvature along it is less than twice the one that it assumed. */
static gs_status take_proximal_step(climb *c, gs_call *call) {
    double length = c->proximal_length;
    for (int i = 0; i < MAX_HALVINGS; i++) {
        double assumed = 0;
        for (size_t j = 0; j < c->n; j++) {
            c->direction[j] = proximal_move(c, j, c->diagonal[j] / length);
            assumed += c->direction[j] * c->diagonal[j] * c->direction[j];
        }
        GS_TRY(multiply(c, call));
        double actual = gs_dot(c->direction, c->product, c->n);
        c->proximal_length = actual > assumed ? assumed / actual : 1;
        if (length * actual <= 1.8 * assumed) {
            advance(c, 1);
            break;
        }
        length = c->proximal_length;
    }
    return GS_OK;
}

/* The best number to add to all of a group. The objective is quadratic between the breakpoints, at
 * which a member is 0. `sorted` is scratch. */
static double best_shift(const climb *c, const size_t *members, double *sorted) {
    size_t count = c->lasso->curvature.ties.size;
    double gradient = 0, curvature = 0, penalty = c->lasso->penalties[members[0]];
    for (size_t k = 0; k < count; k++) {
        size_t at = k;
        for (; at > 0 && sorted[at - 1] > -c->solution[members[k]]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = -c->solution[members[k]];
        gradient += c->gradient[members[k]];
        curvature += c->extra[members[k]];
    }
    for (size_t positive = 0; curvature > 0; positive++) {
        double shift = (gradient - penalty * (2 * (double)positive - (double)count)) / curvature;
        if (positive == count || shift <= sorted[positive])
            return positive > 0 ? fmax(shift, sorted[positive - 1]) : shift;
    }
    return 0;
}

static void shift_ties(climb *c) {
    gs_ties ties = c->lasso->curvature.ties;
    for (size_t group = 0; group < ties.count; group++) {
        const size_t *members = ties.members + group * ties.size;
        double shift = best_shift(c, members, c->product);
        for (size_t k = 0; k < ties.size; k++) {
            c->solution[members[k]] += shift;
            c->gradient[members[k]] -= c->extra[members[k]] * shift;
        }
    }
}

/* Preconditions the gradient on the face, and returns its squared size. `off_face` receives the
 * residual of the zeros. */
static double precondition(climb *c, double *off_face) {
    double excesses = 0;
    for (size_t j = 0; j < c->n; j++) {
        c->product[j] = c->gradient[j] - c->slope[j];
        double excess = fabs(c->product[j]) - c->lasso->penalties[j];
        if (c->inverses[j] == 0 && excess > 0 && c->diagonal[j] > 0)
            excesses += excess * excess / c->diagonal[j];
    }
    *off_face = excesses;
    gs_jacobi preconditioner = {c->inverses, c->extra, 2 * c->lasso->damping};
    return gs_apply_jacobi(&c->lasso->curvature, preconditioner, c->product, c->preconditioned);
}

/* Estimates the loss from setting to 0 the parameters that a move would leave past 0. */
static double clipping_loss(const climb *c, double length) {
    double loss = 0;
    for (size_t j = 0; j < c->n; j++) {
        double value = c->solution[j] + length * c->direction[j];
        loss += value * c->slope[j] < 0 ? value * c->diagonal[j] * value / 2 : 0;
    }
    return loss;
}

/* Shortens a move until clipping would cost at most a quarter of all that the face has gained.
 * `square` is the derivative along the direction, and `best` the length that gains most. */
static double limit_length(const climb *c, double gain, double square, double best) {
    double low = 0, high = best, length = best;
    for (int i = 0; i < MAX_HALVINGS && high - low > high / 64; i++) {
        double total = gain + length * square * (1 - length / best / 2);
        *(clipping_loss(c, length) <= total / 4 ? &low : &high) = length;
        length = (low + high) / 2;
    }
    return low;
}

/* Conjugate gradients forget the flat directions whenever the face changes. The recent moves point
 * along those, so this makes the best move in their direction. `curvature` is that along it. */
static gs_status follow_momentum(climb *c, double *gain, double *curvature, gs_call *call) {
    double derivative = 0;
    for (size_t j = 0; j < c->n; j++) {
        c->direction[j] = c->inverses[j] > 0 ? c->solution[j] - c->trail[j] : 0;
        derivative += c->direction[j] * (c->gradient[j] - c->slope[j]);
        c->trail[j] = (c->trail[j] + c->solution[j]) / 2;
    }
    GS_TRY(multiply(c, call));
    *curvature = gs_dot(c->direction, c->product, c->n);
    memcpy(c->momentum, c->direction, c->n * sizeof(double));
    memcpy(c->momentum_product, c->product, c->n * sizeof(double));
    if (*curvature > 0) {
        advance(c, derivative / *curvature);
        *gain = derivative * derivative / *curvature / 2;
    }
    return GS_OK;
}

/* Keeps the direction conjugate to the momentum, so that it does not undo that move. */
static void remove_momentum(climb *c, double curvature) {
    double part = gs_dot(c->direction, c->momentum_product, c->n) / curvature;
    for (size_t j = 0; j < c->n; j++)
        c->direction[j] -= part * c->momentum[j];
}

static gs_status conjugate_gradients(climb *c, gs_call *call) {
    double gain = 0, momentum_curvature = 0;
    if (c->products > PLAIN_PRODUCTS)
        GS_TRY(follow_momentum(c, &gain, &momentum_curvature, call));
    else
        memcpy(c->trail, c->solution, c->n * sizeof(double));
    double off_face, square = precondition(c, &off_face), previous = INFINITY;
    while (square > fmax(c->goal / 2, off_face / 16) && c->products < MAX_PRODUCTS) {
        for (size_t j = 0; j < c->n; j++)
            c->direction[j] = c->preconditioned[j] + square / previous * c->direction[j];
        if (momentum_curvature > 0)
            remove_momentum(c, momentum_curvature);
        GS_TRY(multiply(c, call));
        double best = square / gs_dot(c->direction, c->product, c->n);
        if (!(best > 0 && isfinite(best)))
            break;
        double length = limit_length(c, gain, square, best);
        advance(c, length);
        if (length < best)
            break;
        gain += length * square / 2;
        previous = square;
        square = precondition(c, &off_face);
    }
    return GS_OK;
}

/* Moves back to this fraction of the way from where the face was entered. */
static void retreat(climb *c, double fraction) {
    for (size_t j = 0; j < c->n; j++) {
        c->solution[j] = c->first_solution[j] + fraction * (c->solution[j] - c->first_solution[j]);
        c->gradient[j] = c->first_gradient[j] + fraction * (c->gradient[j] - c->first_gradient[j]);
    }
}

/* Sets the direction that takes the parameters that are past 0 to 0. Returns the fraction of the
 * way at which the first of them reached 0, or infinity if there is none. */
static double find_clipping(climb *c) {
    double first = INFINITY;
    for (size_t j = 0; j < c->n; j++) {
        bool is_past = c->solution[j] * c->slope[j] < 0;
        c->direction[j] = is_past ? -c->solution[j] : 0;
        if (is_past)
            first = fmin(first, c->first_solution[j] / (c->first_solution[j] - c->solution[j]));
    }
    return first;
}

/* The gain since the face was entered, after a move along the direction. The trapezoid rule is
 * exact for a quadratic. */
static double gain_after_clipping(const climb *c) {
    double gain = 0;
    for (size_t j = 0; j < c->n; j++)
        gain += (c->solution[j] + c->direction[j] - c->first_solution[j]) *
                ((c->first_gradient[j] + c->gradient[j] - c->product[j]) / 2 - c->slope[j]);
    return gain;
}

/* If clipping loses more than the face gained, it is tried from further back. In the end the move
 * stops where the first parameter reached 0, which always gains. */
static gs_status clip(climb *c, gs_call *call) {
    for (int attempt = 0;; attempt++) {
        double first = find_clipping(c);
        if (isinf(first))
            return GS_OK;
        GS_TRY(multiply(c, call));
        if (attempt == MAX_PROJECTIONS || gain_after_clipping(c) > 0) {
            advance(c, 1);
            return GS_OK;
        }
        first *= 1 + 1e-12;
        retreat(c, attempt + 1 == MAX_PROJECTIONS ? first : fmax(first, 0.25));
    }
}

static gs_status climb_face(climb *c, gs_call *call) {
    for (size_t j = 0; j < c->n; j++) {
        double penalty = c->lasso->penalties[j];
        bool is_free = (c->solution[j] != 0 || penalty == 0) && c->diagonal[j] > 0;
        c->inverses[j] = is_free ? 1 / c->diagonal[j] : 0;
        c->slope[j] = is_free ? copysign(penalty, c->solution[j]) : 0;
    }
    memcpy(c->first_solution, c->solution, c->n * sizeof(double));
    memcpy(c->first_gradient, c->gradient, c->n * sizeof(double));
    GS_TRY(conjugate_gradients(c, call));
    return clip(c, call);
}

/* Far from the maximum, an accurate step is wasted. Near it, Newton's method takes a step that does
 * not shrink for a sign that only rounding is left, so the steps must be accurate. */
static double choose_goal(const gs_large_lasso *lasso, double initial) {
    *lasso->max_residual = fmax(*lasso->max_residual, initial);
    double reduction = fmin(fmax(initial / *lasso->max_residual, 1e-8), 1e-2);
    return fmax((initial < 1e14 * lasso->negligible ? 1e-8 : reduction) * initial,
                lasso->negligible);
}

/* A limit grows while its parameter keeps pressing on it in one direction. That direction is the
 * sign of its entry in `limits`. */
static void limit_move(climb *c, size_t j) {
    const gs_large_lasso *lasso = c->lasso;
    double at_zero = c->gradient[j] + c->diagonal[j] * c->solution[j];
    double force = c->gradient[j] - copysign(lasso->penalties[j], at_zero);
    double limit =
        force * lasso->limits[j] > 0 ? 2 * fabs(lasso->limits[j]) : lasso->first_limits[j];
    double added = fabs(force) / limit - c->diagonal[j];
    bool presses = fabs(at_zero) > lasso->penalties[j] && added > 0;
    lasso->limits[j] = presses ? copysign(limit, force) : 0;
    c->extra[j] += presses ? added : 0;
    c->diagonal[j] += presses ? added : 0;
}

static gs_status ascend(climb *c, bool *is_solved, gs_call *call) {
    const gs_large_lasso *lasso = c->lasso;
    for (size_t j = 0; j < c->n; j++) {
        c->extra[j] = lasso->ridge[j] + lasso->damping * lasso->curvature.diagonal[j];
        c->diagonal[j] = lasso->curvature.diagonal[j] + c->extra[j];
        c->solution[j] = lasso->penalties[j] > 0 ? lasso->point[j] : 0;
        c->gradient[j] = lasso->gradient[j];
        limit_move(c, j);
    }
    double left = residual(c);
    c->goal = choose_goal(lasso, left);
    do {
        GS_TRY(take_proximal_step(c, call));
        shift_ties(c);
        GS_TRY(climb_face(c, call));
        shift_ties(c);
        left = residual(c);
    } while (left > c->goal && c->products < MAX_PRODUCTS);
    *is_solved = left <= c->goal;
    for (size_t j = 0; j < c->n; j++)
        c->solution[j] -= lasso->penalties[j] > 0 ? lasso->point[j] : 0;
    return GS_OK;
}

gs_status gs_large_lasso_step(const gs_large_lasso *lasso, double *step, bool *is_solved,
                              gs_call *call) {
    gs_arena arena = {0};
    climb c = {.lasso = lasso, .n = lasso->curvature.size, .proximal_length = 1, .solution = step};
    double **vectors[] = {&c.extra,           &c.diagonal, &c.gradient,       &c.direction,
                          &c.product,         &c.slope,    &c.preconditioned, &c.first_solution,
                          &c.first_gradient,  &c.inverses, &c.trail,          &c.momentum,
                          &c.momentum_product};
    for (size_t i = 0; i < GS_COUNT(vectors); i++)
        *vectors[i] = gs_arena_doubles(&arena, c.n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = ascend(&c, is_solved, call);
    gs_arena_free(&arena);
    return status;
}
