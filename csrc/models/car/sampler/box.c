/* The geometry of a box, and the truncated exponential distribution that its bound defines. */
#include "models/car/sampler/box.h"

#include <math.h>

/* Stands for infinity: exp(-HUGE_LOG_RATIO) is 0. It is a power of two, like the positions of the
 * splits, so corners that coincide compare exactly equal. */
#define HUGE_LOG_RATIO 2048

size_t gs_car_chamber_count(size_t ratios) {
    size_t count = 1;
    for (size_t i = 2; i <= ratios + 1; i++)
        count *= i;
    return count;
}

/* Each digit of the ordering's index, in the factorial number system, picks one swap of a
 * Fisher-Yates shuffle. */
gs_car_order gs_car_order_of(size_t ratios, const gs_car_piece *piece) {
    gs_car_order order = {{0, 1, 2, 3}};
    size_t number = (size_t)piece->ordering;
    for (size_t rank = 0; rank < ratios; rank++) {
        size_t choices = ratios + 1 - rank, other = rank + number % choices;
        size_t chosen = order.tau_at_rank[other];
        order.tau_at_rank[other] = order.tau_at_rank[rank];
        order.tau_at_rank[rank] = chosen;
        number /= choices;
    }
    return order;
}

gs_car_point gs_car_point_at(size_t ratios, const gs_car_order *order, const double *log_ratios) {
    gs_car_point point = {{0}};
    for (size_t m = 0; m < ratios; m++)
        point.log_tau[order->tau_at_rank[m + 1]] =
            point.log_tau[order->tau_at_rank[m]] - log_ratios[m];
    return point;
}

void gs_car_box_corner(size_t ratios, const gs_car_piece *piece, size_t corner,
                       double *log_ratios) {
    for (size_t m = 0; m < ratios; m++)
        log_ratios[m] = !(corner >> m & 1)      ? piece->low[m]
                        : isinf(piece->high[m]) ? fmax(HUGE_LOG_RATIO, 2 * piece->low[m])
                                                : piece->high[m];
}

void gs_car_box_centre(size_t ratios, const gs_car_piece *piece, double *log_ratios) {
    for (size_t m = 0; m < ratios; m++)
        log_ratios[m] =
            piece->low[m] + (isinf(piece->high[m]) ? 1 : (piece->high[m] - piece->low[m]) / 2);
}

double gs_car_bound_at(size_t ratios, const gs_car_piece *piece, const double *log_ratios) {
    double bound = piece->log_bound;
    for (size_t m = 0; m < ratios; m++)
        bound -= piece->decay[m] * (log_ratios[m] - piece->low[m]);
    return bound;
}

/* Whether the decay changes the density by far less than rounding across the width. */
static bool is_flat(double decay, double width) {
    return fabs(decay) * width < 1e-100;
}

void gs_car_set_box_mass(size_t ratios, gs_car_piece *piece) {
    double log_peak = piece->log_bound, volume = 1;
    for (size_t m = 0; m < ratios; m++) {
        double width = piece->high[m] - piece->low[m], decay = piece->decay[m];
        log_peak -= decay < 0 ? decay * width : 0;
        volume *= is_flat(decay, width) ? width : -expm1(-fabs(decay) * width) / fabs(decay);
    }
    piece->log_mass = log_peak + log(volume);
}

gs_car_piece gs_car_split_box(size_t ratios, gs_car_piece *piece, size_t axis) {
    double low = piece->low[axis], high = piece->high[axis];
    gs_car_piece upper = *piece;
    upper.low[axis] = piece->high[axis] = isinf(high) ? low + fmax(low, 1) : (low + high) / 2;
    upper.log_bound -= upper.decay[axis] * (upper.low[axis] - low);
    gs_car_set_box_mass(ratios, piece);
    gs_car_set_box_mass(ratios, &upper);
    return upper;
}

void gs_car_draw_from_box(size_t ratios, const gs_car_piece *piece, gs_random *random,
                          double *log_ratios) {
    for (size_t m = 0; m < ratios; m++) {
        double width = piece->high[m] - piece->low[m], decay = fabs(piece->decay[m]);
        double uniform = gs_random_uniform(random);
        double step = is_flat(decay, width) ? uniform * width
                                            : -log1p(uniform * expm1(-decay * width)) / decay;
        log_ratios[m] = piece->decay[m] < 0 ? piece->high[m] - step : piece->low[m] + step;
    }
}
