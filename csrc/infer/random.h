/* One stream of random numbers on the host. Its whole state is its place in the stream. */
#ifndef GS_INFER_RANDOM_H
#define GS_INFER_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t seed, stream, index;
} gs_random;

/* Never 0 or 1. */
double gs_random_uniform(gs_random *random);

void gs_random_normals(gs_random *random, double *values, size_t count);

/* The logarithm of a gamma variate of rate 1. At a small shape the variate itself may underflow. */
double gs_random_log_gamma(gs_random *random, double shape);

#endif
