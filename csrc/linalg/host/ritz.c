/* Block Lanczos with full reorthogonalisation, and the Rayleigh-Ritz step. */
#include "linalg/host/ritz.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "linalg/host/dense.h"
#include "linalg/host/eigen.h"

/* A vector depends on the earlier ones if less than this share of its length is left. */
static const double min_residual = 1e-6;

gs_ritz_pairs gs_ritz_pairs_alloc(gs_arena *arena, size_t size, size_t count) {
    return (gs_ritz_pairs){size, count, gs_arena_doubles(arena, gs_size_product(size, count)),
                           gs_arena_doubles(arena, count), gs_arena_doubles(arena, count * count)};
}

/* Modified Gram-Schmidt, twice. After one round the errors grow from each vector to the next. */
static void orthonormalise(const gs_ritz_pairs *pairs, size_t k) {
    size_t n = pairs->size;
    double *vector = pairs->basis + k * n, length = sqrt(gs_fast_dot(vector, vector, n));
    for (int round = 0; round < 2; round++)
        for (const double *earlier = pairs->basis; earlier < vector; earlier += n)
            gs_add_multiple(vector, -gs_fast_dot(vector, earlier, n), earlier, n);
    double left = sqrt(gs_fast_dot(vector, vector, n));
    for (size_t j = 0; j < n; j++)
        vector[j] = left > min_residual * length ? vector[j] * (1 / left) : 0;
}

gs_status gs_find_ritz_pairs(gs_ritz_pairs *pairs, const gs_block_operator *matrix, size_t starts,
                             gs_arena *arena, gs_call *call) {
    size_t n = pairs->size, m = pairs->count;
    double *products = gs_arena_doubles(arena, matrix->block * n),
           *projected = gs_arena_doubles(arena, m * m);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t k = 0; k < starts; k++)
        orthonormalise(pairs, k);
    for (size_t k = 0; k < m; k++) {
        const double *product = products + k % matrix->block * n;
        if (k % matrix->block == 0)
            GS_TRY(matrix->multiply(matrix->context, pairs->basis + k * n, products, call));
        /* The projected matrix is banded. */
        for (size_t j = k - gs_min(k, starts); j <= k; j++)
            projected[k * m + j] = projected[j * m + k] =
                gs_fast_dot(product, pairs->basis + j * n, n);
        if (k + starts < m) {
            memcpy(pairs->basis + (k + starts) * n, product, n * sizeof *product);
            orthonormalise(pairs, k + starts);
        }
        GS_TRY(gs_poll(call));
    }
    gs_small_eigen(projected, m, pairs->values, pairs->weights);
    return GS_OK;
}

bool gs_ritz_vector(const gs_ritz_pairs *pairs, size_t k, double *vector) {
    memset(vector, 0, pairs->size * sizeof *vector);
    for (size_t j = 0; j < pairs->count; j++)
        gs_add_multiple(vector, pairs->weights[j * pairs->count + k],
                        pairs->basis + j * pairs->size, pairs->size);
    return fabs(gs_fast_dot(vector, vector, pairs->size) - 1) < min_residual;
}
