#include "models/car/basis.h"

#include "linalg/host/dense.h"

void gs_car_to_kept(const gs_car_design *design, const double *departure, double *kept) {
    for (size_t i = 0; i < design->rank; i++) {
        const double *row = design->to_kept + i * design->rank;
        kept[i] = gs_dot(row, design->start, design->rank) + gs_dot(row, departure, design->rank);
    }
}

void gs_car_add_fit(const gs_car_design *design, const double *kept, size_t first, size_t end,
                    double *coordinates) {
    for (size_t i = 0; i < design->rank; i++)
        coordinates[i] +=
            gs_dot(design->to_basis + i * design->rank + first, kept + first, end - first);
}

void gs_car_to_departure(const gs_car_design *design, const double *kept, double *departure) {
    for (size_t i = 0; i < design->rank; i++)
        departure[i] = -design->start[i];
    gs_car_add_fit(design, kept, 0, design->rank, departure);
}
