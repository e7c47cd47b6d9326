/* Restricts the L-BFGS pairs to the face. A pair whose step lay within the face then still gives
 * the face's own curvature, and along a path most do. */
#include "infer/optimize/path/face_step.h"

#include <string.h>

#include "linalg/host/dense.h"

static double diagonal(const gs_factor *self, size_t j) {
    return ((const gs_path_search *)self)->diagonal[j];
}

static void solve(const gs_factor *self, double *b) {
    const gs_path_search *p = (const gs_path_search *)self;
    for (size_t a = 0; a < p->face_pairs.size; a++)
        b[a] /= p->diagonal[p->face[a]] + p->ridge[p->face[a]];
}

const gs_factor_ops gs_face_ops = {.solve = solve, .diagonal = diagonal};

/* A pair is left out if much of its curvature came from parameters that are now off the face. */
static void restrict_pairs(gs_path_search *p) {
    const gs_lbfgs *all = &p->state.lbfgs;
    gs_lbfgs *face = &p->face_pairs;
    face->count = 0;
    for (size_t i = 0; i < all->count; i++) {
        const double *s = all->s + i * all->size, *y = all->y + i * all->size;
        double *face_s = face->s + face->count * face->size;
        double *face_y = face->y + face->count * face->size;
        for (size_t a = 0; a < face->size; a++) {
            size_t j = p->face[a];
            face_s[a] = s[j];
            face_y[a] = y[j] + p->ridge[j] * s[j];
        }
        face->count += gs_fast_dot(face_s, face_y, face->size) > gs_fast_dot(s, y, all->size) / 2;
    }
}

static double face_gradient(const gs_path_search *p, size_t j) {
    return gs_path_gradient(p, j) - p->lasso[j] * gs_face_sign(p, j);
}

void gs_face_step(gs_path_search *p) {
    gs_newton_state *s = &p->state;
    size_t count = 0;
    for (size_t j = 0; j < s->n; j++)
        if (gs_path_may_move(p, j)) {
            s->scratch[count] = face_gradient(p, j);
            p->face[count++] = j;
        }
    p->face_pairs.size = count;
    restrict_pairs(p);
    gs_lbfgs_solve(&p->face_pairs, &p->base, false, s->scratch);
    memset(p->direction, 0, s->n * sizeof(double));
    s->decrement = 0;
    for (size_t a = 0; a < count; a++) {
        p->direction[p->face[a]] = s->scratch[a];
        s->decrement += s->scratch[a] * face_gradient(p, p->face[a]);
    }
}
