/* A block's root for the whitened columns is the inverse of its basis, which is upper triangular,
 * times its root for the user's. */
#include "models/glmm/sample/roots.h"

#include <string.h>

#include "linalg/host/dense.h"

gs_status gs_group_roots_init(gs_group_roots *roots, const gs_effects *effects,
                              const gs_covariance_prior *priors, gs_arena *arena, gs_call *call) {
    *roots = (gs_group_roots){.effects = effects};
    for (size_t g = 0; g < effects->group_count; g++)
        roots->count += effects->groups[g].input->block_count;
    gs_root_block *next = roots->blocks = gs_arena_alloc(arena, roots->count, sizeof *next);
    GS_TRY(gs_arena_check(arena, call));
    for (const gs_effect_group *g = effects->groups; g < effects->groups + effects->group_count;
         g++)
        for (size_t column = 0; column < g->size; column += priors++->size) {
            *next++ =
                (gs_root_block){priors, roots->size, g->square + column * (g->size + 1), g->size};
            roots->size += gs_covariance_parameter_count(priors);
        }
    return GS_OK;
}

/* Multiplies a block of a matrix by the inverse of its basis, or of the basis's transpose. */
static void solve_basis(const gs_group_roots *roots, const gs_root_block *block, bool is_transposed,
                        double *entries) {
    const double *basis = roots->effects->bases + block->corner;
    double *matrix = entries + block->corner;
    size_t q = block->prior->size, step = block->step;
    for (size_t k = 0; k < q; k++) {
        size_t i = is_transposed ? k : q - 1 - k;
        for (size_t l = 0; l < k; l++) {
            size_t j = is_transposed ? l : q - 1 - l;
            gs_add_multiple(matrix + i * step, -basis[is_transposed ? j * step + i : i * step + j],
                            matrix + j * step, q);
        }
        for (size_t j = 0; j < q; j++)
            matrix[i * step + j] /= basis[i * step + i];
    }
}

double gs_find_roots(const gs_group_roots *roots, const double *theta, double *entries) {
    double value = 0;
    for (const gs_root_block *b = roots->blocks; b < roots->blocks + roots->count; b++) {
        value += gs_covariance_root(b->prior, theta + b->first, entries + b->corner, b->step);
        solve_basis(roots, b, false, entries);
    }
    return value;
}

void gs_theta_gradient(const gs_group_roots *roots, const double *theta, double *by_entries,
                       double *gradient) {
    for (const gs_root_block *b = roots->blocks; b < roots->blocks + roots->count; b++) {
        solve_basis(roots, b, true, by_entries);
        gs_covariance_gradient(b->prior, theta + b->first, by_entries + b->corner, b->step,
                               gradient + b->first);
    }
}

void gs_report_theta(const gs_group_roots *roots, const double *theta, double *draw) {
    for (const gs_root_block *b = roots->blocks; b < roots->blocks + roots->count; b++)
        gs_covariance_report(b->prior, theta + b->first, draw + b->first,
                             draw + b->first + b->prior->size);
}

/* The basis is a root of that covariance. Gram-Schmidt on its rows gives the triangular root,
 * without squaring the condition number. */
void gs_start_theta(const gs_group_roots *roots, double sd, double *theta, double *scratch) {
    size_t squares = roots->effects->squares;
    memcpy(scratch, roots->effects->bases, squares * sizeof *scratch);
    memset(scratch + squares, 0, squares * sizeof *scratch);
    for (const gs_root_block *b = roots->blocks; b < roots->blocks + roots->count; b++) {
        double *rows = scratch + b->corner, *lower = rows + squares;
        for (size_t i = 0, q = b->prior->size; i < q; i++) {
            double *row = rows + i * b->step, length = gs_norm(row, q);
            lower[i * b->step + i] = sd * length;
            for (size_t j = 0; j < q; j++)
                row[j] /= length;
            for (size_t k = i + 1; k < q; k++) {
                double along = gs_dot(rows + k * b->step, row, q);
                gs_add_multiple(rows + k * b->step, -along, row, q);
                lower[k * b->step + i] = sd * along;
            }
        }
        gs_covariance_from_root(b->prior, lower, b->step, theta + b->first);
    }
}
