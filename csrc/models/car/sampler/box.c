/* The geometry of a box, and the truncated exponential distribution that its bound defines. */
#include "models/car/sampler/box.h"

#include <math.h>

/* Stands for infinity: exp(-HUGE_LOG_RATIO) is 0. It is a power of two, like the positions of the
 * splits, so corners that coincide compare exactly equal. */
#define HUGE_LOG_RATIO 2048

size_t gs_car_ordering_count(size_t field_taus) {
    size_t count = 1;
    for (size_t i = 2; i <= field_taus + 1; i++)
        count *= i;
    return count;
}

/* Each digit of the ordering's index, in the factorial number system, picks one swap of a
 * Fisher-Yates shuffle. */
gs_car_order gs_car_order_of(size_t field_taus, const gs_car_box *box) {
    gs_car_order order = {{0, 1, 2, 3}};
    size_t number = (size_t)box->ordering;
    for (size_t rank = 0; rank < field_taus; rank++) {
        size_t choices = field_taus + 1 - rank, other = rank + number % choices;
        size_t chosen = order.tau_at_rank[other];
        order.tau_at_rank[other] = order.tau_at_rank[rank];
        order.tau_at_rank[rank] = chosen;
        number /= choices;
    }
    return order;
}

gs_car_point gs_car_point_at(size_t field_taus, const gs_car_order *order,
                             const double *log_ratios) {
    gs_car_point point = {{0}};
    for (size_t m = 0; m < field_taus; m++)
        point.log_tau[order->tau_at_rank[m + 1]] =
            point.log_tau[order->tau_at_rank[m]] - log_ratios[m];
    return point;
}

void gs_car_box_corner(size_t field_taus, const gs_car_box *box, size_t corner,
                       double *log_ratios) {
    for (size_t m = 0; m < field_taus; m++)
        log_ratios[m] = !(corner >> m & 1)    ? box->low[m]
                        : isinf(box->high[m]) ? fmax(HUGE_LOG_RATIO, 2 * box->low[m])
                                              : box->high[m];
}

void gs_car_box_centre(size_t field_taus, const gs_car_box *box, double *log_ratios) {
    for (size_t m = 0; m < field_taus; m++)
        log_ratios[m] = box->low[m] + (isinf(box->high[m]) ? 1 : (box->high[m] - box->low[m]) / 2);
}

double gs_car_bound_at(size_t field_taus, const gs_car_box *box, const double *log_ratios) {
    double bound = box->log_bound;
    for (size_t m = 0; m < field_taus; m++)
        bound -= box->decay[m] * (log_ratios[m] - box->low[m]);
    return bound;
}

/* Whether the decay changes the density by far less than rounding across the width. */
static bool is_flat(double decay, double width) {
    return fabs(decay) * width < 1e-100;
}

void gs_car_set_box_mass(size_t field_taus, gs_car_box *box) {
    double log_peak = box->log_bound, volume = 1;
    for (size_t m = 0; m < field_taus; m++) {
        double width = box->high[m] - box->low[m], decay = box->decay[m];
        log_peak -= decay < 0 ? decay * width : 0;
        volume *= is_flat(decay, width) ? width : -expm1(-fabs(decay) * width) / fabs(decay);
    }
    box->log_mass = log_peak + log(volume);
}

gs_car_box gs_car_split_box(size_t field_taus, gs_car_box *box, size_t axis) {
    double low = box->low[axis], high = box->high[axis];
    gs_car_box upper = *box;
    upper.low[axis] = box->high[axis] = isinf(high) ? low + fmax(low, 1) : (low + high) / 2;
    upper.log_bound -= upper.decay[axis] * (upper.low[axis] - low);
    gs_car_set_box_mass(field_taus, box);
    gs_car_set_box_mass(field_taus, &upper);
    return upper;
}

void gs_car_draw_from_box(size_t field_taus, const gs_car_box *box, gs_random *random,
                          double *log_ratios) {
    for (size_t m = 0; m < field_taus; m++) {
        double width = box->high[m] - box->low[m], decay = fabs(box->decay[m]);
        double uniform = gs_random_uniform(random);
        double step = is_flat(decay, width) ? uniform * width
                                            : -log1p(uniform * expm1(-decay * width)) / decay;
        log_ratios[m] = box->decay[m] < 0 ? box->high[m] - step : box->low[m] + step;
    }
}
