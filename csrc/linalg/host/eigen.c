/* Jacobi's method, which finds small eigenvalues to high relative accuracy. */
#include "linalg/host/eigen.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

enum { MAX_SWEEPS = 60 };

/* Rotates two lines of `n` values that are `step` apart. */
static void rotate(double *p, double *q, size_t n, size_t step, double cosine, double sine) {
    for (size_t k = 0; k < n * step; k += step) {
        double old = p[k];
        p[k] = cosine * old - sine * q[k];
        q[k] = sine * old + cosine * q[k];
    }
}

/* Returns false if the entry was negligible already. */
static bool annihilate(double *a, size_t n, size_t p, size_t q, double *vectors) {
    double off = a[p * n + q], first = a[p * n + p], second = a[q * n + q];
    if (!(fabs(off) > DBL_EPSILON / 4 * sqrt(fabs(first)) * sqrt(fabs(second))))
        return false;
    double cotangent = (second - first) / (2 * off);
    double tangent = copysign(1, cotangent) / (fabs(cotangent) + hypot(cotangent, 1));
    double cosine = 1 / hypot(tangent, 1), sine = tangent * cosine;
    rotate(a + p, a + q, n, n, cosine, sine);
    rotate(a + p * n, a + q * n, n, 1, cosine, sine);
    rotate(vectors + p, vectors + q, n, n, cosine, sine);
    a[p * n + p] = first - tangent * off;
    a[q * n + q] = second + tangent * off;
    a[p * n + q] = a[q * n + p] = 0;
    return true;
}

void gs_small_eigen(double *a, size_t n, double *values, double *vectors) {
    for (size_t at = 0; at < n * n; at++)
        vectors[at] = at % (n + 1) == 0;
    bool has_changed = true;
    for (int sweep = 0; has_changed && sweep < MAX_SWEEPS; sweep++) {
        has_changed = false;
        for (size_t p = 0; p < n; p++)
            for (size_t q = p + 1; q < n; q++)
                has_changed |= annihilate(a, n, p, q, vectors);
    }
    for (size_t i = 0; i < n; i++) {
        size_t place = i;
        for (; place > 0 && values[place - 1] < a[i * n + i]; place--) {
            values[place] = values[place - 1];
            rotate(vectors + place - 1, vectors + place, n, n, 0, 1);
        }
        values[place] = a[i * n + i];
    }
}

void gs_from_eigen(const double *values, const double *vectors, size_t n, double *a) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++) {
            double sum = 0;
            for (size_t k = 0; k < n; k++)
                sum += vectors[i * n + k] * values[k] * vectors[j * n + k];
            a[i * n + j] = a[j * n + i] = sum;
        }
}
