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
