/* Condenses the keys of a sum of f(key), one octave [2^k, 2^(k+1)) at a time. Within an octave, f
 * equals its interpolant at the Chebyshev points, to rounding. So the keys in an octave matter only
 * through their Chebyshev moments. */
#include "models/glm/condense.h"

#include <float.h>
#include <math.h>

#include "base/arena.h"

/* f may be singular on the negative axis, which is three half-widths from the middle of an octave.
 * So each further point divides the interpolation error by 5.8. */
enum { POINTS = 22 };

enum {
    MIN_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG,
    OCTAVES = DBL_MAX_EXP - MIN_EXPONENT + 1,
    MIN_KEYS = 512,
};

typedef struct {
    bool is_used;
    double moments[POINTS];
} octave;

static void add_key(octave *octaves, double key, double total) {
    int exponent;
    double x = 4 * frexp(key, &exponent) - 3, previous = total * x, term = total;
    octave *current = &octaves[exponent - MIN_EXPONENT];
    current->is_used = true;
    for (int k = 0; k < POINTS; k++) {
        current->moments[k] += term;
        double next = 2 * x * term - previous;
        previous = term;
        term = next;
    }
}

static void write_points(const octave *current, int exponent, double *keys, double *totals) {
    for (int j = 0; j < POINTS; j++) {
        double angle = M_PI * (j + 0.5) / POINTS, total = current->moments[0];
        for (int k = 1; k < POINTS; k++)
            total += 2 * current->moments[k] * cos(k * angle);
        keys[j] = ldexp((cos(angle) + 3) / 4, exponent);
        totals[j] = total / POINTS;
    }
}

gs_status gs_condense(double *keys, double *totals, size_t *count, gs_call *call) {
    if (*count < MIN_KEYS)
        return GS_OK;
    gs_arena arena = {0};
    octave *octaves = gs_arena_alloc(&arena, OCTAVES, sizeof *octaves);
    GS_TRY(gs_arena_check(&arena, call));
    double at_zero = 0;
    for (size_t i = 0; i < *count; i++)
        if (keys[i] > 0)
            add_key(octaves, keys[i], totals[i]);
        else
            at_zero += totals[i];
    size_t needed = 1;
    for (int at = 0; at < OCTAVES; at++)
        needed += octaves[at].is_used ? POINTS : 0;
    if (needed < *count) {
        keys[0] = 0;
        totals[0] = at_zero;
        *count = at_zero > 0;
        for (int at = 0; at < OCTAVES; at++)
            if (octaves[at].is_used) {
                write_points(&octaves[at], at + MIN_EXPONENT, keys + *count, totals + *count);
                *count += POINTS;
            }
    }
    gs_arena_free(&arena);
    return GS_OK;
}
