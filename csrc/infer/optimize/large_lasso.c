/* Two moves alternate. A proximal gradient step frees and zeroes many parameters at once. Conjugate
 * gradients then climb the face, on which the zeros and the others' signs are fixed, so that the
 * objective is a quadratic. They may carry parameters past 0, which are set to 0 afterwards. */
#include "infer/optimize/large_lasso.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "linalg/host/dense.h"

enum { MAX_PRODUCTS = 1000, MAX_HALVINGS = 60, MAX_PROJECTIONS = 3 };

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
    bool *is_free;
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
    size_t count = c->lasso->ties.size;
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
    gs_ties ties = c->lasso->ties;
    for (size_t group = 0; group < ties.count; group++) {
        const size_t *members = ties.members + group * ties.size;
        double shift = best_shift(c, members, c->product);
        for (size_t k = 0; k < ties.size; k++) {
            c->solution[members[k]] += shift;
            c->gradient[members[k]] -= c->extra[members[k]] * shift;
        }
    }
}

/* Jacobi's preconditioner misses the slight curvature that a ridge gives a whole group. */
static double precondition_ties(climb *c) {
    gs_ties ties = c->lasso->ties;
    double square = 0;
    for (size_t group = 0; group < ties.count; group++) {
        const size_t *members = ties.members + group * ties.size;
        double gradient = 0, curvature = 0;
        bool is_free = c->lasso->ridge[members[0]] > 0;
        for (size_t k = 0; is_free && k < ties.size; k++) {
            is_free = c->is_free[members[k]];
            gradient += c->gradient[members[k]] - c->slope[members[k]];
            curvature += c->extra[members[k]];
        }
        for (size_t k = 0; is_free && k < ties.size; k++)
            c->preconditioned[members[k]] += gradient / curvature;
        square += is_free ? gradient * gradient / curvature : 0;
    }
    return square;
}

/* Preconditions the gradient on the face, and returns its squared size. `off_face` receives the
 * residual of the zeros. */
static double precondition(climb *c, double *off_face) {
    double square = 0, excesses = 0;
    for (size_t j = 0; j < c->n; j++) {
        double gradient = c->gradient[j] - c->slope[j];
        double excess = fabs(gradient) - c->lasso->penalties[j];
        c->preconditioned[j] = c->is_free[j] ? gradient / c->diagonal[j] : 0;
        square += gradient * c->preconditioned[j];
        if (!c->is_free[j] && excess > 0 && c->diagonal[j] > 0)
            excesses += excess * excess / c->diagonal[j];
    }
    *off_face = excesses;
    return square + precondition_ties(c);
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

/* Shortens a move until clipping would cost at most half of all that the face has gained. `square`
 * is the derivative along the direction, and `best` the length that gains most. */
static double limit_length(const climb *c, double gain, double square, double best) {
    double low = 0, high = best, length = best;
    for (int i = 0; i < MAX_HALVINGS && high - low > high / 64; i++) {
        double total = gain + length * square * (1 - length / best / 2);
        *(clipping_loss(c, length) <= total / 2 ? &low : &high) = length;
        length = (low + high) / 2;
    }
    return low;
}

static gs_status conjugate_gradients(climb *c, gs_call *call) {
    double off_face, square = precondition(c, &off_face), previous = INFINITY, gain = 0;
    while (square > fmax(c->goal / 2, off_face / 16) && c->products < MAX_PRODUCTS) {
        for (size_t j = 0; j < c->n; j++)
            c->direction[j] = c->preconditioned[j] + square / previous * c->direction[j];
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
        c->is_free[j] = (c->solution[j] != 0 || penalty == 0) && c->diagonal[j] > 0;
        c->slope[j] = c->is_free[j] ? copysign(penalty, c->solution[j]) : 0;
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

static gs_status ascend(climb *c, bool *is_solved, gs_call *call) {
    const gs_large_lasso *lasso = c->lasso;
    for (size_t j = 0; j < c->n; j++) {
        c->extra[j] = lasso->ridge[j] + lasso->damping * lasso->curvature.diagonal[j];
        c->diagonal[j] = lasso->curvature.diagonal[j] + c->extra[j];
        c->solution[j] = lasso->penalties[j] > 0 ? lasso->point[j] : 0;
        c->gradient[j] = lasso->gradient[j];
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
    double **vectors[] = {&c.extra,          &c.diagonal,       &c.gradient,
                          &c.direction,      &c.product,        &c.slope,
                          &c.preconditioned, &c.first_solution, &c.first_gradient};
    for (size_t i = 0; i < GS_COUNT(vectors); i++)
        *vectors[i] = gs_arena_doubles(&arena, c.n);
    c.is_free = gs_arena_alloc(&arena, c.n, sizeof *c.is_free);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = ascend(&c, is_solved, call);
    gs_arena_free(&arena);
    return status;
}
