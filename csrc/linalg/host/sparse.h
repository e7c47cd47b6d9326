/* A sparse matrix M in coordinate format, used as a linear map. Centring and scaling a model's
 * columns transforms its coefficients by such a map. */
#ifndef GS_LINALG_HOST_SPARSE_H
#define GS_LINALG_HOST_SPARSE_H

#include "base/arena.h"

typedef struct {
    size_t output, input;
    double factor;
} gs_sparse_entry;

typedef struct {
    size_t inputs, outputs, count;
    gs_sparse_entry *entries;
} gs_sparse;

/* Allocates the zero map, with room for `max_entries`. Call gs_arena_check before adding
 * entries. */
gs_sparse gs_sparse_alloc(gs_arena *arena, size_t inputs, size_t outputs, size_t max_entries);

/* Adds an entry. All entries of one output must be added consecutively. */
void gs_sparse_add(gs_sparse *map, size_t output, size_t input, double factor);

/* The entries of one output. */
typedef struct {
    const gs_sparse_entry *entries;
    size_t count;
} gs_sparse_run;

/* The run that starts at entry `first`. */
gs_sparse_run gs_sparse_run_at(const gs_sparse *map, size_t first);

/* A sum in twice the precision of a double, because its terms may cancel. */
double gs_accurate_dot(gs_sparse_run run, const double *x, size_t step);

/* One output of M x, for inputs that are `step` apart. */
static inline double gs_sparse_dot(gs_sparse_run run, const double *x, size_t step) {
    return run.count == 1 ? run.entries->factor * x[run.entries->input * step]
                          : gs_accurate_dot(run, x, step);
}

/* y = M x */
void gs_sparse_apply(const gs_sparse *map, const double *x, double *y);

/* x = M' y, which is the chain rule for a gradient. */
void gs_sparse_apply_transposed(const gs_sparse *map, const double *y, double *x);

/* X = M' Y M for symmetric Y, which is the chain rule for a Hessian. Y is destroyed. M must not
 * have more inputs than outputs. X may be Y. */
gs_status gs_sparse_congruence(const gs_sparse *map, double *y, double *x, gs_call *call);

/* As gs_sparse_congruence for any M. It is slower, and keeps Y, which must not be X. */
gs_status gs_sparse_pull_matrix(const gs_sparse *map, const double *y, double *x, gs_call *call);

/* X += M' D M for diagonal D. */
void gs_sparse_add_gram(const gs_sparse *map, const double *diagonal, double *x);

#endif
