/* The bound has an exponential tilt, which takes a part of the prior's term sum a_i log tau_i. Call
 * what is left sum p_i log tau_i. Then, less the tilt, f is
 *
 *     (gain + the terms with p_i > 0) - (alpha log rate - the terms with p_i < 0).
 *
 * Each bracket is n times the log of a geometric mean of concave functions of tau, with the same n,
 * and so of a concave function. The first such function lies below its tangent plane at the centre.
 * A plane over a positive concave function is highest at a vertex of any polytope, and in tau a box
 * lies within the hull of its corners. So the corners give the bound, with tau = 0 for an infinite
 * drop.
 *
 * On a wide box it can be better to use only that the gain and the rate both rise with every tau.
 */
#include "models/car/sampler/bound.h"

#include <math.h>

typedef struct {
    const gs_car *model;
    size_t ratios, corners;
    gs_car_order order;
    gs_car_piece piece;
    /* The centre comes after the corners. */
    double drops[GS_CAR_MAX_CORNERS + 1][GS_CAR_MAX_RATIOS];
    gs_car_point point[GS_CAR_MAX_CORNERS + 1];
    const gs_car_value *value[GS_CAR_MAX_CORNERS + 1];
    const gs_car_value *top, *bottom; /* the corners with the largest tau, and the smallest */
    double height[GS_CAR_MAX_CORNERS + 1];
    double growth[GS_CAR_MAX_CORNERS][GS_CAR_MAX_PRECISIONS]; /* tau over the centre's */
    size_t finite;                                            /* drops before an infinite one */
} view;

static void look_at(view *v, const gs_car_box *box, const gs_car_value *corners,
                    const gs_car_value *centre) {
    v->order = gs_car_order_of(v->ratios, &box->piece);
    v->piece = box->piece;
    v->top = &corners[box->corner[0]];
    v->bottom = &corners[box->corner[v->corners - 1]];
    while (v->finite < v->ratios && isfinite(v->piece.high[v->finite]))
        v->finite++;
    for (size_t c = 0; c <= v->corners; c++) {
        if (c < v->corners)
            gs_car_corner_drops(v->ratios, &v->piece, c, v->drops[c]);
        else
            gs_car_centre_drops(v->ratios, &v->piece, v->drops[c]);
        v->point[c] = gs_car_point_at(v->ratios, &v->order, v->drops[c]);
        v->value[c] = c < v->corners ? &corners[box->corner[c]] : centre;
        v->height[c] = gs_car_height(v->model, &v->point[c], v->value[c]);
    }
    for (size_t c = 0; c < v->corners; c++)
        for (size_t i = 0; i <= v->ratios; i++)
            v->growth[c][i] = exp(v->point[c].log_tau[i] - v->point[v->corners].log_tau[i]);
}

/* The tilt that takes all of the prior's term. An infinite drop needs it. */
static gs_car_piece with_prior_tilt(const view *v) {
    gs_car_piece piece = v->piece;
    double below = 0;
    for (size_t m = v->ratios; m-- > 0;)
        piece.decay[m] = below += v->model->prior.shape[v->order.of_place[m + 1]];
    return piece;
}

/* The tilt that follows f between the corners. */
static gs_car_piece with_fitted_tilt(const view *v) {
    gs_car_piece piece = with_prior_tilt(v);
    size_t corners = (size_t)1 << v->finite;
    for (size_t m = 0; m < v->finite; m++) {
        double fall = 0;
        for (size_t c = 0; c < corners; c++)
            fall += c >> m & 1 ? -v->height[c] : v->height[c];
        piece.decay[m] = 2 * fall / (double)corners / (piece.high[m] - piece.low[m]);
    }
    return piece;
}

/* The p_i that a tilt leaves. The largest precision is 1, so it may have whatever power makes the
 * two brackets' degrees equal. Below an infinite drop they are exactly 0. */
static void find_powers(const view *v, const gs_car_piece *piece, double *powers) {
    const double *shape = v->model->prior.shape;
    size_t top = v->order.of_place[0];
    powers[top] = shape[top] + piece->decay[0];
    for (size_t m = 0; m < v->ratios; m++) {
        size_t i = v->order.of_place[m + 1];
        double next = m + 1 < v->ratios ? piece->decay[m + 1] : 0;
        powers[i] = m < v->finite ? shape[i] - (piece->decay[m] - next) : 0;
    }
}

static double tilt_at_low(const view *v, const gs_car_piece *piece) {
    double tilt = 0;
    for (size_t m = 0; m < v->ratios; m++)
        tilt -= piece->decay[m] * piece->low[m];
    return tilt;
}

/* Sets the level, and gives the corner that decides it. */
static size_t bound_by_tangent(const view *v, gs_car_piece *piece) {
    const gs_car_value *centre = v->value[v->corners];
    double powers[GS_CAR_MAX_PRECISIONS] = {0};
    find_powers(v, piece, powers);
    double degree = (double)v->model->freedom / 2, at_centre = centre->gain;
    for (size_t i = 0; i <= v->ratios; i++) {
        degree += fmax(powers[i], 0);
        at_centre += fmax(powers[i], 0) * v->point[v->corners].log_tau[i];
    }
    size_t highest = 0;
    double level = -INFINITY;
    for (size_t c = 0; c < v->corners; c++) {
        double plane = 0, bound = at_centre - v->model->alpha * v->value[c]->log_rate;
        for (size_t i = 0; i <= v->ratios; i++) {
            plane += (centre->slope[i] + fmax(powers[i], 0)) * v->growth[c][i];
            bound += fmin(powers[i], 0) * v->point[c].log_tau[i];
        }
        bound += degree * log(plane / degree);
        if (!(bound <= level)) {
            level = isnan(bound) ? INFINITY : bound;
            highest = c;
        }
    }
    piece->level = centre->is_lost ? INFINITY : level + tilt_at_low(v, piece);
    return highest;
}

static gs_car_piece bound_by_rising(const view *v) {
    gs_car_piece piece = with_prior_tilt(v);
    piece.level = v->top->is_lost ? INFINITY
                                  : v->top->gain - v->model->alpha * v->bottom->log_rate +
                                        tilt_at_low(v, &piece);
    return piece;
}

/* Covers the rounding of sums as large as the gain. It costs a thousandth of the candidates. */
static void settle(const view *v, gs_car_piece *piece) {
    const gs_car_value *centre = v->value[v->corners];
    piece->level +=
        1e-3 + 1e-13 * (fabs(centre->gain) + v->model->alpha * (1 + fabs(centre->log_rate)));
    gs_car_weigh_piece(v->ratios, piece);
}

static double shortfall(const view *v, const gs_car_piece *piece, size_t c) {
    return gs_car_bound_at(v->ratios, piece, v->drops[c]) - v->height[c];
}

/* Simpson's rule for the mean of the shortfall. */
static double estimate_mass(const view *v, const gs_car_piece *piece) {
    double mean = 2 * shortfall(v, piece, v->corners) / 3;
    for (size_t c = 0; c < v->corners; c++)
        mean += shortfall(v, piece, c) / 3 / (double)v->corners;
    return isfinite(mean) ? piece->log_mass - fmax(mean, 0) : -INFINITY;
}

/* What each axis adds to the tangent's overshoot at a corner: how far the bracket's slope there is
 * from the plane's, times the distance from the centre. */
static void share_overshoot(const view *v, const gs_car_piece *piece, size_t corner,
                            double *shares) {
    double powers[GS_CAR_MAX_PRECISIONS] = {0};
    double on_plane[GS_CAR_MAX_PRECISIONS] = {0}, at_corner[GS_CAR_MAX_PRECISIONS] = {0};
    double plane = 0, degree = 0;
    find_powers(v, piece, powers);
    for (size_t place = v->ratios + 1; place-- > 0;) {
        size_t i = v->order.of_place[place];
        double power = fmax(powers[i], 0);
        on_plane[place] = plane +=
            (v->value[v->corners]->plain_slope[i] + power) * v->growth[corner][i];
        at_corner[place] = degree += v->value[corner]->plain_slope[i] + power;
    }
    for (size_t m = 0; m < v->ratios; m++)
        shares[m] = (at_corner[m + 1] - degree * on_plane[m + 1] / plane) *
                    (v->drops[corner][m] - v->drops[v->corners][m]) / 2;
}

/* The overshoot decides, unless it is small. What is left is then the tilt's misfit, and the
 * bending of the rate, which is put down to the widest axis. The weights were found by trial, and
 * bear only on the number of boxes. */
static size_t choose_axis(const view *v, const gs_car_piece *piece, size_t corner) {
    double shares[GS_CAR_MAX_RATIOS], best = -1;
    share_overshoot(v, piece, corner, shares);
    size_t chosen = 0;
    for (size_t m = 0; m < v->ratios; m++) {
        double misfit = shortfall(v, piece, corner) - shortfall(v, piece, corner ^ (size_t)1 << m);
        double bending =
            fmin(piece->high[m] - piece->low[m], 2) * fmax(shortfall(v, piece, v->corners), 0);
        double score = fmax(shares[m], 0) + 0.1 * fmin(fabs(misfit), 2) + 0.15 * bending;
        if (score > best) {
            best = score;
            chosen = m;
        }
    }
    return chosen;
}

void gs_car_bound_box(const gs_car *model, gs_car_box *box, const gs_car_value *corners,
                      const gs_car_value *centre) {
    view v = {model, model->ratios, .corners = (size_t)1 << model->ratios};
    look_at(&v, box, corners, centre);
    gs_car_piece tried[] = {with_prior_tilt(&v), with_fitted_tilt(&v), bound_by_rising(&v)};
    size_t highest[] = {bound_by_tangent(&v, &tried[0]), bound_by_tangent(&v, &tried[1])};
    for (size_t i = 0; i < GS_COUNT(tried); i++) {
        settle(&v, &tried[i]);
        if (tried[i].log_mass < box->piece.log_mass)
            box->piece = tried[i];
    }
    size_t tangent = tried[1].log_mass < tried[0].log_mass;
    box->log_true_mass = estimate_mass(&v, &box->piece);
    box->axis = choose_axis(&v, &tried[tangent], highest[tangent]);
}
