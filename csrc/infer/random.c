/* Uniform, normal and gamma variates, from the Philox generator. */
#include "infer/random.h"

#include "kernels/math/variates.h"

static gs_philox_block next_block(gs_random *random) {
    return gs_philox(random->seed, random->stream, random->index++);
}

double gs_random_uniform(gs_random *random) {
    return gs_uniform_pair(next_block(random), 52).first;
}

void gs_random_normals(gs_random *random, double *values, size_t count) {
    for (size_t i = 0; i < count; i += 2) {
        gs_pair pair = gs_normal_pair(next_block(random));
        values[i] = pair.first;
        if (i + 1 < count)
            values[i + 1] = pair.second;
    }
}

/* Marsaglia and Tsang's method (2000), which cubes a normal. For a shape below 1, it
 * draws with the shape plus 1, and multiplies by a uniform to the power 1 / shape. */
double gs_random_log_gamma(gs_random *random, double shape) {
    double shrinking = shape < 1 ? log(gs_random_uniform(random)) / shape : 0;
    double mode = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    for (;;) {
        double normal = gs_normal_pair(next_block(random)).first, step = normal / sqrt(9 * mode);
        if (step <= -1)
            continue;
        double log_cube = 3 * log1p(step);
        if (log(gs_random_uniform(random)) <
            normal * normal / 2 + mode * (log_cube - expm1(log_cube)))
            return log(mode) + log_cube + shrinking;
    }
}
