/* Conjugate gradients with Jacobi's preconditioner, and traces. */
#include "infer/optimize/operator.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "infer/random.h"
#include "linalg/host/dense.h"

enum { MAX_PROBES = 8, MAX_PROBE_PRODUCTS = 300 };

double gs_apply_jacobi(const gs_operator *h, gs_jacobi p, const double *residual, double *result) {
    for (size_t j = 0; j < h->size; j++)
        result[j] = p.inverses[j] * residual[j];
    for (size_t group = 0; p.ridge && group < h->ties.count; group++) {
        const size_t *members = h->ties.members + group * h->ties.size;
        double sum = 0, curvature = 0, diagonal = 0;
        size_t k = 0;
        for (; k < h->ties.size && p.inverses[members[k]] > 0; k++) {
            sum += residual[members[k]];
            curvature += p.ridge[members[k]];
            diagonal += h->diagonal[members[k]];
        }
        if (k == h->ties.size && curvature > p.min_ridge * diagonal)
            for (k = 0; k < h->ties.size; k++)
                result[members[k]] += sum / curvature;
    }
    return gs_dot(residual, result, h->size);
}

static gs_status solve(const gs_operator *h, gs_solve_options options, double *x, gs_arena *arena,
                       gs_call *call) {
    size_t n = h->size;
    double *residual = gs_arena_doubles(arena, n), *inverses = gs_arena_doubles(arena, n);
    double *direction = gs_arena_doubles(arena, n), *product = gs_arena_doubles(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < n; j++) {
        double diagonal = h->diagonal[j] + (options.ridge ? options.ridge[j] : 0);
        inverses[j] = diagonal > 0 && (!options.is_free || options.is_free[j]) ? 1 / diagonal : 0;
        residual[j] = x[j];
        x[j] = 0;
    }
    gs_jacobi preconditioner = {inverses, options.ridge, 0};
    double square = gs_apply_jacobi(h, preconditioner, residual, product), previous = INFINITY;
    double goal = options.reduction * square;
    for (size_t count = 0; count < options.max_products && square > goal; count++) {
        for (size_t j = 0; j < n; j++)
            direction[j] = product[j] + square / previous * direction[j];
        GS_TRY(h->multiply(h->context, direction, product, call));
        for (size_t j = 0; options.ridge && j < n; j++)
            product[j] += options.ridge[j] * direction[j];
        double length = square / gs_dot(direction, product, n);
        if (!(length > 0 && isfinite(length)))
            break;
        previous = square;
        for (size_t j = 0; j < n; j++) {
            x[j] += length * direction[j];
            residual[j] -= length * product[j];
        }
        square = gs_apply_jacobi(h, preconditioner, residual, product);
    }
    return GS_OK;
}

gs_status gs_operator_solve(const gs_operator *h, gs_solve_options options, double *b,
                            gs_call *call) {
    gs_arena arena = {0};
    gs_status status = solve(h, options, b, &arena, call);
    gs_arena_free(&arena);
    return status;
}

typedef struct {
    const gs_operator *h;
    const bool *is_free;
    const double *ridge;
    double rank_tolerance;
    size_t count, *indices; /* of the free parameters */
    double *vector, *product;
} tracing;

/* The trace is the rank of H + ridge, minus trace(inverse(H + ridge) ridge). */
static gs_status exact_trace(const tracing *t, double *trace, gs_arena *arena, gs_call *call) {
    size_t n = t->count;
    double *l = gs_arena_doubles(arena, n * n), *u = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t a = 0; a < n; a++) {
        t->vector[t->indices[a]] = 1;
        GS_TRY(t->h->multiply(t->h->context, t->vector, t->product, call));
        t->vector[t->indices[a]] = 0;
        for (size_t b = 0; b <= a; b++)
            l[a * n + b] = l[b * n + a] = t->product[t->indices[b]];
        l[a * n + a] += t->ridge[t->indices[a]];
    }
    GS_TRY(gs_cholesky(l, n, t->rank_tolerance, call));
    GS_TRY(gs_inverse_root(u, l, n, call));
    *trace = 0;
    for (size_t a = 0; a < n; a++)
        *trace +=
            !gs_is_dropped(l, n, a) - t->ridge[t->indices[a]] * gs_dot(u + a * n, u + a * n, n);
    return GS_OK;
}

/* One term of Hutchinson's estimate, for the matrix scaled to a diagonal of ones. */
static gs_status probe_trace(const tracing *t, uint32_t probe, double reduction, double *trace,
                             gs_call *call) {
    const gs_operator *h = t->h;
    gs_random random = {.stream = probe};
    for (size_t a = 0; a < t->count; a++) {
        size_t j = t->indices[a];
        double sign = gs_random_uniform(&random) < 0.5 ? 1 : -1;
        t->vector[j] = sign / sqrt(h->diagonal[j] + t->ridge[j]);
    }
    GS_TRY(h->multiply(h->context, t->vector, t->product, call));
    gs_solve_options options = {t->is_free, t->ridge, reduction, MAX_PROBE_PRODUCTS};
    GS_TRY(gs_operator_solve(h, options, t->product, call));
    *trace = 0;
    for (size_t a = 0; a < t->count; a++)
        *trace += t->product[t->indices[a]] / t->vector[t->indices[a]];
    return GS_OK;
}

/* Probes until the standard error is below 0.3% of the trace, or a probe finds full rank. */
static gs_status estimate_trace(const tracing *t, double *trace, gs_call *call) {
    bool has_ridge = gs_norm(t->ridge, t->h->size) > 0;
    /* A rank must resolve the least eigenvalues, which are about 1 / count for a factor. */
    double reduction = fmax(has_ridge ? 1e-8 : 1e-2 * pow((double)t->count, -3),
                            t->rank_tolerance * t->rank_tolerance);
    double mean = 0, squares = 0;
    for (uint32_t count = 1; count <= MAX_PROBES; count++) {
        double term, previous_mean = mean;
        GS_TRY(probe_trace(t, count, reduction, &term, call));
        mean += (term - mean) / count;
        squares += (term - mean) * (term - previous_mean);
        if (count > 1 ? sqrt(squares / (count * (count - 1))) < 3e-3 * mean
                      : fabs(term - (double)t->count) < 0.1)
            break;
    }
    *trace = fmin(has_ridge ? mean : round(mean), (double)t->count);
    return GS_OK;
}

static gs_status find_trace(tracing *t, double *trace, gs_arena *arena, gs_call *call) {
    size_t n = t->h->size;
    t->indices = gs_arena_alloc(arena, n, sizeof *t->indices);
    t->vector = gs_arena_doubles(arena, n);
    t->product = gs_arena_doubles(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < n; j++)
        if (t->is_free[j] && t->h->diagonal[j] > 0)
            t->indices[t->count++] = j;
    return t->count <= GS_MAX_EXACT_TRACE ? exact_trace(t, trace, arena, call)
                                          : estimate_trace(t, trace, call);
}

gs_status gs_effective_size(const gs_operator *h, const bool *is_free, const double *ridge,
                            double rank_tolerance, double *size, gs_call *call) {
    gs_arena arena = {0};
    tracing t = {h, is_free, ridge, .rank_tolerance = rank_tolerance};
    gs_status status = find_trace(&t, size, &arena, call);
    gs_arena_free(&arena);
    return status;
}
