/* The Cholesky factorisation H = L L' of a positive semi-definite matrix, with the root U for which
 * U U' is its inverse.
 *
 * Any diagonal block of H (symmetric.h) is eliminated first, which leaves only the Schur complement
 * of the dense rows to factor. Column c of L and of U has row order[c] of H as its pivot. A dropped
 * column is 0 in both, as in dense.h. */
#ifndef GS_LINALG_HOST_FACTORISATION_H
#define GS_LINALG_HOST_FACTORISATION_H

#include "linalg/host/root.h"

typedef struct {
    gs_root root;
    /* L's dense rows: first a square matrix of their dense columns, and then a matrix of their
     * other columns. A row of the block has only the square root of its `diagonal`. */
    double *lower;
    bool is_triangular; /* that square matrix is lower triangular */
    double *diagonal;   /* of H */
    /* For each dense column, how many times it magnifies relative errors in H. */
    double *amplifications;
    size_t dropped_count;
    double *scratch; /* a vector */
} gs_factorisation;

/* Reserves room for a matrix with no block, but touches only what it uses. Call gs_arena_check
 * before using it. */
gs_factorisation gs_factorisation_alloc(gs_arena *arena, size_t size);

/* Which columns to drop. Each rule is off if it is 0. */
typedef struct {
    double tolerance;         /* as in gs_cholesky */
    double max_amplification; /* of a column that is kept */
    const bool *is_left_out;  /* for each row */
    double negligible;        /* as in gs_split_rows */
} gs_pivot_rules;

/* `matrix` is full and symmetric. */
gs_status gs_factorise(gs_factorisation *f, const double *matrix, gs_pivot_rules rules,
                       gs_call *call);

/* Takes a triangular L that the caller has written to `lower`, as a matrix with no block. */
gs_status gs_adopt_lower(gs_factorisation *f, gs_call *call);

/* Sets `amplifications` and `dropped_count` from L and U. */
void gs_measure_columns(gs_factorisation *f);

void gs_copy_factorisation(gs_factorisation *target, const gs_factorisation *source);

/* Makes it the factorisation of a multiple of H. */
void gs_scale_factorisation(gs_factorisation *f, double multiple);

/* The entry of L in this column and its pivot's row. Their product is the root of H's
 * determinant. */
double gs_pivot(const gs_factorisation *f, size_t column);

void gs_lower_column(const gs_factorisation *f, size_t column, double *entries);

/* The largest amplification of a column that was kept. It is about the condition number of those
 * columns of H, with their diagonal scaled to 1. */
double gs_kept_amplification(const gs_factorisation *f);

/* The same, but infinite if a column was dropped. */
double gs_amplification(const gs_factorisation *f);

/* Replaces b by the solution of H x = b. */
void gs_factorisation_solve(const gs_factorisation *f, double *b);

#endif
