/* One piece of the envelope over a CAR model's posterior.
 *
 * Only the precisions' proportions matter, so the largest is taken to be 1. The others follow in
 * some order, each smaller than the last by a drop in log tau. Every order of the precisions is
 * thus a chamber, in which the drops run from 0 to infinity, and a piece is a box of drops in one
 * chamber.
 *
 * These coordinates suit the posterior. Its tails, and its long ridges, are where some precisions
 * become negligible beside the rest, so each lies along one axis. */
#ifndef GS_MODELS_CAR_SAMPLER_BOX_H
#define GS_MODELS_CAR_SAMPLER_BOX_H

#include "infer/random.h"
#include "models/car/point.h"

/* In the box, f is at most level - sum decay (drop - low). It is all doubles, so that an envelope
 * can be kept as a table. */
typedef struct {
    double chamber;
    double low[GS_CAR_MAX_RATIOS], high[GS_CAR_MAX_RATIOS]; /* the second may be infinite */
    double level, decay[GS_CAR_MAX_RATIOS];
    double log_mass;
} gs_car_piece;

enum { GS_CAR_MAX_CORNERS = 1 << GS_CAR_MAX_RATIOS };

/* The precisions of a chamber, from the largest down. */
typedef struct {
    size_t of_place[GS_CAR_MAX_PRECISIONS];
} gs_car_order;

size_t gs_car_chamber_count(size_t ratios);
gs_car_order gs_car_order_of(size_t ratios, const gs_car_piece *piece);

gs_car_point gs_car_point_at(size_t ratios, const gs_car_order *order, const double *drops);

/* Bit m of `corner` says that drop m is at its high end. An infinite drop is given as one that no
 * double can tell from it. */
void gs_car_corner_drops(size_t ratios, const gs_car_piece *piece, size_t corner, double *drops);
void gs_car_centre_drops(size_t ratios, const gs_car_piece *piece, double *drops);

double gs_car_bound_at(size_t ratios, const gs_car_piece *piece, const double *drops);

/* Sets the mass from the rest. */
void gs_car_weigh_piece(size_t ratios, gs_car_piece *piece);

/* Cuts a piece across an axis, into itself and the result. Both keep its bound. */
gs_car_piece gs_car_cut_piece(size_t ratios, gs_car_piece *piece, size_t axis);

/* Draws drops with the density of the piece's bound. */
void gs_car_draw_drops(size_t ratios, const gs_car_piece *piece, gs_random *random, double *drops);

#endif
