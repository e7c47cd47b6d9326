/* Everything here is in a member's own unit. With the shrinkage factor k = w / (h + w), the log
 * prior of z is (log k - k z^2) / 2. */
#include "infer/prior/horseshoe.h"

#include <math.h>
#include <string.h>

#include "infer/prior/density.h"

typedef struct {
    double tau, slab;
} shared_scales;

typedef struct {
    double precision;   /* w */
    double local_share; /* the share of w that is not the slab's */
    double shrinkage;   /* k */
    double stretch;     /* x / z, which includes the unit */
} member_terms;

static shared_scales read_shared(const gs_horseshoe *self, const double *scales,
                                 const double *parameters) {
    double sigma = self->prior.follows_sigma ? parameters[self->parameter_count - 1] : 1;
    return (shared_scales){self->prior.global_scale * sigma * exp(scales[self->count]),
                           self->prior.slab_scale * exp(scales[self->count + 1])};
}

static member_terms read_member(const gs_horseshoe *self, shared_scales shared,
                                const double *scales, size_t j) {
    const gs_horseshoe_member *member = &self->members[j];
    double scale = shared.tau * exp(scales[j]), local = 1 / (scale * scale);
    double w = local + 1 / (shared.slab * shared.slab), total = member->curvature + w;
    return (member_terms){w, local / w, w / total, member->unit / sqrt(total)};
}

/* The log prior of scale i, and its derivative. */
static gs_prior_terms scale_terms(const gs_horseshoe *self, const double *scales, size_t i) {
    double u = scales[i];
    if (i > self->count) {
        double df = self->prior.slab_df, ratio = exp(-2 * u);
        return (gs_prior_terms){-df * (u + ratio / 2), df * (ratio - 1), 0};
    }
    gs_prior half_t = {.kind = GS_PRIOR_STUDENT,
                       .scale = 1,
                       .shape = i < self->count ? self->prior.local_df : self->prior.global_df};
    double scale = exp(u);
    gs_prior_terms terms = gs_scaled_prior_terms(&half_t, scale);
    return (gs_prior_terms){terms.value + u, terms.d1 * scale + 1, 0};
}

double gs_horseshoe_apply(const gs_horseshoe *self, const double *scales, double *parameters) {
    shared_scales shared = read_shared(self, scales, parameters);
    double log_prior = 0;
    for (size_t j = 0; j < self->count; j++) {
        member_terms m = read_member(self, shared, scales, j);
        double *z = &parameters[self->members[j].position];
        log_prior += (log(m.shrinkage) - m.shrinkage * *z * *z) / 2;
        *z *= m.stretch;
    }
    for (size_t i = 0; i < gs_horseshoe_scale_count(self); i++)
        log_prior += scale_terms(self, scales, i).value;
    return log_prior;
}

void gs_horseshoe_invert(const gs_horseshoe *self, const double *scales, double *parameters) {
    shared_scales shared = read_shared(self, scales, parameters);
    for (size_t j = 0; j < self->count; j++)
        parameters[self->members[j].position] /= read_member(self, shared, scales, j).stretch;
}

void gs_horseshoe_gradient(const gs_horseshoe *self, const double *scales, const double *parameters,
                           double *gradient) {
    shared_scales shared = read_shared(self, scales, parameters);
    double *scale_gradient = gradient + self->parameter_count, by_tau = 0, by_slab = 0;
    for (size_t j = 0; j < self->count; j++) {
        member_terms m = read_member(self, shared, scales, j);
        size_t position = self->members[j].position;
        double x = parameters[position], z = x / m.stretch, k = m.shrinkage;
        double by_log_sd = gradient[position] * x * k + (1 - k) * (k * z * z - 1);
        gradient[position] = gradient[position] * m.stretch - k * z;
        scale_gradient[j] = by_log_sd * m.local_share;
        by_tau += scale_gradient[j];
        by_slab += by_log_sd * (1 - m.local_share);
    }
    scale_gradient[self->count] = by_tau;
    scale_gradient[self->count + 1] = by_slab;
    if (self->prior.follows_sigma)
        gradient[self->parameter_count - 1] += by_tau / parameters[self->parameter_count - 1];
    for (size_t i = 0; i < gs_horseshoe_scale_count(self); i++)
        scale_gradient[i] += scale_terms(self, scales, i).d1;
}

void gs_horseshoe_curvature(const gs_horseshoe *self, const double *scales,
                            const double *parameters, double *matrix) {
    size_t n = self->parameter_count, size = n + gs_horseshoe_scale_count(self);
    shared_scales shared = read_shared(self, scales, parameters);
    for (size_t j = 0; j < self->count; j++) {
        member_terms m = read_member(self, shared, scales, j);
        size_t position = self->members[j].position;
        for (size_t i = 0; i < n; i++) {
            matrix[position * n + i] *= m.stretch;
            matrix[i * n + position] *= m.stretch;
        }
        matrix[position * n + position] += m.shrinkage;
    }
    for (size_t i = size; i-- > 0;) {
        size_t kept = i < n ? n : 0;
        memmove(matrix + i * size, matrix + i * kept, kept * sizeof(double));
        memset(matrix + i * size + kept, 0, (size - kept) * sizeof(double));
    }
    for (size_t i = n; i < size; i++)
        matrix[i * size + i] = 1;
    matrix[size * size - 1] = 2 * self->prior.slab_df;
}

void gs_horseshoe_report(const gs_horseshoe *self, const double *scales, const double *parameters,
                         double *shared) {
    shared_scales values = read_shared(self, scales, parameters);
    shared[0] = values.tau;
    shared[1] = values.slab;
}

double gs_horseshoe_sd(const gs_horseshoe *self, const double *scales, const double *parameters,
                       size_t member) {
    member_terms m = read_member(self, read_shared(self, scales, parameters), scales, member);
    return self->members[member].unit / sqrt(m.precision);
}

/* MacKay's update of a variance is x^2 / d, where d is the share of it that the data remove. The
 * horseshoe's tail adds 1 to d, and its peak keeps the variance above tau^2. */
void gs_horseshoe_refit(const gs_horseshoe *self, const double *parameters, const double *shares,
                        double *scales) {
    double tau = read_shared(self, scales, parameters).tau;
    for (size_t j = 0; j < self->count; j++) {
        double x = parameters[self->members[j].position] / self->members[j].unit;
        scales[j] = log(hypot(1, x / tau / sqrt(1 + shares[j])));
    }
}
