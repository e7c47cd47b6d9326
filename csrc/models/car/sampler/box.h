/* One box of the envelope over a CAR model's posterior.
 *
 * Only the proportions of the precisions matter, so the largest is fixed at 1. Sort the precisions
 * in descending order. The coordinates are the log ratios of consecutive ones, which run from 0 to
 * infinity. Each ordering of the precisions has its own such coordinates, and a box is a product of
 * intervals within one ordering. In this folder, an axis is one of these coordinates, and not an
 * axis of the data.
 *
 * These coordinates suit the posterior. Its tails and long ridges are where some precisions become
 * negligible beside the rest, so each lies along one coordinate axis. */
#ifndef GS_MODELS_CAR_SAMPLER_BOX_H
#define GS_MODELS_CAR_SAMPLER_BOX_H

#include "infer/random.h"
#include "models/car/point.h"

/* Inside the box, the f of density.h is at most log_bound - sum decay (log_ratio - low). Every
 * member is a double, so that an envelope can be stored as a table. Checkpoints hold that table. */
typedef struct {
    double ordering; /* its index, below the factorial of the number of precisions */
    double low[GS_CAR_MAX_FIELD_TAUS], high[GS_CAR_MAX_FIELD_TAUS]; /* `high` may be infinite */
    double log_bound, decay[GS_CAR_MAX_FIELD_TAUS];
    double log_mass; /* the log of the integral of exp(bound) over the box */
} gs_car_box;

enum { GS_CAR_MAX_CORNERS = 1 << GS_CAR_MAX_FIELD_TAUS };

/* The indices of the precisions in one ordering, from the largest down. */
typedef struct {
    size_t tau_at_rank[GS_CAR_MAX_PRECISIONS];
} gs_car_order;

size_t gs_car_ordering_count(size_t field_taus);
gs_car_order gs_car_order_of(size_t field_taus, const gs_car_box *box);

gs_car_point gs_car_point_at(size_t field_taus, const gs_car_order *order,
                             const double *log_ratios);

/* Bit m of `corner` says that log ratio m is at its upper end. An infinite end is replaced by a
 * finite one so large that the smaller precision underflows to 0. */
void gs_car_box_corner(size_t field_taus, const gs_car_box *box, size_t corner, double *log_ratios);
void gs_car_box_centre(size_t field_taus, const gs_car_box *box, double *log_ratios);

/* The box's upper bound on f, at a point inside it. */
double gs_car_bound_at(size_t field_taus, const gs_car_box *box, const double *log_ratios);

/* Sets `log_mass` from the other members. */
void gs_car_set_box_mass(size_t field_taus, gs_car_box *box);

/* Splits a box across one axis. The box becomes the lower half, and the upper half is returned.
 * Both keep the same bound. */
gs_car_box gs_car_split_box(size_t field_taus, gs_car_box *box, size_t axis);

/* Draws a point of the box, with a density proportional to exp(bound). */
void gs_car_draw_from_box(size_t field_taus, const gs_car_box *box, gs_random *random,
                          double *log_ratios);

#endif
