/* Converting coefficients between a design's kept columns and its orthonormal basis. */
#include "models/car/basis.h"

#include "linalg/host/dense.h"

void gs_car_delta_to_kept(const gs_car_design *design, const double *delta, double *kept) {
    for (size_t i = 0; i < design->rank; i++) {
        const double *row = design->to_kept + i * design->rank;
        kept[i] = gs_dot(row, design->baseline, design->rank) + gs_dot(row, delta, design->rank);
    }
}

void gs_car_add_fit(const gs_car_design *design, const double *kept, size_t first, size_t end,
                    double *coordinates) {
    for (size_t i = 0; i < design->rank; i++)
        coordinates[i] +=
            gs_dot(design->to_basis + i * design->rank + first, kept + first, end - first);
}

void gs_car_kept_to_delta(const gs_car_design *design, const double *kept, double *delta) {
    for (size_t i = 0; i < design->rank; i++)
        delta[i] = -design->baseline[i];
    gs_car_add_fit(design, kept, 0, design->rank, delta);
}
