#include "infer/random.h"

#include <math.h>

#include "kernels/math/philox.h"

static gs_philox_block next_block(gs_random *random) {
    return gs_philox(random->seed, random->stream, random->index++);
}

static double to_uniform(const uint32_t *words) {
    uint64_t bits = ((uint64_t)words[0] << 32 | words[1]) >> 12;
    return ((double)bits + 0.5) * 0x1p-52;
}

double gs_random_uniform(gs_random *random) {
    gs_philox_block block = next_block(random);
    return to_uniform(block.word);
}

/* Box and Muller's method. */
void gs_random_normals(gs_random *random, double *values, size_t count) {
    const double turn = 6.283185307179586;
    for (size_t i = 0; i < count; i += 2) {
        gs_philox_block block = next_block(random);
        double radius = sqrt(-2 * log(to_uniform(block.word)));
        double angle = turn * to_uniform(block.word + 2);
        values[i] = radius * cos(angle);
        if (i + 1 < count)
            values[i + 1] = radius * sin(angle);
    }
}
