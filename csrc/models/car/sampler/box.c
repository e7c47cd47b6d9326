#include "models/car/sampler/box.h"

#include <math.h>

/* exp(-FAR) is 0. It is a power of two, like the cuts, so corners that coincide are exactly equal.
 */
#define FAR 2048

size_t gs_car_chamber_count(size_t ratios) {
    size_t count = 1;
    for (size_t i = 2; i <= ratios + 1; i++)
        count *= i;
    return count;
}

/* The chamber's number, in the factorial base, says which swap fills each place. */
gs_car_order gs_car_order_of(size_t ratios, const gs_car_piece *piece) {
    gs_car_order order = {{0, 1, 2, 3}};
    size_t number = (size_t)piece->chamber;
    for (size_t place = 0; place < ratios; place++) {
        size_t choices = ratios + 1 - place, other = place + number % choices;
        size_t chosen = order.of_place[other];
        order.of_place[other] = order.of_place[place];
        order.of_place[place] = chosen;
        number /= choices;
    }
    return order;
}

gs_car_point gs_car_point_at(size_t ratios, const gs_car_order *order, const double *drops) {
    gs_car_point point = {{0}};
    for (size_t m = 0; m < ratios; m++)
        point.log_tau[order->of_place[m + 1]] = point.log_tau[order->of_place[m]] - drops[m];
    return point;
}

void gs_car_corner_drops(size_t ratios, const gs_car_piece *piece, size_t corner, double *drops) {
    for (size_t m = 0; m < ratios; m++)
        drops[m] = !(corner >> m & 1)      ? piece->low[m]
                   : isinf(piece->high[m]) ? fmax(FAR, 2 * piece->low[m])
                                           : piece->high[m];
}

void gs_car_centre_drops(size_t ratios, const gs_car_piece *piece, double *drops) {
    for (size_t m = 0; m < ratios; m++)
        drops[m] =
            piece->low[m] + (isinf(piece->high[m]) ? 1 : (piece->high[m] - piece->low[m]) / 2);
}

double gs_car_bound_at(size_t ratios, const gs_car_piece *piece, const double *drops) {
    double bound = piece->level;
    for (size_t m = 0; m < ratios; m++)
        bound -= piece->decay[m] * (drops[m] - piece->low[m]);
    return bound;
}

/* A decay that changes the density by less than rounding across its width. */
static bool is_level(double decay, double width) {
    return fabs(decay) * width < 1e-100;
}

void gs_car_weigh_piece(size_t ratios, gs_car_piece *piece) {
    double log_peak = piece->level, volume = 1;
    for (size_t m = 0; m < ratios; m++) {
        double width = piece->high[m] - piece->low[m], decay = piece->decay[m];
        log_peak -= decay < 0 ? decay * width : 0;
        volume *= is_level(decay, width) ? width : -expm1(-fabs(decay) * width) / fabs(decay);
    }
    piece->log_mass = log_peak + log(volume);
}

gs_car_piece gs_car_cut_piece(size_t ratios, gs_car_piece *piece, size_t axis) {
    double low = piece->low[axis], high = piece->high[axis];
    gs_car_piece upper = *piece;
    upper.low[axis] = piece->high[axis] = isinf(high) ? low + fmax(low, 1) : (low + high) / 2;
    upper.level -= upper.decay[axis] * (upper.low[axis] - low);
    gs_car_weigh_piece(ratios, piece);
    gs_car_weigh_piece(ratios, &upper);
    return upper;
}

void gs_car_draw_drops(size_t ratios, const gs_car_piece *piece, gs_random *random, double *drops) {
    for (size_t m = 0; m < ratios; m++) {
        double width = piece->high[m] - piece->low[m], decay = fabs(piece->decay[m]);
        double share = gs_random_uniform(random);
        double step =
            is_level(decay, width) ? share * width : -log1p(share * expm1(-decay * width)) / decay;
        drops[m] = piece->decay[m] < 0 ? piece->high[m] - step : piece->low[m] + step;
    }
}
